#include "gateway/worker/lifecycle_records.h"

#include <sys/param.h>

#include "gateway/version.h"
#include "gateway/worker/verdict/refused_packets.h"

static const char *const causes[] = {
	[TASK_EXIT] = "exit",
	[TASK_TIMEOUT] = "timeout",
	[TASK_LIFETIME] = "lifetime",
	[TASK_STOPPED] = "stopped",
	[TASK_CONTAINER_GONE] = "container_gone",
	[TASK_LOG_FULL] = "log_full",
	[TASK_FAILURE] = "failure",
};

/* Adds each statement to the array that is open, and as a line to `lines`. */
static void add_statements(struct record *record, const struct policy *policy, struct buffer *lines)
{
	for (size_t i = 0; i < policy_statement_count(policy); i++) {
		size_t known = lines->size;

		policy_statement(policy, i, lines);
		record_item_text(record, cursor_of_text(buffer_text(lines) + known));
		buffer_add_text(lines, "\n");
	}
	record_end_array(record);
}

static void describe_policy(struct record *record, const struct policy *policy,
			    const json_t *labels)
{
	auto_buffer struct buffer lines = { 0 };
	uint8_t digest[SIGNATURE_DIGEST_SIZE];

	record_json(record, "labels", json_object_size(labels) ? labels : NULL);
	record_begin_array(record, "policy");
	add_statements(record, policy, &lines);
	signature_digest(buffer_view(&lines), digest);
	record_hex(record, "policy_sha256", cursor_of(digest, sizeof(digest)));
}

static void describe_ceilings(struct record *record, const struct judge *judge)
{
	auto_buffer struct buffer lines = { 0 };

	record_begin_array(record, "ceilings");
	for (size_t i = 0; i < judge->ceiling_count; i++) {
		record_item_array(record);
		add_statements(record, judge->ceilings[i], &lines);
	}
	record_end_array(record);
}

void lifecycle_record_start(struct proxy *proxy, const struct worker_plan *plan, const char *node)
{
	auto_record struct record record = { "start" };

	record_number(&record, "format", LOG_FORMAT);
	record_text(&record, "version", OUTGATE_VERSION);
	record_text(&record, "node", node);
	record_json(&record, "command", json_object_get(plan->about, "command"));
	record_json(&record, "container", json_object_get(plan->about, "container"));
	describe_policy(&record, proxy->judge.policy, json_object_get(plan->about, "labels"));
	if (proxy->judge.ceiling_count)
		describe_ceilings(&record, &proxy->judge);
	record_flag(&record, "audit", proxy->judge.audit);
	record_flag(&record, "ask", proxy->judge.ask);
	record_flag(&record, "narrow_wins", true);
	record_flag(&record, "signed", plan->settings.is_signed);
	record_text(&record, "address_pool", ip_format_range(&plan->settings.pool).text);
	log_add(proxy->log, &record);
}

bool lifecycle_record_policy(struct proxy *proxy, const struct judge *next, const json_t *labels)
{
	auto_record struct record record = { "policy" };

	log_set_limit(proxy->log, MAX(proxy->limits[LIMIT_LOG],
				      judge_or_default(LIMIT_LOG, judge_limit(next, LIMIT_LOG))));
	/* Denials under the old policy belong before this record. */
	coalescer_flush(proxy->coalescer);
	describe_policy(&record, next->policy, labels);
	if (next->ceiling_count != proxy->judge.ceiling_count ||
	    memcmp(next->ceilings, proxy->judge.ceilings, sizeof(next->ceilings)) != 0)
		describe_ceilings(&record, next);
	return log_add(proxy->log, &record);
}

bool lifecycle_record_exec(struct proxy *proxy, struct cursor message)
{
	auto_json json_t *facts =
		mem_check(json_loadb((const char *)message.data, message.size, 0, NULL));
	bool ended = json_object_get(facts, "exit");
	auto_record struct record record = { ended ? "exec_end" : "exec", .settles = ended };

	record_json(&record, "exec_id", json_object_get(facts, "exec_id"));
	record_json(&record, "command", json_object_get(facts, "command"));
	record_flag(&record, "terminal", json_is_true(json_object_get(facts, "terminal")));
	record_json(&record, "exit", json_object_get(facts, "exit"));
	return log_add(proxy->log, &record);
}

/* Changes with every record, every byte that is relayed, and every new file of the log. */
static uint64_t activity(const struct proxy *proxy)
{
	return log_record_count(proxy->log) - 1 + log_rotation_count(proxy->log) +
	       proxy->tally.sent + proxy->tally.received;
}

bool lifecycle_record_checkpoint(struct proxy *proxy, const uint64_t counters[FENCE_REFUSAL_COUNT],
				 uint64_t *last)
{
	auto_record struct record record = { "checkpoint" };

	refused_packets_reconcile(proxy->refused, counters);
	coalescer_flush(proxy->coalescer);
	log_flush(proxy->log);
	if (activity(proxy) == *last)
		return false;
	tally_describe_totals(&proxy->tally, &record);
	proxy_describe_flows(proxy, &record, "open", SIZE_MAX);
	if (!log_add_signed(proxy->log, &record, NULL))
		return false;
	log_flush(proxy->log);
	*last = activity(proxy);
	return true;
}

void lifecycle_record_end(struct proxy *proxy, const struct message_end *end, struct buffer *copy)
{
	auto_record struct record record = { "end", .settles = true };
	enum task_cause cause = end->cause;

	proxy_finish(proxy);
	refused_packets_reconcile(proxy->refused, end->counters);
	coalescer_finish(proxy->coalescer);
	/* The sandbox may have gone because the full log cut it off, and been heard of first. */
	if (task_has_left(cause) && log_is_full(proxy->log))
		cause = TASK_LOG_FULL;
	tally_describe_totals(&proxy->tally, &record);
	if (end->exit_status >= 0)
		record_number(&record, "exit", (uint64_t)end->exit_status);
	record_text(&record, "cause", causes[cause]);
	log_add_signed(proxy->log, &record, copy);
	log_flush(proxy->log);
}
