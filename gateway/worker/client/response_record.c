#include "gateway/worker/client/response_record.h"

#include "gateway/shared/log/request_record.h"

#define STATUS_REFUSAL_MIN 400

void response_record_add(struct conn *conn, unsigned int status)
{
	const struct flow *flow = &conn->flow;
	struct cursor judged = buffer_view(&conn->exchange.judged), method = { 0 }, path = { 0 };
	auto_record struct record record = { "response", flow->id, .aimed_at = flow->to };
	bool known = cursor_until(&judged, ' ', &method) && cursor_split(&judged, '\n', &path);
	/* git asks without credentials first. A 401 that it then overcomes is not worth a line. */
	bool is_git = known && cursor_ends_with(path, "/info/refs");

	if (is_git && status == 200)
		tally_overcome(&flow->proxy->tally, attempt_target(flow->to).text);
	if (status < STATUS_REFUSAL_MIN)
		return;
	tally_response(&flow->proxy->tally, attempt_target(flow->to).text, status, is_git);
	record_number(&record, "status", status);
	record_destination(&record, flow->to);
	if (known) {
		record_bytes(&record, "method", method);
		request_record_path(&record, path);
	}
	coalescer_add_denial(flow->proxy->coalescer, &record, REASON_NONE);
}
