/* RFC 6761, 6.3: localhost and the names below it are the asker's own loopback. */
#pragma once

#include "dns/server/server.h"

/* Answers a question for such a name, which is no attempt to leave. False for any other. */
bool dns_localhost_reply(struct dns_question *question);
