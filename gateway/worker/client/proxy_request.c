#include "gateway/worker/client/proxy_request.h"

#include "gateway/http/request.h"
#include "gateway/worker/client/error_response.h"
#include "gateway/worker/client/protocol_check.h"
#include "gateway/worker/client/request.h"
#include "gateway/worker/secrets/rewrite.h"

static bool refuse_unnamed(struct conn *conn, struct denial denial, const struct cursor *raw)
{
	flow_close(&conn->flow, NULL, NULL);
	conn_deny_unnamed(conn, &denial, buffer_view(&conn->client.in), raw);
	return error_response_denial(conn, &denial, NULL);
}

static bool ends_no_authority(uint8_t byte)
{
	return !strchr("/?# \r\n", byte);
}

/* A lax reading of the target, good only for the log. It leaves out any user and password. */
static bool guess_destination(struct cursor head, struct destination *to)
{
	struct cursor skipped, authority;
	uint16_t port = 0;

	if (!cursor_until(&head, ' ', &skipped))
		return false;
	if (cursor_accept(&head, "http://"))
		port = 80;
	else if (cursor_accept(&head, "https://"))
		port = 443;
	authority = cursor_span(&head, ends_no_authority);
	while (cursor_until(&authority, '@', &skipped))
		continue;
	return destination_parse(authority, port, to) && to->port;
}

bool proxy_request_refuse_malformed(struct conn *conn, const struct denial *denial)
{
	struct destination to;

	if (!guess_destination(buffer_view(&conn->client.in), &to))
		return refuse_unnamed(conn, *denial, NULL);
	flow_aim(&conn->flow, &to);
	return request_refuse_unread(conn, denial, 0);
}

/* Refuses a request before it has a flow. */
static void refuse_early(struct conn *conn, const struct http_request *request,
			 const struct destination *to, struct denial denial, secret_set secrets)
{
	flow_aim(&conn->flow, to);
	request_refuse(conn, request, denial, secrets);
}

static void open_tunnel(struct conn *conn, const struct http_request *request,
			const struct destination *to)
{
	secret_set misused = rewrite_find_placeholders(conn->flow.proxy->secrets, request);

	if (misused) {
		refuse_early(conn, request, to, (struct denial){ REASON_SECRET_MISUSE }, misused);
		return;
	}
	buffer_consume(&conn->client.in, request->head.bytes.size);
	conn->role = ROLE_TUNNEL;
	conn_connect(conn, to);
}

/* A flow that has yet to carry anything can still become TLS. */
static bool can_carry(const struct flow *flow, const struct destination *to, bool https)
{
	return flow->state == FLOW_OPEN && to->port == flow->to->port &&
	       destination_same_host(to, flow->to) &&
	       (flow->server.tls ? https : !https || !flow->sent);
}

static void start_tls(struct conn *conn, const struct http_request *request)
{
	if (protocol_check_has_room_for_tls(conn->flow.proxy))
		protocol_check_start_own_tls(conn);
	else
		request_refuse(conn, request, denial_at_limit("inspected"), 0);
}

void proxy_request_handle(struct conn *conn, const struct http_request *request)
{
	uint16_t usual_port = request->form == HTTP_AUTHORITY_FORM ? 0 : request->https ? 443 : 80;
	const struct flow *flow = &conn->flow;
	struct destination to;

	if (request->form == HTTP_ORIGIN_FORM) {
		refuse_unnamed(conn,
			       (struct denial){
				       REASON_BAD_REQUEST,
				       .detail = "this is a proxy: send CONNECT, or a whole URL" },
			       NULL);
		return;
	}
	if (!http_parse_authority(request->authority, usual_port, &to)) {
		refuse_unnamed(conn, (struct denial){ REASON_BAD_NAME }, &request->authority);
		return;
	}
	short_names_complete(flow->proxy->short_names.list, &flow->proxy->judge, &to.name);
	names_recall(flow->proxy, &to);
	if (!to.port)
		refuse_early(
			conn, request, &to,
			(struct denial){ REASON_BAD_REQUEST, .detail = "CONNECT needs a port" }, 0);
	else if (request->form == HTTP_AUTHORITY_FORM)
		open_tunnel(conn, request, &to);
	else if (!can_carry(flow, &to, request->https))
		conn_connect(conn, &to);
	else if (request->https && !flow->server.tls && !request_check_form(conn, request).reason)
		start_tls(conn, request);
	else
		request_pass(conn, request);
}
