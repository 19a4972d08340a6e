#include "gateway/shared/host_news.h"

#include "base/memory.h"

size_t host_news_read_servers(const struct message *message,
			      union ip_socket servers[RESOLVER_SERVERS_MAX])
{
	size_t count = message->body.size / sizeof(*servers);

	if (count > RESOLVER_SERVERS_MAX ||
	    !message_read(message, servers, count * sizeof(*servers)))
		abort();
	return count;
}

static void *read_array(const struct message *message, void *array, size_t size, size_t *count)
{
	*count = message->body.size / size;
	array = mem_resize(array, *count, size);
	if (!message_read(message, array, *count * size))
		abort();
	return array;
}

void host_news_read_addresses(const struct message *message, struct ip_list *own)
{
	if (message->type == MESSAGE_ADDRESSES)
		own->items = read_array(message, own->items, sizeof(*own->items), &own->count);
	else
		own->ranges =
			read_array(message, own->ranges, sizeof(*own->ranges), &own->range_count);
}
