/*
 * The worker's packets. Replies are sent blocking: a worker that does not read them stops the
 * dialler, and so gets nothing more out of it.
 */
#include "base/cleanup.h"
#include "base/descriptors.h"
#include "gateway/dialler/dialler.h"

struct batch {
	struct dialler_result results[DIALLER_BATCH_MAX];
	int sockets[DIALLER_BATCH_MAX];
	size_t result_count, socket_count;
};

/* A worker that is gone shows when its socket is next read. */
void dialler_report(const struct dialler *dialler, uint32_t query, int error, struct cursor reply)
{
	struct dialler_result result = { ORDER_QUERY, query, error };
	struct iovec parts[] = { { &result, sizeof(result) }, { (void *)reply.data, reply.size } };

	sendmsg(dialler->worker,
		&(struct msghdr){ .msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts) },
		MSG_NOSIGNAL);
}

static bool hand_over(const struct dialler *dialler, struct batch *batch)
{
	struct iovec part = { batch->results, batch->result_count * sizeof(*batch->results) };
	bool sent = descriptors_send(dialler->worker, &part, 1, batch->sockets, batch->socket_count,
				     0) >= 0;

	/* Descriptors in flight are limited for each user. That fails these dials, not the task. */
	if (!sent && errno == ETOOMANYREFS)
		sent = descriptors_send(dialler->worker, &part, 1, NULL, 0, 0) >= 0;
	while (batch->socket_count)
		close(batch->sockets[--batch->socket_count]);
	return sent;
}

static void dial(struct dialler *dialler, const struct dialler_order *order, struct batch *batch)
{
	union ip_socket to;
	int fd = -1;
	int error = EACCES;

	if (dialler->inward && dialler->inward->pod)
		error = dialler_call_pod(dialler->inward, order, &fd);
	else if (dialler_vet(dialler, order, &to))
		error = dialler_connect(order, &to, &fd);
	batch->results[batch->result_count++] =
		(struct dialler_result){ ORDER_DIAL, .error = error };
	if (fd >= 0)
		batch->sockets[batch->socket_count++] = fd;
}

static void query(struct dialler *dialler, const struct dialler_order *order)
{
	union ip_socket to;
	int error = dialler_vet(dialler, order, &to) ? dialler_query(dialler, order, &to) : EACCES;

	if (error)
		dialler_report(dialler, order->query, error, cursor_of(NULL, 0));
}

/* Unused bytes of the address must be zero, so that what is compared is what is dialled. */
static bool is_sound(const struct dialler_order *order)
{
	struct ip plain = { 0 };

	if (order->kind == ORDER_FORGET)
		return true;
	if (order->address.family == AF_INET || order->address.family == AF_INET6)
		plain = ip_from_bytes(order->address.family, order->address.bytes);
	return (order->kind == ORDER_DIAL || order->kind == ORDER_QUERY) && plain.family &&
	       memcmp(&plain, &order->address, sizeof(plain)) == 0 &&
	       order->size <= sizeof(order->bytes);
}

/* With no room for them, the kernel closes any descriptors that came. */
bool dialler_serve(struct dialler *dialler)
{
	static struct dialler_order orders[DIALLER_BATCH_MAX];
	ssize_t size = recv(dialler->worker, orders, sizeof(orders), MSG_TRUNC | MSG_DONTWAIT);
	size_t count = (size_t)size / sizeof(*orders);
	struct batch batch = { 0 };

	if (size < 0)
		return errno == EAGAIN;
	if (!count || count > DIALLER_BATCH_MAX || (size_t)size % sizeof(*orders))
		return false;
	for (size_t i = 0; i < count; i++)
		if (!is_sound(&orders[i]))
			return false;
	for (const struct dialler_order *order = orders; order < orders + count; order++) {
		if (order->kind == ORDER_DIAL)
			dial(dialler, order, &batch);
		else if (order->kind == ORDER_QUERY)
			query(dialler, order);
		else
			dialler_forget(dialler, order->query);
	}
	return !batch.result_count || hand_over(dialler, &batch);
}
