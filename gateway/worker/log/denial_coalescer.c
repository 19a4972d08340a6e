#include "gateway/worker/log/denial_coalescer.h"

#include <sys/queue.h>

#include "base/memory.h"
#include "base/set.h"
#include "gateway/shared/log/process_record.h"
#include "gateway/worker/log/allowance.h"

struct fold {
	TAILQ_ENTRY(fold) link;
	const char *event;
	struct cursor members; /* points just behind this structure */
	enum reason reason;
	struct destination to;
	struct process process; /* with the pid of the first repeat */
	uint64_t repeats;
	struct timespec first, last;
};

struct denial_coalescer {
	struct log *log;
	struct event *tick;
	struct set index;
	TAILQ_HEAD(, fold) folds;
	size_t count;
	struct allowances *allowances;
	uint64_t past_limit[REASON_COUNT];
};

static const struct destination nowhere;
static const struct timeval one_second = { 1, 0 };

static int compare(const void *left, const void *right)
{
	const struct fold *a = left, *b = right;
	int order;

	if (a->members.size != b->members.size)
		return a->members.size < b->members.size ? -1 : 1;
	order = memcmp(a->members.data, b->members.data, a->members.size);
	order = order ? order : strcmp(a->process.exe, b->process.exe);
	return order ? order : strcmp(a->event, b->event);
}

static void add_gap(struct log *log, uint64_t count, const char *cause, enum reason reason,
		    const struct record *where)
{
	auto_record struct record record = { "gap", .settles = true };

	record_number(&record, "count", count);
	record_text(&record, "cause", cause);
	record_text(&record, "reason", reason_name(reason));
	record_members(&record, where);
	record_text(&record, "limit", log_is_full(log) ? "log" : NULL);
	log_add(log, &record);
}

void coalescer_add_gap(struct log *log, uint64_t count, const char *cause, enum reason reason,
		       const char *address)
{
	auto_record struct record where = { 0 };

	record_text(&where, "address", address);
	add_gap(log, count, cause, reason, &where);
}

static void add_flood(void *log, uint64_t count, enum reason reason, const struct record *where)
{
	auto_record struct record responses = { "response" };

	if (reason) {
		add_gap(log, count, "flood", reason, where);
		return;
	}
	record_number(&responses, "count", count);
	record_text(&responses, "cause", "flood");
	record_members(&responses, where);
	log_add(log, &responses);
}

/* Takes a line of the allowances, or else counts the attempts for a gap. */
static bool may_describe(struct denial_coalescer *coalescer, const struct fold *fold,
			 uint64_t attempts)
{
	if (!log_is_full(coalescer->log))
		return allowance_take(coalescer->allowances, fold->reason, fold->event, &fold->to,
				      attempts);
	coalescer->past_limit[fold->reason] += attempts;
	return false;
}

static void write_repeats(struct denial_coalescer *coalescer, struct fold *fold)
{
	auto_record struct record record = { fold->event };

	if (may_describe(coalescer, fold, fold->repeats)) {
		buffer_add_cursor(&record.members, fold->members);
		process_record(&record, &fold->process);
		record_number(&record, "count", fold->repeats);
		log_stamp(coalescer->log, &record, "last_time", &fold->last);
		log_add_at(coalescer->log, &record, &fold->first);
	}
	fold->repeats = 0;
}

void coalescer_finish(struct denial_coalescer *coalescer)
{
	struct fold *fold;

	TAILQ_FOREACH(fold, &coalescer->folds, link)
		if (fold->repeats)
			write_repeats(coalescer, fold);
	allowance_report(coalescer->allowances, add_flood, coalescer->log);
	for (enum reason reason = REASON_NONE + 1; reason < REASON_COUNT; reason++) {
		if (coalescer->past_limit[reason])
			coalescer_add_gap(coalescer->log, coalescer->past_limit[reason], "flood",
					  reason, NULL);
		coalescer->past_limit[reason] = 0;
	}
}

void coalescer_flush(struct denial_coalescer *coalescer)
{
	if (!log_is_full(coalescer->log))
		coalescer_finish(coalescer);
}

static void forget_quiet_folds(struct denial_coalescer *coalescer)
{
	for (struct fold *fold = TAILQ_FIRST(&coalescer->folds), *next; fold; fold = next) {
		next = TAILQ_NEXT(fold, link);
		if (fold->repeats)
			continue;
		set_remove(&coalescer->index, fold, compare);
		TAILQ_REMOVE(&coalescer->folds, fold, link);
		coalescer->count--;
		free(fold);
	}
}

static void on_tick(evutil_socket_t fd, short what, void *context)
{
	struct denial_coalescer *coalescer = context;
	bool busy = allowance_refill(coalescer->allowances);

	forget_quiet_folds(coalescer);
	coalescer_flush(coalescer);
	if (busy || coalescer->count)
		evtimer_add(coalescer->tick, &one_second);
}

struct denial_coalescer *coalescer_new(struct event_base *base, struct log *log)
{
	struct denial_coalescer *coalescer = mem_alloc(sizeof(*coalescer));

	coalescer->log = log;
	coalescer->tick = mem_check(evtimer_new(base, on_tick, coalescer));
	coalescer->allowances = allowance_new();
	TAILQ_INIT(&coalescer->folds);
	return coalescer;
}

static void remember(struct denial_coalescer *coalescer, const struct fold *key)
{
	struct fold *fold = mem_alloc(sizeof(*fold) + key->members.size);

	*fold = *key;
	fold->members.data = memcpy(fold + 1, key->members.data, key->members.size);
	set_add(&coalescer->index, fold, compare);
	TAILQ_INSERT_TAIL(&coalescer->folds, fold, link);
	coalescer->count++;
}

void coalescer_add_denial(struct denial_coalescer *coalescer, const struct record *record,
			  enum reason reason)
{
	const struct fold key = { .event = record->event,
				  .members = buffer_view(&record->members),
				  .reason = reason,
				  .to = record->aimed_at ? *record->aimed_at : nowhere,
				  .process = record->process ? *record->process
							     : (struct process){ 0 } };
	struct fold *known = set_find(&coalescer->index, &key, compare);

	if (known) {
		clock_gettime(CLOCK_REALTIME, &known->last);
		if (!known->repeats++) {
			known->first = known->last;
			known->process.pid = key.process.pid;
		}
	} else if (may_describe(coalescer, &key, 1)) {
		auto_record struct record whole = { record->event, record->flow };

		record_members(&whole, record);
		process_record(&whole, record->process);
		log_add(coalescer->log, &whole);
		log_flush(coalescer->log);
		if (coalescer->count < COALESCER_ENTRIES_MAX &&
		    key.members.size <= COALESCER_KEY_MAX)
			remember(coalescer, &key);
	}
	if (!evtimer_pending(coalescer->tick, NULL))
		evtimer_add(coalescer->tick, &one_second);
}
