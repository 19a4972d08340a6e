#include "gateway/worker/client/ending.h"

#include "gateway/worker/client/parked.h"
#include "gateway/worker/io/linger.h"

/* After a reset on one side, the other has this long to take what was sent before it. */
#define AFTER_RESET_MS 5000
/* What a server says at the close: an alert, and perhaps HTTP/2's GOAWAY or WebSocket's Close. */
#define CLOSING_WORDS_MAX 256
/* A download that was at full speed this recently is not taken to be over. */
#define BULK_PAUSE_MS 250

static size_t undelivered(const struct peer *from, const struct peer *to)
{
	return from->in.size + to->out.size + (to->pipe ? to->pipe->held : 0) +
	       linger_unsent(to->fd);
}

static bool carries_tls(const struct conn *conn)
{
	return conn->flow.has_sni || conn->client.tls;
}

/* Whether the client, which has reset, had its answer and all that the server has sent so far. */
static bool client_was_served(const struct conn *conn)
{
	const struct peer *client = &conn->client, *server = &conn->flow.server;

	if (carries_tls(conn) ? !server->spoke_last : !server->ended || client->spoke_last)
		return false;
	return undelivered(server, client) <= CLOSING_WORDS_MAX;
}

/* Whether the server, which has reset, had answered, and one side had then closed its TLS. */
static bool server_was_done(const struct conn *conn)
{
	const struct peer *client = &conn->client, *server = &conn->flow.server;

	return carries_tls(conn) && server->spoke_last &&
	       (client->took_leave || server->took_leave);
}

static bool has_failed(const struct conn *conn)
{
	return (conn->client.reset && !client_was_served(conn)) ||
	       (conn->flow.server.reset && !server_was_done(conn));
}

/*
 * Only the server can tell whether it had more to say. It gets an end in place of the reset, which
 * hides nothing, since TLS marks its own end. Returns true while its reply is awaited.
 */
static bool hear_server_out(struct conn *conn)
{
	struct peer *server = &conn->flow.server;
	enum io io = peer_shut(server, false);

	if (io == IO_FAILED)
		io = IO_DONE;
	while (io == IO_DONE && server->in.size <= CLOSING_WORDS_MAX)
		io = peer_fill(server);
	return io == IO_WAIT;
}

bool ending_step(struct conn *conn, enum io up, enum io down)
{
	struct peer *client = &conn->client, *server = &conn->flow.server;
	bool over = (up != IO_WAIT || server->broken) && (down != IO_WAIT || client->broken);

	if (over && client->reset && carries_tls(conn) && client_was_served(conn))
		over = !hear_server_out(conn);
	if (over && has_failed(conn))
		return conn_end(conn, "reset", NULL);
	if (over && client->reset && !carries_tls(conn))
		peer_close(server, true);
	if (over)
		return conn_end(conn, NULL, NULL);
	if ((client->broken || server->broken) && !conn->deadline_ms)
		conn_enter(conn, STAGE_RELAY, AFTER_RESET_MS);
	return false;
}

/* Whether `gone` had ended in order, that end was passed on, and nothing waits to go to it. */
static bool left_in_order(const struct peer *gone, const struct peer *other)
{
	return gone->ended && other->shut && undelivered(other, gone) <= CLOSING_WORDS_MAX;
}

void ending_give_up(struct conn *conn, const char *detail)
{
	const struct peer *client = &conn->client, *server = &conn->flow.server;

	if (conn->stage == STAGE_RELAY && !has_failed(conn) &&
	    (left_in_order(client, server) || left_in_order(server, client)))
		conn_end(conn, NULL, NULL);
	else
		conn_end(conn, "reset", detail);
}

/* An upload that was answered has arrived, so only the last response can have been cut short. */
bool ending_lose_idle_client(struct conn *conn, bool by_reset)
{
	if (by_reset && (!conn->flow.received || undelivered(&conn->flow.server, &conn->client)))
		return conn_end(conn, "reset", NULL);
	parked_keep_warm(conn);
	return conn_end(conn, NULL, NULL);
}

bool ending_is_idle(const struct conn *conn, uint64_t quiet_ms)
{
	const struct peer *client = &conn->client, *server = &conn->flow.server;
	bool answered;

	if (conn->flow.state != FLOW_OPEN && conn->flow.state != FLOW_READY)
		return false;
	if (conn->stage == STAGE_PARKED)
		return parked_is_unused(conn);
	if (conn->stage == STAGE_HTTP)
		answered = conn->exchange->request == REQUEST_AWAITED;
	else if (conn->stage != STAGE_RELAY)
		answered = false;
	else if (server->ended)
		answered = !client->spoke_last;
	else
		answered = carries_tls(conn) && !client->tls && server->spoke_last &&
			   (!server->bulk || quiet_ms >= BULK_PAUSE_MS);
	return answered && !has_failed(conn) && !undelivered(client, server) &&
	       !undelivered(server, client);
}
