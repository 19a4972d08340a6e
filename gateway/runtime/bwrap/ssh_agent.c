#include "gateway/runtime/bwrap/ssh_agent.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/host_path.h"

#define CONNECTIONS_MAX 128
/* Twice the largest message that OpenSSH's agent takes. */
#define UNSENT_MAX (512 << 10)
#define SOCKET_TYPE (SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC)

struct connection {
	struct bufferevent *client, *agent;
};

struct ssh_agent {
	int target; /* O_PATH, so that no rename leads to another socket */
	int listener;
	char *folder, *path;
	struct event *watch;
	struct connection connections[CONNECTIONS_MAX];
};

static void on_end(struct bufferevent *side, short what, void *context)
{
	struct connection *connection = context;

	if (!connection->client)
		return;
	bufferevent_free(take_pointer(&connection->client));
	bufferevent_free(take_pointer(&connection->agent));
}

static void on_bytes(struct bufferevent *side, void *context)
{
	struct connection *connection = context;
	struct evbuffer *unsent = bufferevent_get_output(
		side == connection->client ? connection->agent : connection->client);

	if (bufferevent_read_buffer(side, unsent) < 0 || evbuffer_get_length(unsent) > UNSENT_MAX)
		on_end(side, 0, connection);
}

static struct bufferevent *add_side(const struct ssh_agent *agent, int fd,
				    struct connection *connection)
{
	struct bufferevent *side = mem_check(
		bufferevent_socket_new(event_get_base(agent->watch), fd, BEV_OPT_CLOSE_ON_FREE));

	bufferevent_setcb(side, on_bytes, NULL, on_end, connection);
	bufferevent_enable(side, EV_READ);
	return side;
}

static void on_client(evutil_socket_t listener, short what, void *context)
{
	struct ssh_agent *agent = context;
	auto_close int client = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	auto_close int server = socket(AF_UNIX, SOCKET_TYPE, 0);
	struct connection *connection = agent->connections;
	struct sockaddr_un address = { AF_UNIX };

	while (connection < agent->connections + CONNECTIONS_MAX && connection->client)
		connection++;
	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", agent->target);
	if (client < 0 || server < 0 || connection == agent->connections + CONNECTIONS_MAX ||
	    connect(server, (struct sockaddr *)&address, sizeof(address)) < 0)
		return;
	connection->client = add_side(agent, take_fd(&client), connection);
	connection->agent = add_side(agent, take_fd(&server), connection);
}

static struct view_entry *find_share(struct view *view)
{
	const char *given = getenv("SSH_AUTH_SOCK");
	auto_free char *real = given ? realpath(given, NULL) : NULL;
	struct stat file;

	if (!real || lstat(real, &file) < 0 || !S_ISSOCK(file.st_mode))
		return NULL;
	for (struct view_entry *entry = view->entries; entry < view->entries + view->count; entry++)
		if ((entry->kind == VIEW_READABLE || entry->kind == VIEW_WRITABLE) &&
		    strcmp(entry->path, real) == 0)
			return entry;
	return NULL;
}

/* Its folder keeps the host's other users out. */
static int open_listener(struct ssh_agent *agent)
{
	struct sockaddr_un address = { AF_UNIX };
	char folder[] = "/run/outgate-agent-XXXXXX";

	if (!mkdtemp(folder))
		return -1;
	agent->folder = mem_strdup(folder);
	agent->path = path_join(folder, "socket");
	snprintf(address.sun_path, sizeof(address.sun_path), "%s", agent->path);
	agent->listener = socket(AF_UNIX, SOCKET_TYPE, 0);
	if (agent->listener < 0 ||
	    bind(agent->listener, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    chmod(agent->path, 0666) < 0)
		return -1;
	return listen(agent->listener, CONNECTIONS_MAX);
}

int ssh_agent_relay(struct ssh_agent **result, struct view *view, struct event_base *base,
		    struct error *err)
{
	struct view_entry *share = find_share(view);
	struct ssh_agent *agent;

	if (!share)
		return 0;
	*result = agent = mem_alloc(sizeof(*agent));
	agent->listener = -1;
	agent->target = path_open(AT_FDCWD, share->path);
	if (agent->target < 0 || open_listener(agent) < 0)
		return error_errno(err, "cannot pass on the ssh agent at %s", share->path);
	share->source = mem_strdup(agent->path);
	share->owned = false;
	agent->watch =
		mem_check(event_new(base, agent->listener, EV_READ | EV_PERSIST, on_client, agent));
	return event_add(agent->watch, NULL) < 0 ? error_errno(err, "cannot watch for ssh") : 0;
}

void ssh_agent_unlink(struct ssh_agent *agent)
{
	if (!agent || !agent->folder)
		return;
	unlink(agent->path);
	rmdir(agent->folder);
	free(take_pointer(&agent->path));
	free(take_pointer(&agent->folder));
}

void ssh_agent_free(struct ssh_agent *agent)
{
	if (!agent)
		return;
	ssh_agent_unlink(agent);
	for (size_t i = 0; i < CONNECTIONS_MAX; i++)
		on_end(NULL, 0, &agent->connections[i]);
	if (agent->watch)
		event_free(agent->watch);
	cleanup_close(&agent->listener);
	cleanup_close(&agent->target);
	free(agent);
}
