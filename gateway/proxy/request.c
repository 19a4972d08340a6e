#include "gateway/proxy/request.h"

#include <sys/param.h>

#include "gateway/proxy/answer.h"
#include "gateway/proxy/http_syntax.h"
#include "gateway/proxy/rewrite.h"

/* Some servers take the method or the path from one of these, so each is judged as that too. */
static const struct {
	const char *field;
	bool is_path;
} overrides[] = {
	{ "x-http-method-override" }, { "x-http-method" },	 { "x-method-override" },
	{ "x-original-url", true },   { "x-rewrite-url", true },
};

static struct judged_request judged_form(const struct http_request *request)
{
	return (struct judged_request){ request->method, request->path,
					request->websocket ? UPGRADE_WEBSOCKET
					: request->upgrade ? UPGRADE_OTHER
							   : UPGRADE_NONE };
}

static bool names_destination(struct cursor authority, const struct destination *to)
{
	struct destination named;

	return destination_parse(authority, 0, &named) && destination_same_host(&named, to);
}

/* The Host field, or the target's authority, if it is not the flow's own host. */
static const struct cursor *other_host(const struct http_request *request,
				       const struct destination *to)
{
	if (request->has_host && !names_destination(request->host, to))
		return &request->host;
	if (request->form != HTTP_ORIGIN_FORM && !names_destination(request->authority, to))
		return &request->authority;
	return NULL;
}

static void describe_secrets(struct record *record, const struct secrets *secrets, secret_set set)
{
	const char *names[SECRETS_MAX];
	size_t count = 0;

	for (size_t i = 0; i < secrets->count; i++)
		if (set >> i & 1)
			names[count++] = secrets->items[i].name;
	record_texts(record, "secrets", names, count);
}

static void describe(struct record *record, const struct flow *flow, const struct destination *to,
		     const struct http_request *request, secret_set secrets)
{
	const struct cursor *host = other_host(request, to);

	*record = (struct record){ "http", flow->id };
	record_bytes(record, "method", request->method);
	record_destination(record, to);
	if (request->path.size)
		record_bytes(record, "path",
			     cursor_of(request->path.data,
				       MIN(request->path.size, REQUEST_PATH_LOGGED)));
	if (request->path.size > REQUEST_PATH_LOGGED)
		record_number(record, "path_bytes", request->path.size);
	if (request->query.size)
		record_number(record, "query_bytes", request->query.size - 1);
	if (host)
		record_bytes(record, "host_header", cursor_of(host->data, MIN(host->size, 512)));
	if (request->upgrade)
		record_text(record, "upgrade", request->websocket ? "websocket" : "other");
	describe_secrets(record, flow->proxy->secrets, secrets);
}

static void refuse(struct conn *conn, const struct http_request *request, struct denial denial,
		   secret_set secrets)
{
	struct judged_request judged = judged_form(request);
	auto_record struct record record = { 0 };

	describe(&record, &conn->flow, conn->flow.to, request, secrets);
	attempt_deny(conn->flow.proxy, &record, &denial, conn->flow.to, &judged);
	conn->unheard = false;
	answer_denial(conn, &denial, &judged);
}

/* Whether the request is one that this flow can carry, whatever the rules say. */
static struct denial check_form(const struct conn *conn, const struct http_request *request)
{
	const struct flow *flow = &conn->flow;

	if (conn->role == ROLE_PROXY && flow->check == CHECK_TLS)
		return (struct denial){ REASON_WRONG_PROTOCOL,
					.detail = "this port takes only TLS" };
	if (flow->to->name.size && flow->check != CHECK_NONE &&
	    (other_host(request, flow->to) ||
	     (!request->has_host && request->form == HTTP_ORIGIN_FORM)))
		return (struct denial){ REASON_NAME_MISMATCH };
	if (request->form == HTTP_AUTHORITY_FORM)
		return (struct denial){ REASON_BAD_REQUEST,
					.detail = "CONNECT is only for the proxy port" };
	return (struct denial){ REASON_NONE };
}

static enum reason judge_override(const struct flow *flow, struct judged_request judged,
				  const struct http_field *field)
{
	struct cursor value = field->value;

	for (size_t i = 0; i < ARRAY_SIZE(overrides); i++) {
		if (!http_name_is(field->name, overrides[i].field))
			continue;
		if (!overrides[i].is_path)
			judged.method = value;
		else if (!cursor_split(&value, '?', &judged.path))
			judged.path = cursor_of_text("/");
		return judge_request(&flow->proxy->judge, flow->to, &judged).reason;
	}
	return REASON_NONE;
}

static struct denial judge_overrides(const struct flow *flow, const struct http_request *request)
{
	for (size_t i = 0; i < request->head.field_count && flow->inspect; i++) {
		enum reason reason =
			judge_override(flow, judged_form(request), &request->head.fields[i]);

		if (reason)
			return (struct denial){
				reason, .detail = "a header overrides the method or the path"
			};
	}
	return (struct denial){ REASON_NONE };
}

static void begin_exchange(struct conn *conn, const struct http_request *request)
{
	struct exchange *exchange = &conn->exchange;

	exchange->request = REQUEST_BODY;
	exchange->last = request->head.last;
	exchange->upgrade = (uint8_t)judged_form(request).upgrade;
	http_body_start(&exchange->request_body, &request->head);
	if (conn->flow.inspect) {
		buffer_add_cursor(&exchange->judged, request->method);
		buffer_add_text(&exchange->judged, " ");
		buffer_add_cursor(&exchange->judged, request->path);
	}
	buffer_consume(&conn->client.in, request->head.bytes.size);
	conn_enter(conn, STAGE_HTTP, 0);
}

static void pass(struct conn *conn, const struct http_request *request)
{
	struct flow *flow = &conn->flow;
	struct proxy *proxy = flow->proxy;
	const struct rewrite how = { proxy->secrets, &proxy->judge, flow->to,
				     flow->server.tls != NULL, conn->role == ROLE_PROXY };
	struct denial denial = check_form(conn, request);
	struct judged_request judged = judged_form(request);
	struct verdict verdict = judge_request(&proxy->judge, flow->to, &judged);
	auto_record struct record record = { 0 };
	auto_buffer struct buffer head = { 0 };
	secret_set secrets = 0;

	if (!denial.reason)
		denial = verdict.reason ? denial_of(verdict) : judge_overrides(flow, request);
	if (denial.reason == REASON_REQUEST_NOT_LISTED && judged.upgrade == UPGRADE_OTHER)
		denial.detail = "an inspected host takes no upgrade but WebSocket";
	if (!denial.reason && request->head.bytes.size > budget_left(proxy, &flow->budgets))
		denial = denial_at_limit(judge_limit_name(LIMIT_UPLOAD));
	if (!denial.reason && !rewrite_request(&how, request, &head, &secrets))
		denial.reason = REASON_SECRET_MISUSE;
	if (!denial.reason) {
		describe(&record, flow, flow->to, request, secrets);
		denial = attempt_allow(proxy, &record, &verdict);
	}
	if (denial.reason) {
		refuse(conn, request, denial, secrets);
		return;
	}
	if (!log_commit(proxy->log)) {
		conn_end(conn, "ended", NULL);
		return;
	}
	conn_send_head(conn, buffer_view(&head), request->head.bytes.size);
	begin_exchange(conn, request);
}

static void refuse_unnamed(struct conn *conn, struct denial denial, const struct cursor *raw)
{
	flow_close(&conn->flow, NULL, NULL);
	conn_deny_unnamed(conn, &denial, raw);
	answer_denial(conn, &denial, NULL);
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

bool request_refuse_unread(struct conn *conn, const struct denial *denial, secret_set secrets)
{
	auto_record struct record record = { "http", conn->flow.id };

	record_destination(&record, conn->flow.to);
	describe_secrets(&record, conn->flow.proxy->secrets, secrets);
	attempt_deny(conn->flow.proxy, &record, denial, conn->flow.to, NULL);
	conn->unheard = false;
	/* An answer of ours must not land inside the server's. */
	if (conn->exchange.response != RESPONSE_AWAITED || conn->client.pipe)
		return conn_end(conn, "denied", NULL);
	return answer_denial(conn, denial, NULL);
}

bool request_refuse_malformed(struct conn *conn, const char *problem)
{
	const struct denial denial = { REASON_BAD_REQUEST, .detail = problem };
	struct destination to;

	if (conn->role == ROLE_PROXY && conn->exchange.request == REQUEST_AWAITED) {
		if (!guess_destination(buffer_view(&conn->client.in), &to)) {
			refuse_unnamed(conn, denial, NULL);
			return true;
		}
		flow_aim(&conn->flow, &to);
	}
	return request_refuse_unread(conn, &denial, 0);
}

/* Refuses a proxy request before it has a flow. */
static void refuse_early(struct conn *conn, const struct http_request *request,
			 const struct destination *to, struct denial denial, secret_set secrets)
{
	flow_aim(&conn->flow, to);
	refuse(conn, request, denial, secrets);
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

static void handle_proxy_request(struct conn *conn, const struct http_request *request)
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
	if (!destination_parse(request->authority, usual_port, &to)) {
		refuse_unnamed(conn, (struct denial){ REASON_BAD_NAME }, &request->authority);
		return;
	}
	names_recall(flow->proxy, &to);
	if (!to.port)
		refuse_early(
			conn, request, &to,
			(struct denial){ REASON_BAD_REQUEST, .detail = "CONNECT needs a port" }, 0);
	else if (request->form == HTTP_AUTHORITY_FORM)
		open_tunnel(conn, request, &to);
	else if (flow->state != FLOW_OPEN || to.port != flow->to->port ||
		 !destination_same_host(&to, flow->to))
		conn_connect(conn, &to);
	else if (request->https)
		refuse(conn, request,
		       (struct denial){ REASON_WRONG_PROTOCOL,
					.detail = "an https:// URL needs CONNECT" },
		       0);
	else
		pass(conn, request);
}

void request_handle(struct conn *conn, const struct http_request *request)
{
	conn->exchange.to_head = cursor_is(request->method, "HEAD");
	if (conn->role == ROLE_PROXY)
		handle_proxy_request(conn, request);
	else
		pass(conn, request);
}
