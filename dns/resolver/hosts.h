/* The names of a hosts file. As for the C library, what cannot be read in it is passed over. */
#pragma once

#include "base/map.h"
#include "dns/resolver/resolver.h"

/* Zeroed is empty. */
struct dns_hosts {
	struct map names;
	struct answer found;
};

/* Replaces what was loaded before. */
void dns_hosts_load(struct dns_hosts *hosts, struct cursor file);
void dns_hosts_clear(struct dns_hosts *hosts);

/* The name's addresses from all its lines, in their order, or NULL. Valid until the next call. */
const struct answer *dns_hosts_find(struct dns_hosts *hosts, const struct name *name);
