#include "gateway/worker/log/denial_coalescer.h"

#include <search.h>
#include <sys/queue.h>

#include "base/memory.h"
#include "gateway/worker/log/allowance.h"

struct fold {
	TAILQ_ENTRY(fold) link;
	const char *event;
	struct cursor members; /* points just behind this structure */
	enum reason reason;
	struct destination to;
	uint64_t repeats;
	struct timespec first, last;
};

struct folder {
	struct log *log;
	struct event *tick;
	void *index;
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

void fold_add_gap(struct log *log, uint64_t count, const char *cause, enum reason reason,
		  const char *address)
{
	auto_record struct record where = { 0 };

	record_text(&where, "address", address);
	add_gap(log, count, cause, reason, &where);
}

static void add_flood(void *log, uint64_t count, enum reason reason, const struct record *where)
{
	add_gap(log, count, "flood", reason, where);
}

/* Takes a line of the allowances, or else counts the attempts for a gap. */
static bool may_describe(struct folder *folder, const struct fold *fold, uint64_t attempts)
{
	if (!log_is_full(folder->log))
		return allowance_take(folder->allowances, fold->reason, fold->event, &fold->to,
				      attempts);
	folder->past_limit[fold->reason] += attempts;
	return false;
}

static void write_repeats(struct folder *folder, struct fold *fold)
{
	auto_record struct record record = { fold->event };

	if (may_describe(folder, fold, fold->repeats)) {
		buffer_add_cursor(&record.members, fold->members);
		record_number(&record, "count", fold->repeats);
		log_stamp(folder->log, &record, "last_time", &fold->last);
		log_add_at(folder->log, &record, &fold->first);
	}
	fold->repeats = 0;
}

void fold_finish(struct folder *folder)
{
	struct fold *fold;

	TAILQ_FOREACH(fold, &folder->folds, link)
		if (fold->repeats)
			write_repeats(folder, fold);
	allowance_report(folder->allowances, add_flood, folder->log);
	for (enum reason reason = 0; reason < REASON_COUNT; reason++) {
		if (folder->past_limit[reason])
			fold_add_gap(folder->log, folder->past_limit[reason], "flood", reason,
				     NULL);
		folder->past_limit[reason] = 0;
	}
}

void fold_flush(struct folder *folder)
{
	if (!log_is_full(folder->log))
		fold_finish(folder);
}

static void forget_quiet_folds(struct folder *folder)
{
	for (struct fold *fold = TAILQ_FIRST(&folder->folds), *next; fold; fold = next) {
		next = TAILQ_NEXT(fold, link);
		if (fold->repeats)
			continue;
		tdelete(fold, &folder->index, compare);
		TAILQ_REMOVE(&folder->folds, fold, link);
		folder->count--;
		free(fold);
	}
}

static void on_tick(evutil_socket_t fd, short what, void *context)
{
	struct folder *folder = context;
	bool busy = allowance_refill(folder->allowances);

	forget_quiet_folds(folder);
	fold_flush(folder);
	if (busy || folder->count)
		evtimer_add(folder->tick, &one_second);
}

struct folder *fold_new(struct event_base *base, struct log *log)
{
	struct folder *folder = mem_alloc(sizeof(*folder));

	folder->log = log;
	folder->tick = mem_check(evtimer_new(base, on_tick, folder));
	folder->allowances = allowance_new();
	TAILQ_INIT(&folder->folds);
	return folder;
}

static void remember(struct folder *folder, const struct fold *key)
{
	struct fold *fold = mem_alloc(sizeof(*fold) + key->members.size);

	*fold = *key;
	fold->members.data = memcpy(fold + 1, key->members.data, key->members.size);
	mem_check(tsearch(fold, &folder->index, compare));
	TAILQ_INSERT_TAIL(&folder->folds, fold, link);
	folder->count++;
}

void fold_denial(struct folder *folder, const struct record *record, enum reason reason)
{
	const struct fold key = { .event = record->event,
				  .members = buffer_view(&record->members),
				  .reason = reason,
				  .to = record->aimed_at ? *record->aimed_at : nowhere };
	struct fold **known = tfind(&key, &folder->index, compare);

	if (known) {
		clock_gettime(CLOCK_REALTIME, &(*known)->last);
		if (!(*known)->repeats++)
			(*known)->first = (*known)->last;
	} else if (may_describe(folder, &key, 1)) {
		log_add(folder->log, record);
		log_flush(folder->log);
		if (folder->count < FOLD_ENTRIES_MAX && key.members.size <= FOLD_KEY_MAX)
			remember(folder, &key);
	}
	if (!evtimer_pending(folder->tick, NULL))
		evtimer_add(folder->tick, &one_second);
}
