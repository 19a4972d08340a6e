/* The broker's handlers for the calls that send to an address. sockets.h says why. */
#pragma once

#include "gateway/runtime/bwrap/stub/call.h"

long sends_sendto(struct call *call);
long sends_sendmsg(struct call *call);
long sends_sendmmsg(struct call *call);
