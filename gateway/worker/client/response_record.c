#include "gateway/worker/client/response_record.h"

#include "gateway/http/http2.h"
#include "gateway/shared/log/request_record.h"
#include "gateway/worker/client/request.h"

#define STATUS_REFUSAL_MIN 400

/* By gRPC's code, the status of HTTP that means the same, as google/rpc/code.proto pairs them. */
static const uint16_t grpc_statuses[] = { 200, 499, 500, 400, 504, 404, 409, 403, 429,
					  400, 409, 400, 501, 500, 503, 500, 401 };

static void add(struct conn *conn, unsigned int status, uint8_t grpc_status)
{
	const struct flow *flow = &conn->flow;
	struct judged_request request;
	struct cursor overrides;
	auto_record struct record record = { "response", flow->id, .aimed_at = flow->to };
	bool known = request_recall(conn, &request, &overrides);
	/* git asks without credentials first. A 401 that it then overcomes is not worth a line. */
	bool is_git = known && cursor_ends_with(request.path, "/info/refs");

	if (is_git && status == 200)
		tally_overcome(&flow->proxy->tally, attempt_target(flow->to).text);
	if (status < STATUS_REFUSAL_MIN)
		return;
	tally_response(&flow->proxy->tally, attempt_target(flow->to).text, status, is_git);
	record_number(&record, "status", status);
	if (grpc_status)
		record_number(&record, "grpc_status", grpc_status);
	record_destination(&record, flow->to);
	if (known) {
		record_bytes(&record, "method", request.method);
		request_record_path(&record, request.path);
	}
	coalescer_add_denial(flow->proxy->coalescer, &record, REASON_NONE);
}

void response_record_add_grpc(struct conn *conn, uint8_t grpc_status)
{
	add(conn, grpc_status < ARRAY_SIZE(grpc_statuses) ? grpc_statuses[grpc_status] : 500,
	    grpc_status);
}

/* A call that fails before its first message has its trailers in the head. */
void response_record_add(struct conn *conn, const struct http_response *response)
{
	const struct http_head *head = &response->head;
	uint8_t grpc_status = 0;

	for (size_t i = 0; response->status == 200 && i < head->field_count; i++)
		if (cursor_is_nocase(head->fields[i].name, "grpc-status"))
			grpc_status = http2_read_grpc_status(head->fields[i].value);
	if (grpc_status)
		response_record_add_grpc(conn, grpc_status);
	else
		add(conn, response->status, 0);
}
