#include "gateway/tools/log/report/row_index.h"

#include <sys/param.h>

#include "base/text.h"
#include "gateway/tools/log/findings/baseline.h"
#include "gateway/tools/log/findings/describe.h"
#include "gateway/tools/log/report/shape.h"

#define ROWS_MAX 4000000
#define DETAIL_BYTES_MAX 4000000
#define DETAIL_MAX 600

/* The most common first, so that most masks take one byte. page/data.js has the same order. */
enum column {
	COLUMN_SHAPE,
	COLUMN_DETAIL,
	COLUMN_LATER, /* than the row before, in milliseconds */
	COLUMN_SENT,
	COLUMN_RECEIVED,
	COLUMN_DURATION,
	COLUMN_PID,
	COLUMN_EARLIER,
	COLUMN_SPAN, /* from its time to that of its last repeat */
	COLUMN_REPEATS, /* attempts beyond the first */
	COLUMN_LABELS, /* their number plus one, where they change */
	COLUMN_FOLDED, /* records beyond the first */
	COLUMN_COUNT,
};

struct row {
	uint64_t column[COLUMN_COUNT];
	int64_t time;
};

/* Zeroed is empty. */
struct rows {
	struct buffer bytes;
	size_t count;
	int64_t time; /* of the last */
};

struct index_task {
	const char *key; /* its task_id */
	size_t number;
	struct rows rows;
	struct flows flows; /* for shape.c */
	bool relabelled;
};

struct entry {
	const char *key;
	uint32_t number;
	bool kept; /* of a detail */
	struct row *fold; /* of a shape, while a task is folded */
};

static uint32_t intern(struct map *map, const char *text)
{
	size_t before = map->count;
	struct entry *entry = map_get(map, text, sizeof(*entry));

	if (map->count > before)
		entry->number = (uint32_t)before;
	return entry->number;
}

static void add_number(struct buffer *out, uint64_t number)
{
	uint8_t *start = buffer_reserve(out, 10), *to = start;

	for (; number > 0x7f; number >>= 7)
		*to++ = (uint8_t)(number | 0x80);
	*to++ = (uint8_t)number;
	out->size += (size_t)(to - start);
}

static uint64_t take_number(struct cursor *from)
{
	uint64_t number = 0;
	uint8_t byte = 0x80;

	for (unsigned int shift = 0; byte & 0x80 && cursor_u8(from, &byte); shift += 7)
		number |= (uint64_t)(byte & 0x7f) << shift;
	return number;
}

static void add_row(struct rows *rows, struct row row)
{
	uint64_t mask = 0;

	row.column[COLUMN_LATER] = (uint64_t)MAX(row.time - rows->time, 0);
	row.column[COLUMN_EARLIER] = (uint64_t)MAX(rows->time - row.time, 0);
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		mask |= (uint64_t)(row.column[i] != 0) << i;
	add_number(&rows->bytes, mask);
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		if (row.column[i])
			add_number(&rows->bytes, row.column[i]);
	rows->time = row.time;
	rows->count++;
}

/* `row` holds the one before, or zeroes. */
static bool next_row(struct cursor *from, struct row *row)
{
	uint64_t mask;

	if (!from->size)
		return false;
	mask = take_number(from);
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		row->column[i] = mask >> i & 1 ? take_number(from) : 0;
	row->time += (int64_t)row->column[COLUMN_LATER] - (int64_t)row->column[COLUMN_EARLIER];
	return true;
}

static struct index_task *get_task(struct row_index *index, const char *task_id)
{
	size_t before = index->tasks.count;

	if (!index->current || strcmp(index->current->key, task_id) != 0)
		index->current = map_get(&index->tasks, task_id, sizeof(*index->current));
	if (index->tasks.count > before)
		index->current->number = before;
	return index->current;
}

size_t row_index_task_number(struct row_index *index, const char *task_id)
{
	return get_task(index, task_id)->number;
}

/* Without what the page has from elsewhere, so that many records share one. */
static uint32_t intern_detail(struct row_index *index, const struct parsed_record *record)
{
	static const enum parsed_record_field elsewhere[] = {
		FIELD_REASON, FIELD_STATUS, FIELD_SENT, FIELD_RECEIVED, FIELD_DURATION_MS,
		FIELD_COUNT,  FIELD_EXE,    FIELD_PID,	FIELD_LABELS,	FIELD_TOTALS,
	};
	auto_buffer struct buffer detail = { 0 };
	struct parsed_record rest = *record;

	for (size_t i = 0; i < ARRAY_SIZE(elsewhere); i++)
		rest.text[elsewhere[i]] = NULL;
	describe_detail(&detail, &rest);
	if (detail.size > DETAIL_MAX) {
		detail.size = DETAIL_MAX;
		buffer_add_text(&detail, "...");
	}
	return intern(&index->details, buffer_text(&detail));
}

static uint32_t intern_labels(struct row_index *index, const json_t *labels)
{
	auto_buffer struct buffer text = { 0 };

	json_add_printable(&text, labels ? labels : json_null());
	return intern(&index->labels, buffer_text(&text));
}

void row_index_add(struct row_index *index, const struct filter *filter,
		   const struct parsed_record *record, bool matched,
		   const struct parsed_record *counted)
{
	struct row row = { .time = record->time / 1000 };
	auto_buffer struct buffer shape = { 0 };
	struct index_task *task;

	if (!filter->task->named)
		return;
	task = get_task(index, record->text[FIELD_TASK_ID]);
	task->relabelled |= record->text[FIELD_LABELS] != NULL;
	if (matched || counted) {
		shape_add(&shape, &task->flows, record, matched && record->path);
		row.column[COLUMN_SHAPE] = intern(&index->shapes, buffer_text(&shape));
		row.column[COLUMN_DETAIL] = intern_detail(index, record);
		row.column[COLUMN_DURATION] = record->number[FIELD_DURATION_MS];
		row.column[COLUMN_PID] = record->number[FIELD_PID];
		row.column[COLUMN_SPAN] = (uint64_t)MAX(record->last_time / 1000 - row.time, 0);
		row.column[COLUMN_REPEATS] = MAX(record->number[FIELD_COUNT], 1) - 1;
		if (counted && record->event == RECORD_CLOSE) {
			row.column[COLUMN_SENT] = counted->number[FIELD_SENT];
			row.column[COLUMN_RECEIVED] = counted->number[FIELD_RECEIVED];
		}
		if (task->relabelled)
			row.column[COLUMN_LABELS] = intern_labels(index, filter->task->labels) + 1;
		task->relabelled = false;
		add_row(&task->rows, row);
	}
	shape_follow(&task->flows, record);
}

/* Keeps the details of the tasks with findings, and then others while there is room. */
static void choose_details(struct row_index *index, const struct summary *summary)
{
	size_t bytes = 0;

	for (size_t i = 0; i < summary->task_count; i++) {
		const struct summary_task *task = summary->tasks.items[i];
		struct cursor from = buffer_view(&get_task(index, task->key)->rows.bytes);

		for (struct row row = { 0 }; next_row(&from, &row);) {
			struct entry *detail = index->details.items[row.column[COLUMN_DETAIL]];

			if (detail->kept || (!task->profile->findings && bytes > DETAIL_BYTES_MAX))
				continue;
			detail->kept = true;
			bytes += task->profile->findings ? 0 : strlen(detail->key);
		}
	}
}

/* How many rows a task may have before the rest are folded. */
static size_t find_quota(const struct row_index *index)
{
	for (size_t quota = ROWS_MAX;; quota = quota * 3 / 4) {
		size_t total = 0;

		for (size_t i = 0; i < index->tasks.count; i++)
			total += MIN(((struct index_task *)index->tasks.items[i])->rows.count,
				     quota);
		if (total <= ROWS_MAX)
			return quota;
	}
}

static void fold_into(struct row *fold, const struct row *row)
{
	int64_t last = MAX(fold->time + (int64_t)fold->column[COLUMN_SPAN],
			   row->time + (int64_t)row->column[COLUMN_SPAN]);

	fold->time = MIN(fold->time, row->time);
	fold->column[COLUMN_SPAN] = (uint64_t)(last - fold->time);
	fold->column[COLUMN_FOLDED]++;
	add_up(&fold->column[COLUMN_REPEATS], row->column[COLUMN_REPEATS] + 1);
	add_up(&fold->column[COLUMN_SENT], row->column[COLUMN_SENT]);
	add_up(&fold->column[COLUMN_RECEIVED], row->column[COLUMN_RECEIVED]);
}

/* No fold reaches across a change of labels. */
static void fold_rows(struct row_index *index, struct rows *rows, size_t quota)
{
	auto_free struct row *kept = mem_resize(NULL, rows->count, sizeof(*kept));
	struct cursor from = buffer_view(&rows->bytes);
	size_t count = 0, since = 0;

	for (struct row row = { 0 }; next_row(&from, &row);) {
		struct entry *shape = index->shapes.items[row.column[COLUMN_SHAPE]];

		since = row.column[COLUMN_LABELS] ? count : since;
		if (count >= quota && shape->fold && shape->fold >= kept + MAX(since, quota))
			fold_into(shape->fold, &row);
		else
			*(shape->fold = &kept[count++]) = row;
	}
	buffer_free(&rows->bytes);
	*rows = (struct rows){ 0 };
	for (size_t i = 0; i < count; i++) {
		((struct entry *)index->shapes.items[kept[i].column[COLUMN_SHAPE]])->fold = NULL;
		add_row(rows, kept[i]);
	}
}

/* [name, task_id, state, rows, [its peers, and the other groups that it is in...]] */
static void add_task(struct row_index *index, struct fleet *fleet, const struct summary_task *task,
		     size_t rows, struct buffer *out)
{
	const char *texts[] = { task->name, task->key, summary_task_state(task) };
	const struct group *peers = fleet_has_baseline(fleet)
					    ? baseline_usual_peers(fleet, task->profile)
					    : &fleet->all;

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		buffer_add_text(out, i ? "," : "[");
		text_add_json(out, cursor_of_text(texts[i]));
	}
	buffer_printf(out, ",%zu,[%u", rows,
		      intern(&index->groups, peers->grouping ? peers->key : ""));
	for (size_t i = 0; i < task->profile->group_count; i++) {
		const struct group *group = task->profile->groups[i];

		if (group != peers && group->size > 1 && group->grouping->likeness > 0)
			buffer_printf(out, ",%u", intern(&index->groups, group->key));
	}
	buffer_add_text(out, "]]");
}

static void add_json(struct buffer *out, const struct entry *entry)
{
	buffer_add_text(out, entry->key);
}

static void add_string(struct buffer *out, const struct entry *entry)
{
	text_add_json(out, cursor_of_text(entry->key));
}

static void add_detail(struct buffer *out, const struct entry *entry)
{
	if (entry->kept || !*entry->key)
		add_string(out, entry);
	else
		buffer_add_text(out, "null");
}

static void add_table(struct buffer *out, const char *name, const struct map *map,
		      void (*add)(struct buffer *out, const struct entry *entry))
{
	buffer_printf(out, ",\"%s\":[", name);
	for (size_t i = 0; i < map->count; i++) {
		buffer_add_text(out, i ? "," : "");
		add(out, map->items[i]);
	}
	buffer_add_text(out, "]");
}

void row_index_write(struct row_index *index, struct summary *summary, struct buffer *tables,
		     struct buffer *rows)
{
	size_t quota = find_quota(index);

	choose_details(index, summary);
	buffer_add_text(tables, "{\"tasks\":[");
	for (size_t i = 0; i < index->tasks.count; i++) {
		struct index_task *own = index->tasks.items[i];
		const struct summary_task *task = map_find(&summary->tasks, own->key);

		if (own->rows.count > quota && !task->profile->findings)
			fold_rows(index, &own->rows, quota);
		buffer_add_text(tables, i ? "," : "");
		add_task(index, &summary->fleet, task, own->rows.count, tables);
		buffer_move(rows, &own->rows.bytes);
	}
	buffer_add_text(tables, "]");
	add_table(tables, "shapes", &index->shapes, add_json);
	add_table(tables, "labels", &index->labels, add_json);
	add_table(tables, "groups", &index->groups, add_string);
	add_table(tables, "details", &index->details, add_detail);
	buffer_add_text(tables, "}");
}

void row_index_free(struct row_index *index)
{
	struct map *maps[] = { &index->tasks, &index->shapes, &index->details, &index->labels,
			       &index->groups };

	for (size_t i = 0; i < index->tasks.count; i++) {
		struct index_task *task = index->tasks.items[i];

		buffer_free(&task->rows.bytes);
		flows_free(&task->flows);
	}
	for (size_t i = 0; i < ARRAY_SIZE(maps); i++)
		map_free(maps[i]);
}
