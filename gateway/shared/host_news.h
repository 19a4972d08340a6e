/* Reads the monitor's news of the host, which the worker and the dialler both get. */
#pragma once

#include "dns/wire/limits.h"
#include "gateway/shared/channel.h"

/* MESSAGE_SERVERS. Returns how many. */
size_t host_news_read_servers(const struct message *message,
			      union ip_socket servers[RESOLVER_SERVERS_MAX]);

/* MESSAGE_ADDRESSES or MESSAGE_LOCAL_RANGES, each of which replaces its part of the list. */
void host_news_read_addresses(const struct message *message, struct ip_list *own);
