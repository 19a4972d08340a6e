#include "gateway/worker/client/request.h"

#include "gateway/http/request.h"
#include "gateway/shared/log/request_record.h"
#include "gateway/worker/client/error_response.h"
#include "gateway/worker/client/git_push.h"
#include "gateway/worker/client/proxy_request.h"
#include "gateway/worker/client/signing.h"
#include "gateway/worker/secrets/rewrite.h"

/* A request, and what has been made of it so far. */
struct hearing {
	const struct http_request *request;
	struct overrides overrides;
	struct judged_request judged; /* as sent, or the reading that the rules refused */
	bool overridden; /* it is the latter */
	secret_set secrets; /* those used, or misused */
	struct signing signing;
	bool needs_refs, drops_close;
	bool abandoned; /* while it waited for a flow under TLS */
	const struct strings *refs; /* of a push, once they are read */
	const char *refused_ref;
	struct verdict verdict;
	struct buffer head; /* as it is to leave, if it is allowed */
};

#define auto_hearing auto_with(free_hearing)

static void free_hearing(struct hearing *hearing)
{
	overrides_free(&hearing->overrides);
	buffer_free(&hearing->head);
}

static const struct denial cut_short = { REASON_BAD_REQUEST,
					 .detail = "the request was cut short" };

/* An inspected flow stays HTTP, or becomes WebSocket. Any other offer is dropped (RFC 9110 7.8). */
static bool drops_upgrade(const struct flow *flow, const struct http_request *request)
{
	return flow->inspect && request->upgrade && !request->websocket;
}

static struct judged_request judged_form(const struct flow *flow,
					 const struct http_request *request)
{
	struct judged_request judged = { request->method, request->path };

	if (request->upgrade && !drops_upgrade(flow, request))
		judged.upgrade = request->websocket ? UPGRADE_WEBSOCKET : UPGRADE_OTHER;
	return judged;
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

static void describe(struct record *record, const struct flow *flow, const struct hearing *hearing)
{
	*record = (struct record){ "http", flow->id };
	record_bytes(record, "method", hearing->request->method);
	record_destination(record, flow->to);
	request_record_target(record, hearing->request, flow->to);
	request_record_overrides(record, &hearing->overrides,
				 hearing->overridden ? &hearing->judged : NULL);
	if (hearing->judged.upgrade)
		record_text(record, "upgrade",
			    hearing->judged.upgrade == UPGRADE_WEBSOCKET ? "websocket" : "other");
	describe_secrets(record, flow->proxy->secrets, hearing->secrets);
	record_text(record, "sigv4", hearing->signing.secret ? hearing->signing.claim.scope : NULL);
	request_record_refs(record, hearing->refs, hearing->refused_ref);
}

static void log_denial(struct conn *conn, const struct hearing *hearing, struct denial denial)
{
	auto_record struct record record = { 0 };

	describe(&record, &conn->flow, hearing);
	conn_log_denial(conn, &record, &denial, &hearing->judged);
}

static void refuse(struct conn *conn, const struct hearing *hearing, struct denial denial)
{
	log_denial(conn, hearing, denial);
	error_response_denial(conn, &denial, &hearing->judged);
}

void request_refuse(struct conn *conn, const struct http_request *request, struct denial denial,
		    secret_set secrets)
{
	refuse(conn,
	       &(struct hearing){ request, .judged = judged_form(&conn->flow, request),
				  .secrets = secrets },
	       denial);
}

/* A pod's client may name the flow's host as it looked it up, without its search domain. */
static bool names_other_host(const struct flow *flow, const struct http_request *request)
{
	const struct cursor *other = http_other_host(request, flow->to);
	struct destination said;

	return other &&
	       !(http_parse_authority(*other, 0, &said) && !http_other_host(request, &said) &&
		 short_names_match(flow->proxy->short_names.list, &said.name, &flow->to->name));
}

struct denial request_check_form(const struct conn *conn, const struct http_request *request)
{
	const struct flow *flow = &conn->flow;

	if (conn->role == ROLE_PROXY && flow->check == (request->https ? CHECK_HTTP : CHECK_TLS))
		return (struct denial){ REASON_WRONG_PROTOCOL,
					.detail = request->https ? "this port takes only plain HTTP"
								 : "this port takes only TLS" };
	if (flow->to->name.size && flow->check != CHECK_NONE && names_other_host(flow, request))
		return (struct denial){ REASON_NAME_MISMATCH };
	if (request->form == HTTP_AUTHORITY_FORM)
		return (struct denial){ REASON_BAD_REQUEST,
					.detail = "CONNECT is only for the proxy port" };
	return (struct denial){ REASON_NONE };
}

static struct denial decide(const struct flow *flow, struct hearing *hearing,
			    const struct placeholders *found)
{
	const struct decision_request request = {
		.to = flow->to,
		.sent = hearing->judged,
		.overrides = hearing->overrides,
		.verified_tls = flow->server.tls || flow->server.stream || hearing->abandoned,
		.secrets = found->uses,
		.secret_count = found->count,
		.refs = hearing->refs,
		.not_signed = hearing->signing.not_signed,
	};
	struct decision decision = decision_make(&flow->proxy->judge, &request);
	struct denial denial = denial_of(decision.verdict);

	hearing->verdict = decision.verdict;
	hearing->judged = decision.reading;
	hearing->overridden = decision.overridden;
	hearing->needs_refs = decision.needs_refs && !hearing->refs;
	hearing->refused_ref = decision.refused_ref;
	if (denial.reason == REASON_SECRET_MISUSE)
		hearing->secrets = decision.misused;
	denial.detail = decision.detail;
	return denial;
}

/* For a reload to judge it again, and for the record of a refusal in its body. */
static void remember(struct conn *conn, const struct hearing *hearing)
{
	struct buffer *judged = &conn->exchange->judged;

	buffer_add_cursor(judged, hearing->request->method);
	buffer_add_text(judged, " ");
	buffer_add_cursor(judged, hearing->request->path);
	overrides_save(&hearing->overrides, judged);
}

bool request_recall(const struct conn *conn, struct judged_request *request,
		    struct cursor *overrides)
{
	*overrides = buffer_view(&conn->exchange->judged);
	request->upgrade = conn->exchange->upgrade;
	return cursor_until(overrides, ' ', &request->method) &&
	       cursor_split(overrides, '\n', &request->path);
}

bool request_judge_again(const struct conn *conn)
{
	auto_overrides struct overrides overrides = { 0 };
	const struct flow *flow = &conn->flow;
	struct decision_request request = { flow->to, .refs = git_push_refs(conn) };
	struct decision decision;
	struct cursor lines;

	if (flow->state != FLOW_OPEN || !request_recall(conn, &request.sent, &lines))
		return true;
	overrides_load(&overrides, lines);
	request.overrides = overrides;
	decision = decision_make(&flow->proxy->judge, &request);
	return !decision.verdict.reason && (request.refs || !decision.needs_refs);
}

/* Whether its verdict is left to request_settle(). */
static bool awaits_body(const struct hearing *hearing)
{
	return hearing->needs_refs || signing_awaits_body(&hearing->signing);
}

static void begin_exchange(struct conn *conn, const struct hearing *hearing)
{
	const struct http_head *head = &hearing->request->head;
	struct exchange *exchange = conn->exchange;

	exchange->request = REQUEST_BODY;
	exchange->unlogged = awaits_body(hearing);
	exchange->last = head->last && !hearing->drops_close;
	exchange->client_leaves = hearing->drops_close;
	exchange->upgrade = (uint8_t)hearing->judged.upgrade;
	http_body_start(&exchange->request_body, head);
	if (conn->flow.inspect || head->framing == HTTP_CHUNKED)
		remember(conn, hearing);
	buffer_consume(&conn->client.in, head->bytes.size);
	conn_enter(conn, STAGE_HTTP, 0);
}

/* Judges a head, and rewrites it if it is allowed. */
static struct denial hear(struct conn *conn, struct hearing *hearing)
{
	const struct http_request *request = hearing->request;
	struct flow *flow = &conn->flow;
	struct proxy *proxy = flow->proxy;
	struct rewrite how = { proxy->secrets, flow->to, .for_proxy = conn->role == ROLE_PROXY,
			       .drop_upgrade = drops_upgrade(flow, request) };
	struct denial denial = request_check_form(conn, request);
	auto_with(rewrite_free_placeholders) struct placeholders found = { 0 };

	hearing->judged = judged_form(flow, request);
	http_read_overrides(request, &hearing->overrides);
	rewrite_search(proxy->secrets, request, &found);
	signing_read(&hearing->signing, flow, request, &found);
	/* The server's connection may serve another client. A signature may cover the field. */
	how.drop_close = hearing->drops_close = request->just_closes && conn->role != ROLE_PROXY &&
						conn->client.tls && !hearing->signing.secret;
	if (!denial.reason)
		denial = decide(flow, hearing, &found);
	if (!denial.reason &&
	    !rewrite_request(&how, request, &found, &hearing->head, &hearing->secrets))
		denial.reason = REASON_SECRET_MISUSE;
	if (denial.reason || !hearing->signing.secret)
		return denial;
	hearing->secrets |= (secret_set)1 << (hearing->signing.secret - proxy->secrets->items);
	return signing_check(&hearing->signing, request, hearing->needs_refs);
}

static struct denial log_allow(const struct flow *flow, const struct hearing *hearing)
{
	auto_record struct record record = { 0 };

	describe(&record, flow, hearing);
	return attempt_allow(flow->proxy, &record, &hearing->verdict);
}

/* A head leaves whole, or not at all. */
static struct denial check_budget(const struct flow *flow, const struct http_request *request)
{
	if (request->head.bytes.size > budget_left(flow->proxy, &flow->budgets))
		return denial_at_limit(judge_limit_name(LIMIT_UPLOAD));
	return (struct denial){ REASON_NONE };
}

void request_pass(struct conn *conn, const struct http_request *request)
{
	struct flow *flow = &conn->flow;
	auto_hearing struct hearing hearing = { request };
	struct denial denial = hear(conn, &hearing);

	if (!denial.reason)
		denial = check_budget(flow, request);
	if (!denial.reason && !awaits_body(&hearing))
		denial = log_allow(flow, &hearing);
	if (denial.reason) {
		refuse(conn, &hearing, denial);
	} else if (log_is_full(flow->proxy->log)) {
		conn_end(conn, "ended", NULL);
	} else {
		(flow->carrier ?: flow)->personal |=
			flow->inspect && http_authenticates_connection(buffer_view(&hearing.head));
		if (hearing.needs_refs)
			git_push_queue_head(conn, request, buffer_view(&hearing.head));
		else if (hearing.signing.secret)
			signing_queue_head(&hearing.signing, conn, request,
					   buffer_view(&hearing.head));
		else
			exchange_queue_head(conn, request, buffer_view(&hearing.head));
		begin_exchange(conn, &hearing);
		/* At once, so that the next verdict of this turn knows what is left of a budget. */
		conn_send_head(conn);
	}
}

/* For a request of a pool's, whose connection ends before it has a flow. */
static void log_without_flow(struct conn *conn)
{
	struct http_request request;
	auto_hearing struct hearing hearing = { &request, .abandoned = true };
	struct denial denial;

	http_parse_request_again(buffer_view(&conn->client.in), &request);
	conn->flow.check = CHECK_TLS;
	conn->flow.inspect = true;
	denial = hear(conn, &hearing);
	if (!denial.reason && awaits_body(&hearing))
		denial = cut_short;
	if (!denial.reason) {
		hearing.secrets = 0;
		denial = log_allow(&conn->flow, &hearing);
	}
	if (denial.reason)
		log_denial(conn, &hearing, denial);
}

bool request_settle(struct conn *conn, struct settlement *settlement)
{
	struct http_request request;
	auto_hearing struct hearing hearing = { &request, .refs = settlement->refs };
	struct denial denial;

	http_parse_request_again(settlement->head, &request);
	denial = hear(conn, &hearing);
	/* A reload has changed which filter this request needs. */
	if (!denial.reason && (hearing.needs_refs || !settlement->refs == !hearing.signing.secret))
		denial.reason = REASON_SECRET_MISUSE;
	if (!denial.reason)
		denial = settlement->denial;
	if (!denial.reason)
		denial = check_budget(&conn->flow, &request);
	if (!denial.reason)
		denial = log_allow(&conn->flow, &hearing);
	if (denial.reason)
		log_denial(conn, &hearing, denial);
	conn->exchange->unlogged = false;
	settlement->denial = denial;
	settlement->refused_ref = hearing.refused_ref;
	return log_commit(conn->flow.proxy->log) || !conn_end(conn, "ended", NULL);
}

/* The request whose body is under way, or else the first line of a head that did not parse. */
static void describe_unread(struct record *record, const struct conn *conn)
{
	const struct destination *to = conn->flow.to;
	struct judged_request judged;
	struct http_request request;
	struct cursor overrides;

	if (request_recall(conn, &judged, &overrides)) {
		record_bytes(record, "method", judged.method);
		request_record_path(record, judged.path);
	} else if (conn->exchange->request == REQUEST_AWAITED &&
		   http_parse_request_line(buffer_view(&conn->client.in), &request)) {
		record_bytes(record, "method", request.method);
		request_record_target(record, &request, to);
	}
}

static void log_unread(struct conn *conn, const struct denial *denial, secret_set secrets)
{
	auto_record struct record record = { "http", conn->flow.id };

	conn->exchange->unlogged = false;
	record_destination(&record, conn->flow.to);
	describe_unread(&record, conn);
	describe_secrets(&record, conn->flow.proxy->secrets, secrets);
	conn_log_denial(conn, &record, denial, NULL);
}

void request_abandon(struct conn *conn)
{
	if (!conn->exchange->unlogged)
		return;
	conn->exchange->unlogged = false;
	if (conn->exchange->request != REQUEST_AWAITED)
		log_unread(conn, &cut_short, 0);
	/* The denial of the flow that it asked for is its record. */
	else if (conn->flow.state != FLOW_DENIED && conn->flow.state != FLOW_HELD)
		log_without_flow(conn);
}

bool request_refuse_unread(struct conn *conn, const struct denial *denial, secret_set secrets)
{
	log_unread(conn, denial, secrets);
	/* An answer of ours must not land inside the server's. */
	if (conn->exchange->response != RESPONSE_AWAITED || conn->client.pipe)
		return conn_end(conn, "denied", NULL);
	return error_response_denial(conn, denial, NULL);
}

bool request_refuse_malformed(struct conn *conn, const char *problem)
{
	const struct denial denial = { REASON_BAD_REQUEST, .detail = problem };

	if (conn->role == ROLE_PROXY && conn->exchange->request == REQUEST_AWAITED)
		return proxy_request_refuse_malformed(conn, &denial);
	return request_refuse_unread(conn, &denial, 0);
}

bool request_resume(struct conn *conn)
{
	struct http_request request;

	http_parse_request_again(buffer_view(&conn->client.in), &request);
	request_pass(conn, &request);
	return true;
}
