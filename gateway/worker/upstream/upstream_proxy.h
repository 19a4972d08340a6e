/* Reaches a destination through --upstream-proxy, with HTTP CONNECT (RFC 9110 section 9.3.6). */
#pragma once

#include "gateway/shared/upstream_proxy_url.h"
#include "gateway/worker/verdict/proxy_state.h"

struct upstream_proxy;

/* Gets the tunnel and the address asked for, if one was; or -1 and a fixed phrase. */
typedef void upstream_proxy_done_fn(void *context, int fd, const struct ip *address,
				    const char *problem);

/*
 * Asks for each vetted address in turn, or with none for the name. `done` is called from the event
 * loop, and this is gone by then. The caller minds the deadline.
 */
struct upstream_proxy *upstream_proxy_start(struct proxy *proxy, const struct destination *to,
					    const struct ip *addresses, size_t count,
					    upstream_proxy_done_fn *done, void *context);
/* Takes NULL. */
void upstream_proxy_cancel(struct upstream_proxy *upstream_proxy);
