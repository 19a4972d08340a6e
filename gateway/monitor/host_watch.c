#include "gateway/monitor/host_watch.h"

#include <sys/stat.h>

#include "base/file.h"
#include "gateway/shared/footprint.h"
#include "netns/host.h"
#include "netns/outer_host.h"

#define FILE_MAX (64 << 20)

struct watched {
	const char *path;
	bool known;
	struct stat status;
};

struct host_watch {
	struct supervisor *worker;
	struct dialler_hold *dialler;
	struct address_watch *addresses;
	const char *outer_host; /* or NULL. It sends no news, so it is read at every tick. */
	struct event *changed;
	struct watched resolv_conf, hosts;
	bool fixed_servers, without_hosts, addresses_stale;
};

/* Returns 1 if the file has changed, and then reads it. One that is missing is empty. */
static int read_if_changed(struct watched *file, struct buffer *text, struct error *err)
{
	struct stat now = { 0 };
	bool exists = stat(file->path, &now) == 0;

	if (file->known && now.st_ino == file->status.st_ino &&
	    now.st_size == file->status.st_size &&
	    now.st_ctim.tv_sec == file->status.st_ctim.tv_sec &&
	    now.st_ctim.tv_nsec == file->status.st_ctim.tv_nsec)
		return 0;
	if (exists && file_read(file->path, FILE_MAX, text, err) < 0)
		return -1;
	file->known = true;
	file->status = now;
	return 1;
}

/* The dialler first, so that it has the news before any order that follows from it. */
static void tell_both(struct host_watch *news, enum message_type type, struct cursor body)
{
	supervise_dialler_tell(news->dialler, type, body);
	supervise_tell(news->worker, type, body);
}

static void send_servers(struct host_watch *news, const union ip_socket *servers, size_t count)
{
	tell_both(news, MESSAGE_SERVERS, cursor_of(servers, count * sizeof(*servers)));
}

static int send_files(struct host_watch *news, struct error *err)
{
	auto_buffer struct buffer conf = { 0 }, hosts = { 0 };
	union ip_socket servers[RESOLVER_SERVERS_MAX];
	int changed = news->fixed_servers ? 0 : read_if_changed(&news->resolv_conf, &conf, err);

	if (changed < 0)
		return -1;
	if (changed)
		send_servers(news, servers,
			     resolver_parse_conf(buffer_view(&conf),
						 address_watch_fd(news->addresses), servers));
	changed = news->without_hosts ? 0 : read_if_changed(&news->hosts, &hosts, err);
	if (changed > 0)
		supervise_tell(news->worker, MESSAGE_HOSTS, buffer_view(&hosts));
	return changed < 0 ? -1 : 0;
}

static int send_addresses(struct host_watch *news, struct error *err)
{
	auto_with(host_addresses_free) struct ip_list own = { 0 };

	if (address_watch_read(news->addresses, &own, err) < 0 ||
	    (news->outer_host && outer_host_list(news->outer_host, &own, err) < 0))
		return -1;
	tell_both(news, MESSAGE_ADDRESSES, cursor_of(own.items, own.count * sizeof(*own.items)));
	tell_both(news, MESSAGE_LOCAL_RANGES,
		  cursor_of(own.ranges, own.range_count * sizeof(*own.ranges)));
	return 0;
}

/* What cannot be read now stays as it was, and is tried again at the next tick. */
static void on_news(evutil_socket_t fd, short what, void *context)
{
	struct host_watch *news = context;
	struct error ignored;

	if ((what & EV_READ && address_watch_has_news(news->addresses)) || news->addresses_stale ||
	    news->outer_host) {
		news->addresses_stale = send_addresses(news, &ignored) < 0;
		footprint_trim();
	}
}

/* inotify is rationed for each user, and blind to a replaced link's target. */
void host_watch_tick(struct host_watch *news)
{
	struct error ignored;

	on_news(-1, 0, news);
	send_files(news, &ignored);
}

struct host_watch *host_watch_start(struct event_base *base, struct supervisor *worker,
				    struct dialler_hold *dialler, const struct plan *plan,
				    struct error *err)
{
	struct host_watch *news = mem_alloc(sizeof(*news));

	news->worker = worker;
	news->dialler = dialler;
	news->resolv_conf.path = "/etc/resolv.conf";
	news->hosts.path = "/etc/hosts";
	news->without_hosts = plan->options->pod;
	news->outer_host = plan->options->outer_host;
	news->fixed_servers = plan->server_count > 0;
	if (news->fixed_servers)
		send_servers(news, plan->servers, plan->server_count);
	news->addresses = address_watch_new(err);
	if (!news->addresses || send_addresses(news, err) < 0 || send_files(news, err) < 0) {
		host_watch_free(news);
		return NULL;
	}
	news->changed = mem_check(event_new(base, address_watch_fd(news->addresses),
					    EV_READ | EV_PERSIST, on_news, news));
	event_add(news->changed, NULL);
	return news;
}

void host_watch_free(struct host_watch *news)
{
	if (!news)
		return;
	if (news->changed)
		event_free(news->changed);
	address_watch_free(news->addresses);
	free(news);
}
