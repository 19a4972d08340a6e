#include "dns/resolver/hosts.h"

#include <stdlib.h>

#include "base/memory.h"
#include "dns/resolver/lines.h"
#include "dns/wire/addresses.h"

struct host {
	struct ip_list addresses;
	char name[];
};

static void add(struct dns_hosts *hosts, const struct name *name, const struct ip *address)
{
	struct host *host = dns_index_find(&hosts->index, name->text);
	struct ip_list *list;

	if (!host) {
		host = mem_alloc(sizeof(*host) + name->size + 1);
		memcpy(host->name, name->text, name->size);
		dns_index_add(&hosts->index, host);
	}
	list = &host->addresses;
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
	hosts->index = DNS_INDEX_OF(struct host, name);
	while (dns_next_line(&file, &line))
		load_line(hosts, line);
}

static void host_free(void *entry)
{
	struct host *host = entry;

	free(host->addresses.items);
	free(host);
}

void dns_hosts_clear(struct dns_hosts *hosts)
{
	dns_index_clear(&hosts->index, host_free);
}

const struct answer *dns_hosts_find(struct dns_hosts *hosts, const struct name *name)
{
	const struct host *host = dns_index_find(&hosts->index, name->text);

	if (!host)
		return NULL;
	hosts->found = (struct answer){ DNS_NOERROR, host->addresses.items, host->addresses.count };
	return &hosts->found;
}
