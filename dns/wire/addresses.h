/* The addresses of one answer. */
#pragma once

#include "base/ip.h"
#include "dns/wire/limits.h"

/* Appends an address, unless the list has it already or holds RESOLVER_ADDRESSES_MAX. */
static inline void dns_addresses_add(struct ip *list, size_t *count, const struct ip *address)
{
	for (size_t i = 0; i < *count; i++)
		if (ip_equal(&list[i], address))
			return;
	if (*count < RESOLVER_ADDRESSES_MAX)
		list[(*count)++] = *address;
}
