/*
 * Connects to the first of several addresses that answers (RFC 8305): the families take turns, and
 * the next address is tried when one fails or is slow. This is the only place where the gateway
 * opens a connection for the sandbox.
 */
#pragma once

#include "gateway/proxy/proxy.h"

#define DIAL_STAGGER_MS 250 /* RFC 8305 section 5 */
#define DIAL_ATTEMPTS_MAX 4 /* at once; the oldest makes way */

struct dial;

/* Gets the socket and the address reached, or -1 and the errno. The dial is gone by then. */
typedef void dial_done_fn(void *context, int fd, const struct ip *address, int error);

/* `done` is called from the event loop. The caller minds the deadline. */
struct dial *dial_start(struct proxy *proxy, const struct ip *addresses, size_t count,
			uint16_t port, dial_done_fn *done, void *context);
/* Takes NULL. */
void dial_cancel(struct dial *dial);

/* Copies addresses in the order to try them (RFC 8305 section 4). */
void dial_order(const struct proxy *proxy, struct ip *out, const struct ip *in, size_t count);
