/*
 * The upstream resolver: a non-blocking stub that asks for a name's addresses (A and AAAA
 * together), or for its records of one other type, with a cache. It judges nothing, opens no file
 * and writes no log. It reaches its servers through an uplink, and holds no socket while it is
 * idle.
 */
#pragma once

#include <event2/event.h>

#include "dns/resolver/uplink.h"
#include "dns/wire/answer.h"

struct resolver;
struct lookup;

/*
 * Called before a name first goes upstream in a look-up: the name asked for, and any CNAME target
 * that has to be asked for in turn. If it returns false nothing is sent, and the answer is
 * SERVFAIL.
 */
typedef bool resolver_announce_fn(void *context, const struct name *sent, const struct name *asked,
				  uint16_t type);
typedef void resolver_answer_fn(void *context, const struct answer *answer);

struct resolver *resolver_new(struct event_base *base, struct dns_uplink uplink,
			      resolver_announce_fn *announce, void *context);
/*
 * Ends every query, and closes its socket. Look-ups that are still waiting are gone, and are not
 * called back. Not from a callback.
 */
void resolver_abandon(struct resolver *resolver);
/* Abandons, too. Takes NULL. */
void resolver_free(struct resolver *resolver);

/* ADDRESS, ADDRESS:PORT or [ADDRESS]:PORT, as --resolver takes it. */
must_check int resolver_parse_server(const char *text, union ip_socket *server, struct error *err);

/*
 * The servers that the text of a resolv.conf names; loopback if none, as for the C library. An IPv6
 * zone's name is looked up in the namespace of the socket `links`, or with -1 in the caller's.
 */
size_t resolver_parse_conf(struct cursor text, int links,
			   union ip_socket servers[RESOLVER_SERVERS_MAX]);

/* Each replaces what was set before, at any time, and empties the cache. */
void resolver_set_servers(struct resolver *resolver, const union ip_socket *servers, size_t count);
void resolver_set_hosts(struct resolver *resolver, struct cursor hosts_file);

/* The answer from the hosts file or the cache, or NULL. */
const struct answer *resolver_known(struct resolver *resolver, const struct name *name,
				    uint16_t type);

/*
 * Asks upstream. Look-ups of one name and type share their queries. `done` is called once, always
 * from the event loop, after which the look-up is gone. NULL means that too many are in flight.
 */
must_check struct lookup *resolver_lookup(struct resolver *resolver, const struct name *name,
					  uint16_t type, resolver_answer_fn *done, void *context);
/*
 * May be called from any callback, but for the look-up's own. The queries go on, and their answer
 * is cached.
 */
void resolver_cancel(struct lookup *lookup);
