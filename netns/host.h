/* The host's own addresses, which the guard keeps a sandbox away from. */
#pragma once

#include "base/ip.h"

struct host_watch;

/* Watches the namespace that the caller is in now, wherever it moves later. Needs no privilege. */
must_check struct host_watch *host_watch_new(struct error *err);
/* Takes NULL. */
void host_watch_free(struct host_watch *watch);

/* Readable when an address has come or gone. */
int host_watch_fd(const struct host_watch *watch);

/* Empties that descriptor, and lists the addresses of all links. The caller frees list->items. */
must_check int host_watch_read(struct host_watch *watch, struct ip_list *list, struct error *err);
