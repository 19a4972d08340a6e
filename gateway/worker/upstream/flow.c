/* A flow's life and its end. flow_opening.c has its verdict. */
#include "gateway/worker/upstream/flow.h"

#include "base/units.h"
#include "gateway/worker/io/uplink.h"
#include "gateway/worker/upstream/dial.h"
#include "gateway/worker/upstream/flow_hint.h"
#include "gateway/worker/upstream/upstream_proxy.h"
#include "gateway/worker/upstream/warm.h"

static const struct destination nowhere;

void flow_init(struct flow *flow, struct proxy *proxy, const struct peer *client,
	       event_callback_fn wake, void *owner)
{
	*flow = (struct flow){ .proxy = proxy,
			       .client = client,
			       .wake = wake,
			       .owner = owner,
			       .to = &nowhere,
			       .server.fd = -1 };
}

const struct process *flow_process(const struct flow *flow)
{
	if (flow->asker)
		return flow->asker;
	return owner_of_client(&flow->proxy->owners, OWNER_CONNECTION, flow->to, flow->client->fd);
}

void flow_aim(struct flow *flow, const struct destination *to)
{
	flow_close(flow, NULL, NULL);
	flow->to = targets_hold(&flow->proxy->targets, to);
}

void flow_move(struct flow *to, struct flow *from)
{
	struct flow moved = *from;

	flow_close(to, NULL, NULL);
	moved.client = to->client;
	moved.wake = to->wake;
	moved.owner = to->owner;
	*to = moved;
	peer_move(&to->server, &from->server, to->wake, to->owner);
	flow_init(from, from->proxy, from->client, from->wake, from->owner);
}

bool flow_share(struct flow *flow, struct flow *carrier)
{
	flow->carrier = carrier;
	flow->state = FLOW_OPEN;
	flow->id = carrier->id;
	flow->check = carrier->check;
	flow->inspect = carrier->inspect;
	flow->once = carrier->once;
	return flow_judge_again(flow);
}

void flow_count(struct flow *flow, uint64_t sent, uint64_t received)
{
	flow->sent += sent;
	flow->received += received;
	rate_charge(&flow->proxy->receiving, received);
	if (flow->carrier) {
		flow->carrier->sent += sent;
		flow->carrier->received += received;
	}
	flow->proxy->tally.received += received;
	budget_charge(flow->proxy, &flow->budgets, sent);
}

void flow_describe(const struct flow *flow, struct record *record)
{
	record_text(record, "via", flow->inbound ? "inbound" : NULL);
	if (flow->to->name.size)
		record_text(record, "host", flow->to->name.text);
	record_ip(record, "address", flow->to->name.size ? &flow->reached : &flow->to->address);
	record_number(record, "port", flow->to->port);
	record_number(record, "sent", flow->sent);
	record_number(record, "received", flow->received);
}

static void log_close(struct flow *flow, const char *error, const char *detail)
{
	auto_record struct record record = { "close", flow->id, .settles = true };

	flow_describe(flow, &record);
	record_ip(&record, "source_address", &flow->source);
	if (flow->source.family)
		record_number(&record, "source_port", flow->source_port);
	if (flow->has_sni)
		record_text(&record, "sni", (flow->sni ? flow->sni : &flow->to->name)->text);
	record_flag(&record, "ech", flow->ech);
	record_number(&record, "duration_ms", units_now_ms() - flow->opened_ms);
	record_text(&record, "error", error);
	if (error && strcmp(error, "limit") == 0)
		record_text(&record, "reason", reason_name(REASON_LIMIT));
	record_text(&record, "limit", flow->denial.limit);
	record_text(&record, "detail", detail);
	log_add(flow->proxy->log, &record);
	hint_close(flow, error, detail);
	flow->proxy->flow_count--;
}

void flow_retire(struct flow *flow)
{
	log_close(flow, NULL, NULL);
	flow->logged = flow->was_warm = flow->had_request = false;
	flow->id = flow->sent = flow->received = 0;
}

void flow_count_tls(struct flow *flow, bool counts)
{
	flow->proxy->inspected_count += (size_t)counts - flow->counts_tls;
	flow->counts_tls = counts;
}

/* A denial has a record of its own. Of the other errors the first that has a cause is kept. */
static void tell_carrier(const struct flow *flow, const char *error, const char *detail)
{
	struct flow *carrier = flow->carrier;

	if (strcmp(error, "denied") == 0 || carrier->denial.detail || carrier->denial.limit ||
	    (carrier->error && !detail && strcmp(error, "reset") == 0))
		return;
	carrier->error = error;
	carrier->denial = (struct denial){ .detail = detail, .limit = flow->denial.limit };
}

void flow_close(struct flow *flow, const char *error, const char *detail)
{
	flow_conclude(flow);
	flow_count_tls(flow, false);
	warm_forget(flow);
	dial_cancel(flow->dial);
	uplink_hang_up(flow->inward_call);
	upstream_proxy_cancel(flow->upstream_proxy);
	peer_close(&flow->server, error && !flow->server.shut);
	if (flow->carrier && error)
		tell_carrier(flow, error, detail);
	if (flow->logged && flow->state == FLOW_OPEN && flow->error &&
	    (!error || flow->denial.detail))
		log_close(flow, flow->error, flow->denial.detail);
	else if (flow->logged)
		log_close(flow, error, detail);
	budget_release(&flow->budgets);
	free(flow->vetted);
	free(flow->sni);
	free(flow->asker);
	if (flow->to != &nowhere)
		targets_release(&flow->proxy->targets, flow->to);
	flow_init(flow, flow->proxy, flow->client, flow->wake, flow->owner);
}
