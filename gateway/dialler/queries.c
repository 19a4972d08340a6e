/*
 * Upstream DNS by UDP. Such a socket can be aimed anew by any sendmsg(), whose address seccomp
 * cannot see, so it stays here and only bytes cross. The bytes are not read.
 *
 * Each query has a connected socket. So the kernel picks a random port for it, discards what comes
 * from any other address or port, and reports ICMP errors at once (RFC 5452, 9).
 */
#include "base/cleanup.h"
#include "base/memory.h"
#include "gateway/dialler/dialler.h"

struct query {
	struct dialler *dialler;
	uint32_t id;
	struct event *readable;
};

static struct query **place_of(struct dialler *dialler, uint32_t id)
{
	while (dialler->query_count <= id % DIALLER_QUERIES_MAX) {
		dialler->queries = mem_grow(dialler->queries, dialler->query_count, sizeof(void *));
		dialler->queries[dialler->query_count++] = NULL;
	}
	return &dialler->queries[id % DIALLER_QUERIES_MAX];
}

void dialler_forget(struct dialler *dialler, uint32_t id)
{
	auto_free struct query *query = take_pointer(place_of(dialler, id));
	int fd;

	if (!query)
		return;
	fd = event_get_fd(query->readable);
	event_free(query->readable);
	close(fd);
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
	const struct query *query = context;
	uint8_t reply[DIALLER_REPLY_SIZE_MAX];
	ssize_t size = recv(fd, reply, sizeof(reply), 0);

	if (size >= 0)
		dialler_report(query->dialler, query->id, 0, cursor_of(reply, (size_t)size));
	else if (errno != EAGAIN)
		dialler_report(query->dialler, query->id, errno, cursor_of(NULL, 0));
}

static struct query *open_query(struct dialler *dialler, uint32_t id, const union ip_socket *to)
{
	auto_close int fd = socket(to->any.sa_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct query *query;

	if (fd < 0 || connect(fd, &to->any, sizeof(*to)) < 0)
		return NULL;
	query = mem_alloc(sizeof(*query));
	*query = (struct query){ dialler, id,
				 mem_check(event_new(dialler->base, take_fd(&fd),
						     EV_READ | EV_PERSIST, on_readable, query)) };
	event_add(query->readable, NULL);
	return query;
}

int dialler_query(struct dialler *dialler, const struct dialler_order *order,
		  const union ip_socket *to)
{
	struct query **place = place_of(dialler, order->query);

	if (!*place && !(*place = open_query(dialler, order->query, to)))
		return errno;
	if (send(event_get_fd((*place)->readable), order->bytes, order->size, 0) >= 0)
		return 0;
	/* A full queue is as a lost packet, which the next try makes up for. */
	return errno == EAGAIN || errno == ENOBUFS ? 0 : errno;
}
