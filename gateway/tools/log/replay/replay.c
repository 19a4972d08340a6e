/*
 * Most records are judged alone (rejudge.c). A `connect` that the new terms would check more
 * closely waits as an open flow: the `http` records and the `close` that follow may show what it
 * carried, and if they do not, its verdict is unknown.
 */
#include "gateway/tools/log/replay/replay.h"

#include "gateway/tools/log/replay/spending.h"
#include "policy/expiry.h"

struct flow {
	const char *key;
	struct destination *to; /* NULL once it has closed */
	struct doubt doubt;
	uint64_t sent; /* as of the last checkpoint */
};

struct task_state {
	struct replay *replay;
	struct terms proposed; /* borrows from the given and the logged terms */
	bool same; /* as the logged terms */
	struct spending spending;
	struct map flows; /* those that were allowed, and still are */
};

static void add_change(struct replay *replay, struct replay_change change)
{
	auto_free char *key = NULL;
	struct replay_change *kept;

	if (change.now.unknown)
		replay->unknown += change.count;
	else if (!change.was == !change.now.reason)
		return;
	else
		*(change.was ? &replay->opened : &replay->closed) += change.count;
	key = mem_printf("%c %s %02d %s %s %d %d %s",
			 change.now.unknown ? 'c'
			 : change.was	    ? 'b'
					    : 'a',
			 destination_format(&change.to).text, change.event,
			 change.path ? change.path : "", change.method ? change.method : "",
			 change.was, change.now.reason,
			 change.now.unknown ? change.now.unknown
			 : change.now.limit ? change.now.limit
					    : "");
	if (replay->changes.count == REPLAY_CHANGES_MAX && !map_find(&replay->changes, key)) {
		replay->omitted += change.count;
		return;
	}
	kept = map_get(&replay->changes, key, sizeof(*kept));
	if (kept->count) {
		kept->count += change.count;
		return;
	}
	change.key = kept->key;
	change.method = change.method ? mem_strdup(change.method) : NULL;
	change.path = change.path ? mem_strdup(change.path) : NULL;
	*kept = change;
}

static void report(struct task_state *state, const struct retrial *retrial, struct outcome now)
{
	const struct parsed_record *entry = retrial->entry;
	bool is_request =
		entry->event == RECORD_HTTP && entry->text[FIELD_METHOD] && entry->text[FIELD_PATH];

	/* What the log lacks cannot matter to the very terms that gave its verdict. */
	if ((now.unknown && state->same) || !entry->number[FIELD_COUNT])
		return;
	add_change(state->replay,
		   (struct replay_change){
			   .event = entry->event,
			   .to = retrial->to,
			   .method = is_request ? (char *)entry->text[FIELD_METHOD] : NULL,
			   .path = is_request ? (char *)entry->text[FIELD_PATH] : NULL,
			   .was = history_reason(entry),
			   .now = now,
			   .count = entry->number[FIELD_COUNT],
		   });
}

static struct outcome outcome_of_doubt(struct doubt doubt)
{
	return (struct outcome){ .unknown = doubt.requests   ? "its requests were not seen"
					    : doubt.protocol ? "its protocol was not seen"
							     : NULL };
}

static struct flow *find_flow(struct task_state *state, const struct parsed_record *entry)
{
	const char *number = entry->text[FIELD_FLOW];
	struct flow *flow = number ? map_find(&state->flows, number) : NULL;

	return flow && flow->to ? flow : NULL;
}

static void open_flow(struct task_state *state, const struct retrial *retrial)
{
	struct flow *flow;

	if (!retrial->entry->text[FIELD_FLOW] || find_flow(state, retrial->entry))
		return;
	flow = map_get(&state->flows, retrial->entry->text[FIELD_FLOW], sizeof(*flow));
	flow->to = mem_alloc(sizeof(*flow->to));
	*flow->to = retrial->to;
	if (retrial->entry->event != RECORD_INBOUND)
		flow->doubt = rejudge_doubt(retrial);
	state->spending.open_flows++;
}

static void end_flow(struct task_state *state, struct flow *flow)
{
	auto_free struct destination *to = take_pointer(&flow->to);
	struct replay_change change = { .event = RECORD_CONNECT, .count = 1 };

	if (!to)
		return;
	change.to = *to;
	change.now = outcome_of_doubt(flow->doubt);
	add_change(state->replay, change);
	state->spending.open_flows--;
}

static void on_close(struct task_state *state, struct retrial *retrial)
{
	const struct parsed_record *entry = retrial->entry;
	struct flow *flow = find_flow(state, entry);
	struct outcome now;

	if (!flow)
		return;
	retrial->to = *flow->to;
	now = spending_close(&state->spending, retrial);
	if (history_reason(entry) == REASON_LIMIT)
		now = now.reason ? now : rejudge_limit(retrial);
	if (!state->same && (!entry->text[FIELD_REASON] || history_reason(entry) == REASON_LIMIT))
		report(state, retrial, now);
	if (!entry->number[FIELD_SENT])
		flow->doubt = (struct doubt){ 0 };
	if (parsed_record_is(entry, FIELD_SNI, flow->to->name.text) &&
	    flow->doubt.check != CHECK_HTTP)
		flow->doubt.protocol = false;
	end_flow(state, flow);
}

static void on_checkpoint(struct task_state *state, const struct parsed_record *entry)
{
	auto_json json_t *flows = parsed_record_json(entry, FIELD_OPEN);
	const json_t *logged;
	size_t i;

	json_array_foreach(flows, i, logged) {
		auto_free char *number =
			mem_printf("%" JSON_INTEGER_FORMAT, json_get_integer(logged, "flow"));
		struct flow *flow = map_find(&state->flows, number);

		if (flow)
			flow->sent = (uint64_t)json_get_integer(logged, "sent");
	}
}

/* The task was killed, or still runs. What the flow sent counts all the same. */
static void end_unclosed_flow(struct task_state *state, struct flow *flow)
{
	if (flow->to && !state->same)
		add_change(state->replay,
			   (struct replay_change){
				   .event = RECORD_CHECKPOINT,
				   .to = *flow->to,
				   .now = spending_upload(&state->spending, &state->proposed.judge,
							  flow->to, flow->sent),
				   .count = 1,
			   });
	end_flow(state, flow);
}

static void on_attempt(struct task_state *state, const struct retrial *retrial)
{
	const struct parsed_record *entry = retrial->entry;
	struct flow *flow = entry->event == RECORD_HTTP ? find_flow(state, entry) : NULL;
	struct outcome now = rejudge(retrial), budget;

	if (flow) {
		flow->doubt.requests = false;
		flow->doubt.protocol &= flow->doubt.check == CHECK_TLS;
	}
	if (!now.reason && !now.unknown) {
		budget = spending_admit(&state->spending, retrial);
		now = state->same ? now : budget;
	}
	if (!now.reason && !now.unknown && entry->event == RECORD_CONNECT) {
		if (entry->allowed)
			open_flow(state, retrial);
		else
			now = outcome_of_doubt(rejudge_doubt(retrial));
	}
	if (!now.reason && !now.unknown && entry->event == RECORD_INBOUND && entry->allowed)
		open_flow(state, retrial);
	report(state, retrial, now);
}

static void propose(struct task_state *state, const struct history_task *task)
{
	const struct terms *given = &state->replay->given, *logged = &task->logged;
	const struct terms *with_policy = given->judge.policy ? given : logged;
	struct terms *proposed = &state->proposed;

	*proposed = given->judge.ceiling_count ? *given : *logged;
	proposed->judge.policy = with_policy->judge.policy;
	proposed->policy = with_policy->policy;
	proposed->lacks_services = with_policy->lacks_services;
	proposed->judge.audit = given->judge.audit || with_policy->judge.audit;
	proposed->judge.ask = given->judge.ask || with_policy->judge.ask;
	proposed->judge.as_approved = true;
	state->same = logged->judge.policy && terms_equal(proposed, logged);
	state->spending.started = task->started;
}

static struct task_state *state_of(struct replay *replay, struct history_task *task,
				   const struct parsed_record *entry)
{
	bool is_new = !task->state;
	struct task_state *state = is_new ? mem_alloc(sizeof(*state)) : task->state;

	task->state = state;
	state->replay = replay;
	if (is_new || entry->event == RECORD_POLICY)
		propose(state, task);
	return state;
}

static void on_entry(void *context, struct history_task *task, const struct parsed_record *entry)
{
	struct replay *replay = context;
	struct task_state *state = state_of(replay, task, entry);
	struct retrial retrial = { task->logged.judge.policy ? &task->logged : &state->proposed,
				   &state->proposed, entry };
	bool is_attempt = entry->allowed || entry->denied;

	expiry_set_judge(&replay->given.judge, entry->time);
	state->spending.logged_bytes += entry->line.size + 1;
	if (entry->event == RECORD_GAP) {
		replay->undescribed += entry->number[FIELD_COUNT];
	} else if (entry->event == RECORD_CLOSE) {
		on_close(state, &retrial);
	} else if (entry->event == RECORD_CHECKPOINT) {
		on_checkpoint(state, entry);
	} else if (is_attempt && entry->event != RECORD_UNKNOWN) {
		replay->attempts += entry->number[FIELD_COUNT];
		if (!history_destination(entry, &retrial.to))
			return;
		if (state->proposed.judge.policy)
			on_attempt(state, &retrial);
		else
			report(state, &retrial,
			       (struct outcome){ .unknown = "the task's start is not logged" });
	}
}

static void on_task_end(void *context, struct history_task *task)
{
	auto_free struct task_state *state = task->state;

	if (!state)
		return;
	for (size_t i = 0; i < state->flows.count; i++)
		end_unclosed_flow(state, state->flows.items[i]);
	map_free(&state->flows);
	spending_free(&state->spending);
}

int replay_run(struct replay *replay, const struct strings *paths, struct error *err)
{
	struct history history = { on_entry, on_task_end, replay, replay->filter };
	int result;

	terms_describe(&replay->given);
	result = history_read(&history, paths, err);
	replay->tally = history.tally;
	map_sort_by_key(&replay->changes);
	return result;
}

void replay_free(struct replay *replay)
{
	for (size_t i = 0; i < replay->changes.count; i++) {
		struct replay_change *change = replay->changes.items[i];

		free(change->method);
		free(change->path);
	}
	map_free(&replay->changes);
	terms_free(&replay->given);
}
