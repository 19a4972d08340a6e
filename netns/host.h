/* The host's own addresses, which the guard keeps a sandbox away from. */
#pragma once

#include "base/ip.h"

struct address_watch;

/* Watches the namespace that the caller is in now, wherever it moves later. Needs no privilege. */
must_check struct address_watch *address_watch_new(struct error *err);
/* Takes NULL. */
void address_watch_free(struct address_watch *watch);

/* Readable when an address, a route or a routing rule has come or gone. */
int address_watch_fd(const struct address_watch *watch);
/* Reads from that descriptor, and says whether the host's own addresses may have changed. */
bool address_watch_has_news(struct address_watch *watch);

/* Empties that descriptor, and lists the addresses of all links and the local routes' ranges. */
must_check int address_watch_read(struct address_watch *watch, struct ip_list *list,
				  struct error *err);
void host_addresses_free(struct ip_list *list);
