/* The resolver's way to its servers. It opens no socket of its own. */
#pragma once

#include "base/ip.h"

/*
 * Called from the event loop. For a query, with each datagram (error 0), or with why there will be
 * none. For a dial, once: with a socket that may still be connecting, or with -1 and why.
 */
typedef void dns_uplink_fn(void *context, int fd, int error, struct cursor datagram);

struct dns_uplink {
	/* Each returns a call, which lasts until hang_up(); or NULL if there are too many. */
	void *(*query)(void *uplink, const union ip_socket *server, dns_uplink_fn *heard,
		       void *context);
	void *(*dial)(void *uplink, const union ip_socket *server, dns_uplink_fn *done,
		      void *context);
	/* On a query. What cannot be sent is a lost datagram. */
	void (*send)(void *call, struct cursor datagram);
	/* At any time, from its own callback too. */
	void (*hang_up)(void *call);
	void *uplink;
};
