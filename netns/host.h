/* The host's own addresses, which the guard keeps a sandbox away from. */
#pragma once

#include "base/ip.h"

struct host_watch;

/* Watches the namespace that the caller is in now, wherever it moves later. Needs no privilege. */
must_check struct host_watch *host_watch_new(struct error *err);
/* Takes NULL. */
void host_watch_free(struct host_watch *watch);

/* Readable when an address, a route or a routing rule has come or gone. */
int host_watch_fd(const struct host_watch *watch);
/* Reads from that descriptor, and says whether the host's own addresses may have changed. */
bool host_watch_has_news(struct host_watch *watch);

/* Empties that descriptor, and lists the addresses of all links and the local routes' ranges. */
must_check int host_watch_read(struct host_watch *watch, struct ip_list *list, struct error *err);
void host_addresses_free(struct ip_list *list);
