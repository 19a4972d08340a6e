#include "gateway/tools/log/report/sample.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "gateway/tools/log/findings/describe.h"

/* So many denials or uploads are worth one ordinary record. */
#define ORDINARY_WEIGHT 16
#define UPLOAD_SIZE 100000
#define CELL_MAX 600

struct sample_row {
	uint64_t rank, arrival;
	char *json;
};

/* A task's records of one event and reason. */
struct sort {
	const char *key;
	uint64_t count;
};

static int compare_arrivals(const void *left, const void *right)
{
	const struct sample_row *a = left, *b = right;

	return (a->arrival > b->arrival) - (a->arrival < b->arrival);
}

static int compare_ranks(const void *left, const void *right)
{
	const struct sample_row *a = left, *b = right;

	return a->rank == b->rank ? compare_arrivals(a, b) : a->rank > b->rank ? 1 : -1;
}

static void trim(struct sample *sample)
{
	if (sample->count <= SAMPLE_ROWS)
		return;
	qsort(sample->rows, sample->count, sizeof(*sample->rows), compare_ranks);
	while (sample->count > SAMPLE_ROWS)
		free(sample->rows[--sample->count].json);
	sample->cutoff = sample->rows[SAMPLE_ROWS - 1].rank;
}

static uint64_t rank(struct sample *sample, const struct parsed_record *record)
{
	bool notable = record->text[FIELD_REASON] || record->event == RECORD_GAP ||
		       record->number[FIELD_SENT] >= UPLOAD_SIZE;
	auto_free char *key =
		mem_printf("%s %d %d %s", record->text[FIELD_TASK_ID], record->event, notable,
			   record->text[FIELD_REASON] ? record->text[FIELD_REASON] : "");
	struct sort *sort = map_get(&sample->sorts, key, sizeof(*sort));

	return ++sort->count * (notable ? 1 : ORDINARY_WEIGHT);
}

static void add_cell(struct buffer *row, const char *text)
{
	size_t size = strnlen(text, CELL_MAX);

	buffer_add_text(row, row->size ? "," : "[");
	if (text[size]) {
		auto_free char *start = mem_printf("%.*s...", CELL_MAX, text);

		text_add_json(row, cursor_of_text(start));
	} else {
		text_add_json(row, cursor_of(text, size));
	}
}

static char *format_row(const struct parsed_record *record)
{
	auto_buffer struct buffer row = { 0 }, destination = { 0 }, detail = { 0 };

	describe_destination(&destination, record);
	describe_detail(&detail, record);
	add_cell(&row, timestamp_format_short(record->time, 3).text);
	add_cell(&row, record->text[FIELD_TASK]);
	add_cell(&row, record->text[FIELD_TASK_ID]);
	add_cell(&row, record->text[FIELD_EVENT]);
	add_cell(&row, describe_verdict(record));
	add_cell(&row, buffer_text(&destination));
	add_cell(&row, buffer_text(&detail));
	return mem_printf("%s]", buffer_text(&row));
}

void sample_add(struct sample *sample, const struct parsed_record *record)
{
	struct sample_row row = { rank(sample, record), sample->seen++ };

	if (sample->cutoff && row.rank >= sample->cutoff)
		return;
	if (!sample->rows)
		sample->rows = mem_resize(NULL, 2 * SAMPLE_ROWS, sizeof(row));
	row.json = format_row(record);
	sample->rows[sample->count++] = row;
	if (sample->count == 2 * SAMPLE_ROWS)
		trim(sample);
}

json_t *sample_json(struct sample *sample)
{
	json_t *rows = mem_check(json_array());

	trim(sample);
	if (sample->count)
		qsort(sample->rows, sample->count, sizeof(*sample->rows), compare_arrivals);
	for (size_t i = 0; i < sample->count; i++)
		json_array_append_new(rows, json_loads(sample->rows[i].json, 0, NULL));
	return rows;
}

void sample_free(struct sample *sample)
{
	while (sample->count)
		free(sample->rows[--sample->count].json);
	free(sample->rows);
	map_free(&sample->sorts);
}
