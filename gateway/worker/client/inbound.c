#include "gateway/worker/client/inbound.h"

#include "gateway/worker/io/uplink.h"

void inbound_begin(struct conn *conn, int fd, const union ip_socket *from, uint16_t port)
{
	conn->role = ROLE_TRANSPARENT;
	flow_accept(&conn->flow, fd, from, port);
	if (conn->flow.state != FLOW_OPEN)
		conn_end(conn, "denied", NULL);
	else
		conn_enter(conn, STAGE_INBOUND, CONN_HANDSHAKE_MS);
}

/* Only a way on which nothing listens gives way to the next. */
static void give_up_way(struct conn *conn, int error)
{
	peer_close(&conn->client, true);
	if (error == EMFILE || error == ENFILE)
		conn_end(conn, "limit", "the worker is out of descriptors");
	else if (error != ECONNREFUSED && conn->way == 1)
		conn_end(conn, "unreachable", "the sandbox did not answer");
}

static void on_dialled(void *context, int fd, int error, struct cursor unused)
{
	struct conn *conn = context;
	struct flow *flow = &conn->flow;

	uplink_hang_up(take_pointer(&flow->inward_call));
	if (fd >= 0) {
		peer_open(&conn->client, flow->proxy->base, fd, flow->wake, flow->owner);
		conn->client.blocked = error == EINPROGRESS;
	} else {
		give_up_way(conn, error);
	}
	flow->wake(-1, 0, flow->owner);
}

static bool try_next_way(struct conn *conn)
{
	struct proxy *proxy = conn->flow.proxy;
	const struct inbound_way *way = &inbound_ways[conn->way];
	struct dialler_order order = { .port = conn->flow.to->port };

	if (conn->way == ARRAY_SIZE(inbound_ways) || !proxy->inward[way->side])
		return conn_end(conn, "refused", "nothing listens on that port in the sandbox");
	if (proxy->cut || !log_commit(proxy->log))
		return conn_end(conn, "ended", NULL);
	if (!ip_parse(cursor_of_text(way->address), &order.address))
		abort();
	/* A pod has one way, and its dialler is told whom to call as. */
	if (proxy->judge.is_pod)
		order.address = conn->flow.to->address;
	conn->way++;
	conn->flow.inward_call =
		uplink_dial(proxy->inward[way->side], &order, false, on_dialled, conn);
	return false;
}

bool inbound_step(struct conn *conn)
{
	int error = 0;
	socklen_t size = sizeof(error);

	if (conn->flow.inward_call)
		return false;
	if (conn->client.fd < 0)
		return try_next_way(conn);
	if (!peer_may_write(&conn->client))
		return false;
	getsockopt(conn->client.fd, SOL_SOCKET, SO_ERROR, &error, &size);
	if (error) {
		give_up_way(conn, error);
		return true;
	}
	conn->flow.server.readable = true;
	return conn_enter(conn, STAGE_RELAY, 0);
}
