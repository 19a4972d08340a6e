/*
 * The worker's end of the dialler's socket, and so its only way out. Orders are gathered, and leave
 * together at the end of the loop's turn.
 */
#pragma once

#include <event2/event.h>

#include "dns/resolver/uplink.h"
#include "gateway/shared/dialler_protocol.h"

struct uplink;
struct uplink_call;

/* Takes the socket. */
struct uplink *uplink_new(struct event_base *base, int dialler);
/* Once every call has been hung up. */
void uplink_free(struct uplink *uplink);

/*
 * `order` needs only its address, port and options. With `reuse`, it dials from a port that waits
 * (source_ports.h) if there is one. `done` gets a socket with the error 0 or EINPROGRESS.
 */
struct uplink_call *uplink_dial(struct uplink *uplink, const struct dialler_order *order,
				bool reuse, dns_uplink_fn *done, void *context);

/* Frees a call, finished or not. Takes NULL. */
void uplink_hang_up(struct uplink_call *call);

struct dns_uplink uplink_for_dns(struct uplink *uplink);
