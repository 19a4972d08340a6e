/* Stand-in addresses. Each is bound to one name for the task's life, and never reused. */
#pragma once

#include "dns/wire/limits.h"
#include "policy/terms/name.h"

#define STANDIN_DEFAULT_POOL "198.19.0.0/16"

struct standins;

/* --address-pool: an IPv4 range that a sandbox can route, apart from metadata and our own link. */
must_check int standin_parse_pool(const char *text, struct ip_range *pool, struct error *err);

/* Fails if the pool overlaps `other`, which the message calls `what`. */
must_check int standin_check_apart(const struct ip_range *pool, const struct ip_range *other,
				   const char *what, struct error *err);

struct standins *standin_new(const struct ip_range *pool);
void standin_free(struct standins *table);

/* The name's address, bound now if it has none. False if the pool or the table is full. */
must_check bool standin_bind(struct standins *table, const struct name *name, struct ip *address);

/* The name's address, if it has one. */
must_check bool standin_find(const struct standins *table, const struct name *name,
			     struct ip *address);

/* The name that an address is bound to, if any. */
must_check bool standin_name(const struct standins *table, const struct ip *address,
			     struct name *name);

size_t standin_count(const struct standins *table);
