#include "dns/resolver/hosts.h"

#include <stdlib.h>

#include "base/memory.h"
#include "dns/wire/addresses.h"
#include "dns/wire/lines.h"

struct host {
	const char *name;
	struct ip_list addresses;
};

static void add(struct dns_hosts *hosts, const struct name *name, const struct ip *address)
{
	struct host *host = map_get(&hosts->names, name->text, sizeof(*host));
	struct ip_list *list = &host->addresses;

	list->items = mem_resize(list->items, list->count + 1, sizeof(*address));
	dns_addresses_add(list->items, &list->count, address);
}

static void load_line(struct dns_hosts *hosts, struct cursor line)
{
	struct cursor word;
	struct ip address;
	struct name name;

	if (!ip_parse(dns_next_word(&line), &address))
		return;
	while ((word = dns_next_word(&line)).size)
		if (name_parse(word, &name))
			add(hosts, &name, &address);
}

void dns_hosts_load(struct dns_hosts *hosts, struct cursor file)
{
	struct cursor line;

	dns_hosts_clear(hosts);
	while (dns_next_line(&file, &line))
		load_line(hosts, line);
}

void dns_hosts_clear(struct dns_hosts *hosts)
{
	for (size_t i = 0; i < hosts->names.count; i++) {
		struct host *host = hosts->names.items[i];

		free(host->addresses.items);
	}
	map_free(&hosts->names);
}

const struct answer *dns_hosts_find(struct dns_hosts *hosts, const struct name *name)
{
	const struct host *host = map_find(&hosts->names, name->text);

	if (!host)
		return NULL;
	hosts->found = (struct answer){ DNS_NOERROR, host->addresses.items, host->addresses.count };
	return &hosts->found;
}
