#include "gateway/worker/client/git_push.h"

#include "gateway/http/receive_pack.h"
#include "gateway/http/request.h"
#include "gateway/http/syntax.h"
#include "gateway/worker/client/body_filter.h"
#include "gateway/worker/client/error_response.h"
#include "gateway/worker/client/request.h"
#include "gateway/worker/secrets/decoder.h"
#include "policy/push.h"

#define GZIP_FIRST_BYTE 0x1f

struct push_filter {
	struct body_filter filter;
	struct buffer asked; /* the client's head */
	bool unreadable; /* for its coding */
	struct decoder decoder;
	size_t taken; /* bytes of the body, as they came */
	struct buffer text; /* decoded, and not yet read */
	struct receive_pack push;
	struct buffer refusal; /* while the rest of the body is dropped */
};

static enum parse read_text(struct push_filter *own)
{
	struct cursor in = buffer_view(&own->text);
	enum parse parse = receive_pack_read(&own->push, &in);

	buffer_consume(&own->text, own->text.size - in.size);
	return parse;
}

/* A server that does not undo gzip must find no command, and none begins with that byte. */
static enum parse read_commands(struct push_filter *own, struct cursor data, bool last)
{
	enum parse parse = PARSE_MORE, step;

	if (last)
		return own->taken ? PARSE_INVALID : PARSE_DONE;
	if (own->unreadable || own->taken > RECEIVE_PACK_MAX ||
	    (own->decoder.count && !own->taken && data.data[0] != GZIP_FIRST_BYTE))
		return PARSE_INVALID;
	own->taken += data.size;
	if (!own->decoder.count) {
		buffer_add_cursor(&own->text, data);
		return read_text(own);
	}
	decoder_feed(&own->decoder, data);
	while (parse == PARSE_MORE &&
	       (step = decoder_step(&own->decoder, &own->text)) != PARSE_MORE)
		parse = step == PARSE_DONE ? read_text(own) : step;
	return parse;
}

/* Like a 403, it tells the rules for this request, and no file's name. */
static void add_advice(struct push_filter *own, const struct flow *flow, struct buffer *out)
{
	struct strings patterns = { 0 };
	struct http_request request;

	http_parse_request_again(buffer_view(&own->asked), &request);
	push_list_patterns(&flow->proxy->judge, flow->to,
			   &(struct judged_request){ request.method, request.path }, &patterns);
	if (!patterns.count)
		buffer_add_text(out, "This task may not push to this repository.\n");
	else
		buffer_add_text(out, "This task may push to these refs, and delete none:\n");
	for (size_t i = 0; i < patterns.count; i++)
		buffer_printf(out, "  %s\n", patterns.items[i]);
	strings_free(&patterns);
}

/* git shows nothing of a 403's body here, so the refusal is a report, with the status 200. */
static void write_refusal(struct push_filter *own, const struct flow *flow,
			  const struct settlement *settlement)
{
	const struct denial *denial = &settlement->denial;
	const char *ref = settlement->refused_ref, *reason = reason_name(denial->reason);
	const char *why = denial->detail       ? denial->detail
			  : ref && *ref == ':' ? "no ref may be deleted"
					       : reason_meaning(denial->reason);
	auto_buffer struct buffer message = { 0 }, body = { 0 };

	buffer_printf(&message, "outgate: denied this push to %s: %s (%s).\n",
		      attempt_target(flow->to).text, reason, why);
	if (ref)
		add_advice(own, flow, &message);
	receive_pack_refuse(&own->push, ref, why, buffer_view(&message), &body);
	buffer_printf(&own->refusal,
		      "HTTP/1.1 200 OK\r\n"
		      "Content-Type: application/x-git-receive-pack-result\r\n"
		      "Content-Length: %zu\r\n"
		      "Cache-Control: no-cache\r\n"
		      "X-Outgate-Reason: %s\r\n"
		      "Connection: close\r\n\r\n",
		      body.size, reason);
	buffer_add_cursor(&own->refusal, buffer_view(&body));
}

/* False as for take(). */
static bool settle(struct push_filter *own, struct conn *conn, bool sound)
{
	struct settlement settlement = { buffer_view(&own->asked), &own->push.refs };

	if (!sound)
		settlement.denial = (struct denial){
			REASON_BAD_REQUEST,
			.detail = "the push's commands are malformed, or over 2 MiB"
		};
	else if (own->push.asks_to_merge)
		settlement.denial =
			(struct denial){ REASON_REF_NOT_LISTED,
					 .detail = "a push option asks the server to merge" };
	if (!request_settle(conn, &settlement))
		return false;
	decoder_free(&own->decoder);
	buffer_free(&own->text);
	if (!settlement.denial.reason)
		own->filter.holds_head = false;
	else if (sound && own->push.reports)
		write_refusal(own, &conn->flow, &settlement);
	else
		return !error_response_denial(conn, &settlement.denial, NULL);
	return true;
}

static bool take(struct body_filter *filter, struct conn *conn, struct cursor data, bool last,
		 struct buffer *out)
{
	struct push_filter *own = (struct push_filter *)filter;

	if (filter->holds_head && !own->refusal.size) {
		enum parse parse = read_commands(own, data, last);

		if (parse != PARSE_MORE && !settle(own, conn, parse == PARSE_DONE))
			return false;
	}
	filter->held = own->asked.capacity + decoder_held(&own->decoder) + own->text.capacity +
		       own->push.size + own->refusal.capacity;
	if (!own->refusal.size) {
		buffer_add_cursor(out, data);
	} else if (last) {
		buffer_move(&conn->client.out, &own->refusal);
		return !error_response_nothing(conn, "denied", NULL);
	}
	return true;
}

static void release(struct body_filter *filter)
{
	struct push_filter *own = (struct push_filter *)filter;

	buffer_free(&own->asked);
	decoder_free(&own->decoder);
	buffer_free(&own->text);
	receive_pack_free(&own->push);
	buffer_free(&own->refusal);
	free(own);
}

/* git's servers undo one gzip, which read_commands() insists on. */
static bool plan_decoding(struct decoder *decoder, const struct http_head *head)
{
	for (size_t i = 0; i < head->field_count; i++) {
		struct cursor coding = head->fields[i].value;

		if (http_name_is(head->fields[i].name, "content-encoding") &&
		    (decoder->count || !decoder_add_coding(decoder, coding)))
			return false;
	}
	return !http_is_compressed(head);
}

void git_push_queue_head(struct conn *conn, const struct http_request *request, struct cursor head)
{
	struct push_filter *own = mem_alloc(sizeof(*own));

	own->filter = (struct body_filter){ take, release, .holds_head = true };
	own->unreadable = !plan_decoding(&own->decoder, &request->head);
	buffer_add_cursor(&own->asked, request->head.bytes);
	conn->exchange->filter = &own->filter;
	exchange_queue_head(conn, request, head);
}

const struct strings *git_push_refs(const struct conn *conn)
{
	const struct body_filter *filter = conn->exchange->filter;

	return filter && filter->take == take ? &((const struct push_filter *)filter)->push.refs
					      : NULL;
}
