#include "gateway/tools/log/read/sequencer.h"

#include <sys/param.h>
#include <zlib.h>

#include "base/memory.h"
#include "gateway/tools/log/read/digests.h"

struct sequence {
	const char *key; /* its task_id */
	uint64_t next, delivered;
	uint64_t whole; /* all before it is a copy: once it has ended without a hole, its length */
	uint64_t heard; /* sequencer->tasks_met at its last record */
	struct digests digests;
	struct heap held; /* by `seq` */
};

/* In both heaps. It leaves its task's when it is handed over, and the other when it is first. */
struct held {
	struct sequence *task; /* NULL once it is handed over */
	uint64_t seq, arrival, line_number;
	int64_t time;
	const char *path;
	bool live;
	size_t size;
	char line[];
};

static bool is_earlier(const void *left, const void *right)
{
	const struct held *a = left, *b = right;

	return a->time != b->time ? a->time < b->time : a->arrival < b->arrival;
}

static bool is_lower(const void *left, const void *right)
{
	const struct held *a = left, *b = right;

	return a->seq != b->seq ? a->seq < b->seq : a->arrival < b->arrival;
}

/* A checksum tells a copy from damage. To catch a forger is the verifier's job. */
static bool is_repeat(struct sequencer *sequencer, struct sequence *task,
		      const struct parsed_record *record)
{
	uint64_t seq = record->number[FIELD_SEQ], print;
	struct digest *known;

	if (seq < task->whole)
		return true;
	print = (uint64_t)record->line.size << 32 |
		crc32_z(0, record->line.data, record->line.size);
	known = digests_at(&task->digests, seq);
	if (known->print)
		return known->print == print;
	known->print = print;
	sequencer->late += seq < task->next;
	return false;
}

static void deliver(struct sequencer *sequencer, struct sequence *task,
		    const struct parsed_record *record)
{
	task->next = MAX(task->next, record->number[FIELD_SEQ] + 1);
	task->delivered++;
	if (!task->held.count &&
	    ((record->event == RECORD_END && task->delivered == task->next) ||
	     (sequencer->forgets && task->next >= task->whole + SEQUENCER_RECORDS_KEPT))) {
		task->whole = task->next;
		digests_free(&task->digests);
		heap_free(&task->held);
	}
	sequencer->deliver(sequencer->context, record);
}

static void hold(struct sequencer *sequencer, struct sequence *task,
		 const struct parsed_record *record)
{
	struct held *held = mem_alloc(sizeof(*held) + record->line.size);

	*held = (struct held){ task,
			       record->number[FIELD_SEQ],
			       ++sequencer->arrivals,
			       record->line_number,
			       record->time,
			       record->path,
			       record->live,
			       record->line.size };
	memcpy(held->line, record->line.data, held->size);
	sequencer->held.precedes = is_earlier;
	task->held.precedes = is_lower;
	heap_push(&sequencer->held, held);
	heap_push(&task->held, held);
	sequencer->held_size += sizeof(*held) + held->size;
}

static void deliver_held(struct sequencer *sequencer, struct sequence *task)
{
	struct held *held = heap_pop(&task->held);
	struct cursor line = cursor_of(held->line, held->size);
	struct parsed_record *record = &sequencer->parsed;

	if (!parsed_record_parse(record, &line))
		abort();
	record->path = held->path;
	record->line_number = held->line_number;
	record->live = held->live;
	deliver(sequencer, take_pointer(&held->task), record);
}

void sequencer_release(struct sequencer *sequencer, uint64_t arrivals)
{
	while (sequencer->held.count) {
		struct held *first = sequencer->held.items[0];
		struct sequence *task = first->task;

		if (!task) {
			sequencer->held_size -= sizeof(*first) + first->size;
			free(heap_pop(&sequencer->held));
		} else if (((const struct held *)task->held.items[0])->seq <= task->next ||
			   first->arrival <= arrivals ||
			   sequencer->held_size > SEQUENCER_HELD_MAX) {
			deliver_held(sequencer, task);
		} else {
			return;
		}
	}
}

static bool release_if_old(void *value, void *context)
{
	const struct sequencer *sequencer = context;
	struct sequence *task = value;

	if (task->held.count || task->heard + SEQUENCER_TASKS_KEPT > sequencer->tasks_met)
		return false;
	digests_free(&task->digests);
	heap_free(&task->held);
	return true;
}

static struct sequence *meet(struct sequencer *sequencer, const char *id)
{
	struct sequence *task = map_get(&sequencer->tasks, id, sizeof(*task));
	bool is_new = !task->heard;

	task->heard = sequencer->tasks_met += is_new;
	if (sequencer->forgets && is_new && sequencer->tasks_met % SEQUENCER_TASKS_KEPT == 0)
		map_sweep(&sequencer->tasks, release_if_old, sequencer);
	return task;
}

void sequencer_add(struct sequencer *sequencer, const struct parsed_record *record)
{
	struct sequence *task = sequencer->recent;

	if (!task || !parsed_record_is(record, FIELD_TASK_ID, task->key))
		task = sequencer->recent = meet(sequencer, record->text[FIELD_TASK_ID]);
	if (is_repeat(sequencer, task, record)) {
		sequencer->repeats++;
	} else if (!sequencer->held.count && record->number[FIELD_SEQ] <= task->next) {
		deliver(sequencer, task, record);
	} else {
		hold(sequencer, task, record);
		sequencer_release(sequencer, 0);
	}
}

void sequencer_free(struct sequencer *sequencer)
{
	for (size_t i = 0; i < sequencer->held.count; i++)
		free(sequencer->held.items[i]);
	heap_free(&sequencer->held);
	for (size_t i = 0; i < sequencer->tasks.count; i++) {
		struct sequence *task = sequencer->tasks.items[i];

		digests_free(&task->digests);
		heap_free(&task->held);
	}
	map_free(&sequencer->tasks);
	parsed_record_free(&sequencer->parsed);
}
