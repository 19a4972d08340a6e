#include "gateway/worker/client/protocol_check.h"

#include <openssl/ssl.h>
#include <sys/param.h>

#include "gateway/worker/client/error_response.h"
#include "gateway/worker/client/pool.h"
#include "gateway/worker/client/request.h"
#include "gateway/worker/client/streams.h"
#include "gateway/worker/tls/client_hello.h"
#include "gateway/worker/tls/resumption.h"
#include "gateway/worker/tls/tls_context.h"
#include "gateway/worker/upstream/warm.h"

/* On a port that may carry anything, bytes that only might become TLS or HTTP wait this long. */
#define SNIFF_MS 250

bool protocol_check_start(struct conn *conn)
{
	if (conn->flow.check == CHECK_NONE)
		return conn_enter(conn, STAGE_RELAY, 0);
	/* Where the server may speak first, the client may rightly stay silent for ever. */
	return conn_enter(conn, STAGE_OPENING,
			  conn->flow.check == CHECK_SNIFF ? 0 : CONN_HANDSHAKE_MS);
}

static bool refuse_hello(struct conn *conn, struct denial denial, const struct hello *hello)
{
	/* RFC 8446 section 6: a fatal alert, access_denied, tells more than a reset. */
	static const uint8_t alert[] = { 21, 3, 3, 0, 2, 2, 49 };
	auto_record struct record record = { "tls", conn->flow.id };

	record_destination(&record, conn->flow.to);
	if (hello && hello->kind == HELLO_SNI)
		record_text(&record, "sni", hello->sni.text);
	if (hello && hello->kind == HELLO_BAD_SNI)
		attempt_add_raw(&record, cursor_of(hello->raw, hello->raw_size));
	conn_log_denial(conn, &record, &denial, NULL);
	if (!hello)
		return conn_end(conn, "denied", NULL);
	buffer_add(&conn->client.out, alert, sizeof(alert));
	return error_response_nothing(conn, "denied", NULL);
}

bool protocol_check_has_room_for_tls(const struct proxy *proxy)
{
	return proxy->inspected_count < PROXY_INSPECTED_MAX && tls_memory() <= TLS_MEMORY_MAX;
}

/*
 * A pod that used a short name checks the certificate against that. It gets one only where the
 * rules would complete the name so, or a Service in a namespace `com` could pass for a site.
 */
static SSL *accept_tls(const struct flow *flow)
{
	const struct proxy *proxy = flow->proxy;
	SSL *tls = NULL;

	if (flow->sni && flow->to->name.size) {
		struct destination said = { *flow->sni, .port = flow->to->port };
		struct name full = said.name;

		short_names_complete(proxy->short_names.list, &proxy->judge, &full);
		if (name_equal(&full, &flow->to->name))
			tls = tls_context_accept(proxy->tls_context, &said);
	}
	return tls ?: tls_context_accept(proxy->tls_context, flow->to);
}

static bool start_server_tls(struct flow *flow)
{
	SSL *tls = tls_context_connect(flow->proxy->tls_context, flow->to);

	if (!tls)
		return false;
	flow->offered_session = !flow->redialled && resumption_offer(tls, flow->to);
	peer_start_tls(&flow->server, tls);
	return true;
}

void protocol_check_offer_http2(struct flow *flow)
{
	flow->offered_http2 = true;
	tls_context_offer_http2(flow->server.tls);
}

static bool start_inspection(struct conn *conn, const struct hello *hello)
{
	struct proxy *proxy = conn->flow.proxy;
	SSL *inner;

	/* A crowd of clients may come before any of them dials. */
	if (!protocol_check_has_room_for_tls(proxy))
		warm_make_way(proxy);
	if (!protocol_check_has_room_for_tls(proxy))
		return refuse_hello(conn, denial_at_limit("inspected"), hello);
	inner = accept_tls(&conn->flow);
	if (!inner || (conn->flow.state == FLOW_OPEN && !start_server_tls(&conn->flow))) {
		SSL_free(inner);
		return conn_end(conn, "upstream_tls", "TLS could not be set up");
	}
	proxy->inspected_count++;
	peer_start_tls(&conn->client, inner);
	return conn_enter(conn, STAGE_HANDSHAKE, CONN_HANDSHAKE_MS);
}

bool protocol_check_start_own_tls(struct conn *conn)
{
	struct flow *flow = &conn->flow;
	struct proxy *proxy = flow->proxy;
	auto_buffer struct buffer roots = { 0 };

	if (!proxy->tls_context && bundle_read(&proxy->bundle, &roots))
		proxy->tls_context = tls_context_new_verifier(buffer_view(&roots));
	if (!start_server_tls(flow))
		return error_response_failure(conn, "upstream_tls", "TLS could not be set up");
	flow_count_tls(flow, true);
	flow->own_tls = true;
	flow->has_sni = flow->to->name.size;
	return conn_enter(conn, STAGE_HANDSHAKE, CONN_HANDSHAKE_MS);
}

static bool judge_hello(struct conn *conn, const struct hello *hello)
{
	struct flow *flow = &conn->flow;

	flow->ech = hello->ech;
	flow->has_sni = hello->kind == HELLO_SNI;
	if (flow->has_sni && !name_equal(&hello->sni, &flow->to->name)) {
		flow->sni = mem_alloc(sizeof(*flow->sni));
		*flow->sni = hello->sni;
	}
	if (flow->to->name.size && hello->kind == HELLO_BAD_SNI)
		return refuse_hello(conn, (struct denial){ REASON_BAD_NAME }, hello);
	if (flow->to->name.size &&
	    (!flow->has_sni || (flow->sni && !short_names_match(flow->proxy->short_names.list,
								flow->sni, &flow->to->name))))
		return refuse_hello(conn, (struct denial){ REASON_NAME_MISMATCH }, hello);
	return flow->inspect ? start_inspection(conn, hello) : conn_enter(conn, STAGE_RELAY, 0);
}

static bool wrong_protocol(struct conn *conn)
{
	struct denial denial = { REASON_WRONG_PROTOCOL };

	if (conn->flow.check == CHECK_TLS || conn->began_tls) {
		denial.detail = "a TLS ClientHello must come first";
		return refuse_hello(conn, denial, NULL);
	}
	denial.detail = "an HTTP/1.x request must come first";
	return request_refuse_unread(conn, &denial, 0);
}

/* Only TLS is kept warm. */
static bool start_plain_http(struct conn *conn)
{
	if (conn->flow.state != FLOW_READY)
		return conn_enter(conn, STAGE_HTTP, CONN_HANDSHAKE_MS);
	flow_dial(&conn->flow);
	conn->need = 0;
	return conn_enter(conn, STAGE_CONNECTING, CONN_HANDSHAKE_MS);
}

/* Looks at what the client has sent so far, and returns false if that does not yet decide. */
static bool classify(struct conn *conn)
{
	struct cursor sent = buffer_view(&conn->client.in);
	enum check check = conn->flow.check;
	enum parse tls = check == CHECK_HTTP ? PARSE_INVALID : hello_sniff(sent);
	enum parse http = check == CHECK_TLS ? PARSE_INVALID : http_sniff(sent);
	struct hello hello;

	conn->need = (uint32_t)sent.size + 1;
	if (tls == PARSE_DONE) {
		tls = hello_parse(sent, &hello);
		if (tls == PARSE_DONE)
			return judge_hello(conn, &hello);
		if (tls == PARSE_INVALID)
			return refuse_hello(
				conn,
				(struct denial){ REASON_WRONG_PROTOCOL,
						 .detail = "the ClientHello is malformed" },
				NULL);
		conn->need = (uint32_t)hello.need;
		/* It has opened like TLS, so no pause will get it past the check. */
		if (!conn->began_tls)
			conn_enter(conn, STAGE_OPENING, CONN_HANDSHAKE_MS);
		conn->began_tls = true;
	} else if (http == PARSE_DONE ||
		   (http == PARSE_MORE && tls == PARSE_INVALID && check != CHECK_SNIFF)) {
		return start_plain_http(conn);
	} else if (tls == PARSE_INVALID && http == PARSE_INVALID) {
		return check == CHECK_SNIFF ? conn_enter(conn, STAGE_RELAY, 0)
					    : wrong_protocol(conn);
	}
	if (!conn->deadline_ms)
		conn_enter(conn, STAGE_OPENING, SNIFF_MS);
	return false;
}

/* The server may speak first, and what it says needs no check. Returns false if it has failed. */
static bool pass_greeting(struct conn *conn)
{
	uint64_t unlimited = UINT64_MAX;
	enum io io;

	if (conn->flow.inspect)
		return peer_flush(&conn->client) != IO_FAILED;
	io = conn_receive(conn, &unlimited);
	if (io == IO_END)
		io = peer_shut(&conn->client, true);
	return io != IO_FAILED;
}

bool protocol_check_may_be_opaque(const struct conn *conn)
{
	return conn->flow.check == CHECK_SNIFF && !conn->began_tls;
}

bool protocol_check_step(struct conn *conn)
{
	struct peer *client = &conn->client;
	enum io io = IO_DONE;

	if (!pass_greeting(conn))
		return conn_end(conn, "reset", NULL);
	/* Our own bytes must be out before TLS takes the socket over. */
	if (conn->flow.inspect && client->out.size)
		return false;
	for (; io == IO_DONE; io = peer_fill(client))
		if (client->in.size && client->in.size >= conn->need && classify(conn))
			return true;

	/* Where the check is a best effort, what never became TLS or HTTP is passed on. */
	if (protocol_check_may_be_opaque(conn) && (conn->opaque || io != IO_WAIT))
		return conn_enter(conn, STAGE_RELAY, 0);
	if (io == IO_WAIT)
		return false;
	return client->in.size ? wrong_protocol(conn)
			       : conn_end(conn, io == IO_END ? NULL : "reset", NULL);
}

/* `failure` says why the server's handshake failed, or is NULL. */
static bool start_http(struct conn *conn, const char *failure)
{
	if (!conn->flow.own_tls && tls_context_chose_http2(conn->client.tls)) {
		pool_start(conn, failure);
		return streams_start(conn);
	}
	if (conn->flow.state == FLOW_READY)
		return pool_start_http1(conn);
	if (conn->flow.server.refused_alpn && (!conn->flow.own_tls || pool_keeps_http1(conn)))
		return pool_start_anew(conn);
	if (failure) {
		conn->unasked = true;
		return error_response_failure(conn, "upstream_tls", failure);
	}
	if (conn->flow.own_tls && !conn->pooled)
		return request_resume(conn);
	/* It may be a server of HTTP/2 alone, whose first words will tell. */
	if (!tls_context_protocol(conn->flow.server.tls).size &&
	    (!conn->pooled || pool_keeps_http1(conn)))
		peer_keep_copy(&conn->client);
	return conn->pooled ? pool_adopt(conn) : conn_enter(conn, STAGE_HTTP, 0);
}

static enum io shake_with_server(struct conn *conn)
{
	struct peer *server = &conn->flow.server;

	if (conn->flow.state == FLOW_READY)
		return IO_DONE;
	/* A client of HTTP/1 keeps it to the server, with its spelling of names and its NTLM. */
	if (!conn->flow.own_tls && SSL_in_before(server->tls) &&
	    tls_context_chose_http2(conn->client.tls))
		protocol_check_offer_http2(&conn->flow);
	return server->broken ? IO_FAILED : peer_handshake(server);
}

/* Some servers fail on a session that they gave out. No request has been sent yet. */
static bool try_without_session(struct conn *conn)
{
	flow_hang_up(&conn->flow);
	if (!conn->flow.own_tls)
		return start_http(conn, NULL);
	flow_dial(&conn->flow);
	return conn_enter(conn, STAGE_CONNECTING, CONN_HANDSHAKE_MS);
}

bool protocol_check_step_handshake(struct conn *conn)
{
	size_t memory = tls_memory();
	enum io inner = conn->flow.own_tls ? IO_DONE : peer_handshake(&conn->client);
	enum io outer = shake_with_server(conn);

	if (tls_memory() > MAX(memory, TLS_MEMORY_MAX))
		return refuse_hello(conn, denial_at_limit("inspected"), NULL);
	if (inner == IO_FAILED)
		return conn_end(conn, "reset",
				"the client broke off TLS; it may not trust the task's CA");
	if (inner == IO_WAIT || outer == IO_WAIT)
		return false;
	if (outer == IO_DONE)
		return start_http(conn, NULL);
	resumption_forget(conn->flow.to);
	if (conn->flow.offered_session && !conn->flow.server.refused_alpn)
		return try_without_session(conn);
	return start_http(conn, tls_context_failure(conn->flow.server.tls));
}
