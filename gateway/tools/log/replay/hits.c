#include "gateway/tools/log/replay/hits.h"

struct task_hits {
	uint8_t *counted;
};

/* Whether each request of this connection has a record. */
static bool shows_requests(const struct history_task *task, const struct parsed_record *record,
			   const struct destination *to)
{
	struct verdict verdict;

	if (!record->allowed || !task->logged.judge.policy)
		return false;
	verdict = judge_destination(&task->logged.judge, to, NULL);
	return verdict.inspect || verdict.check == CHECK_HTTP;
}

static void add_request(struct policy_usage *usage, const struct parsed_record *record,
			struct usage_attempt *attempt)
{
	struct cursor secrets = parsed_record_list(record, FIELD_SECRETS), secret;
	auto_overrides struct overrides overrides = { 0 };
	auto_with(strings_free) struct strings refs = { 0 };
	struct decision_request request = { &attempt->to, .refs = &refs };

	if (!history_request(record, &request.sent))
		return;
	if (record->allowed && request.sent.upgrade == UPGRADE_OTHER)
		request.sent.upgrade = UPGRADE_NONE;
	history_overrides(record, &overrides);
	history_refs(record, &refs);
	request.overrides = overrides;
	/* A verdict names one rule, though each reading and each ref may have needed another. */
	attempt->opaque = overrides.methods.count || overrides.paths.count || refs.count > 1 ||
			  history_path_is_inexact(record);
	usage_add_request(usage, attempt, &request);
	while (parsed_record_list_next(&secrets, &secret))
		usage_add_secret(usage, attempt, secret);
}

static void on_entry(void *context, struct history_task *task, const struct parsed_record *record)
{
	struct hits *hits = context;
	struct usage_attempt attempt;
	struct cursor addresses;
	struct ip address;

	if (!task->state) {
		task->state = mem_alloc(sizeof(struct task_hits));
		hits->tasks++;
	}
	hits->undescribed += record->event == RECORD_GAP ? record->number[FIELD_COUNT] : 0;
	if (!record->allowed && !record->denied)
		return;
	attempt = (struct usage_attempt){ .time = record->time,
					  .last_time = record->last_time,
					  .count = record->number[FIELD_COUNT],
					  .task = &((struct task_hits *)task->state)->counted };
	if (!history_destination(record, &attempt.to) ||
	    (record->event == RECORD_DNS ? !attempt.to.name.size : !attempt.to.port))
		return;
	/* The proxy refuses a plain request, and the fence an address, without a `connect`. */
	if (record->event == RECORD_DNS || record->event == RECORD_CONNECT ||
	    (record->event == RECORD_HTTP && !record->text[FIELD_FLOW]) ||
	    (record->event == RECORD_PACKET && parsed_record_is(record, FIELD_PROTOCOL, "tcp"))) {
		attempt.opaque = attempt.to.port && record->event != RECORD_HTTP &&
				 !shows_requests(task, record, &attempt.to);
		usage_add_destination(&hits->usage, &attempt);
		addresses = parsed_record_list(record, FIELD_ADDRESSES);
		while (record->denied && attempt.to.name.size &&
		       history_next_address(&addresses, &address) &&
		       usage_add_address(&hits->usage, &attempt, &address))
			continue;
	}
	if (record->event == RECORD_HTTP)
		add_request(&hits->usage, record, &attempt);
}

static void on_task_end(void *context, struct history_task *task)
{
	auto_free struct task_hits *state = task->state;

	if (state)
		free(state->counted);
}

int hits_read(struct hits *hits, const struct strings *paths, struct error *err)
{
	struct history history = { on_entry, on_task_end, hits, hits->filter };
	int result = history_read(&history, paths, err);

	hits->tally = history.tally;
	return result < 0 ? -1 : usage_find_unused(&hits->usage, err);
}
