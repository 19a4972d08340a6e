/*
 * Joins a task's pieces by `seq`. Where two of them tell of one line, by holding it or by the
 * `prev` of the next, they must agree. Together they must hold every record from `start` to `end`.
 *
 * A piece that does so alone is a whole copy. It is judged by itself, so that the blame for a
 * difference falls on the other piece.
 */
#include "gateway/tools/log/read/verify_task.h"

#include <inttypes.h>
#include <sys/param.h>

void verify_fail(struct verify_piece *piece, enum verify_status status, uint64_t line, char *detail)
{
	if (piece->status != VERIFY_INTACT &&
	    (status != VERIFY_EDITED || line >= piece->bad_line)) {
		free(detail);
		return;
	}
	free(piece->detail);
	piece->status = status;
	piece->bad_line = line;
	piece->detail = detail;
	if (line && piece->signed_line >= line)
		piece->signed_line = 0;
}

/* The first piece that holds the record, or NULL. */
static struct verify_piece *find_holder(const struct verify_task *task, uint64_t seq)
{
	for (size_t i = 0; i < task->piece_count; i++)
		if (digests_line(&task->pieces[i]->digests, seq))
			return task->pieces[i];
	return NULL;
}

/* The line that has changed is to blame, if it is here at all, and otherwise the one that follows.
 */
static void blame_difference(const struct verify_task *task, struct verify_piece *piece,
			     uint64_t seq)
{
	struct verify_piece *holder =
		digests_line(&piece->digests, seq) ? piece : find_holder(task, seq);

	if (!holder || holder->whole) {
		holder = piece;
		seq++;
	}
	verify_fail(
		holder, VERIFY_EDITED, digests_line(&holder->digests, seq),
		mem_strdup("this line does not fit what another piece of the task's log holds"));
}

/* Returns how many records it added. */
static uint64_t join(const struct verify_task *task, struct verify_piece *piece,
		     struct digests *all)
{
	bool blamed = piece->whole || piece->status != VERIFY_INTACT;
	uint64_t added = 0;

	for (size_t i = 0; i < piece->digests.blocks.count; i++) {
		const struct digest_block *block = piece->digests.blocks.items[i];

		for (size_t j = 0; j < DIGESTS_PER_BLOCK; j++) {
			struct digest own = block->items[j],
				      *known = digests_at(all, block->first + j);

			if (!blamed && own.print && known->print && own.print != known->print) {
				blame_difference(task, piece, block->first + j);
				blamed = true;
			}
			added += own.line && !known->line;
			known->print = known->print ? known->print : own.print;
			known->line = MAX(known->line, own.line);
		}
	}
	return added;
}

static void check_holes(const struct verify_task *task, struct digests *all)
{
	struct verify_piece *after;
	uint64_t missing = 0, next;

	while (digests_at(all, missing)->line)
		missing++;
	next = digests_next(all, missing);
	after = find_holder(task, next);
	if (!after)
		return;
	verify_fail(
		after, VERIFY_EDITED, digests_line(&after->digests, next),
		missing ? mem_printf(
				  "record %" PRIu64 " stands where %" PRIu64
				  " belongs: records were removed, or a piece of the log was not read",
				  next, missing)
			: mem_strdup(
				  "the task's start record is missing; if the log was rotated, name "
				  "all its pieces or their folder"));
}

static void judge_open_end(struct verify_piece *piece, bool running)
{
	auto_free char *covered =
		piece->signed_line ? mem_printf("; signed up to line %" PRIu64, piece->signed_line)
				   : mem_strdup("");

	if (running)
		verify_fail(piece, VERIFY_RUNNING, 0,
			    mem_printf("the task still runs; the chain holds so far%s", covered));
	else
		verify_fail(
			piece, VERIFY_CUT, piece->last_line + 1,
			mem_printf(
				"no end record: the tail was cut off, or the task was killed; the "
				"chain holds up to line %" PRIu64 "%s",
				piece->last_line, covered));
}

static void check_end(const struct verify_task *task, const struct digests *all)
{
	struct verify_piece *last = task->pieces[0], *after;
	uint64_t length = UINT64_MAX, next;

	for (size_t i = 0; i < task->piece_count; i++) {
		struct verify_piece *piece = task->pieces[i];

		if (piece->length)
			length = MIN(length, piece->length);
		if (piece->written_to != last->written_to ? piece->written_to
							  : piece->highest > last->highest)
			last = piece;
	}
	if (length == UINT64_MAX)
		judge_open_end(last, last->written_to);
	next = digests_next(all, length);
	after = find_holder(task, next);
	if (after)
		verify_fail(after, VERIFY_EDITED, digests_line(&after->digests, next),
			    mem_strdup("a record follows the task's end"));
	/* A copy that was taken in mid-write ends in half a line, which the next piece has whole.
	 */
	for (size_t i = 0; i < task->piece_count; i++) {
		struct verify_piece *piece = task->pieces[i];

		if (piece->junk_line && !piece->torn && (piece != last || length != UINT64_MAX))
			verify_fail(piece, VERIFY_EDITED, piece->junk_line,
				    mem_strdup("this line is no record"));
	}
}

static int rank(const struct verify_piece *piece)
{
	return 2 * (piece->status != VERIFY_INTACT) + !piece->whole;
}

/* Those that are most to be believed come first, and then the earliest. */
static int compare_pieces(const void *left, const void *right)
{
	const struct verify_piece *a = *(void *const *)left, *b = *(void *const *)right;

	if (rank(a) != rank(b))
		return rank(a) - rank(b);
	return a->highest != b->highest ? (a->highest < b->highest ? -1 : 1)
					: strcmp(a->path, b->path);
}

static void choose_listed(struct verify_task *task, uint64_t records)
{
	bool any = false;

	for (size_t i = 0; i < task->piece_count; i++) {
		struct verify_piece *piece = task->pieces[i];

		piece->listed = piece->whole || piece->status != VERIFY_INTACT;
		any |= piece->listed;
		task->status = MAX(task->status, piece->status);
		if (!piece->whole)
			piece->records = records;
	}
	task->pieces[task->piece_count - 1]->listed |= !any;
}

void verify_judge_task(struct verify_task *task)
{
	auto_with(digests_free) struct digests all = { 0 };
	uint64_t records = 0;
	bool all_whole = true;

	for (size_t i = 0; i < task->piece_count; i++) {
		struct verify_piece *piece = task->pieces[i];

		piece->whole =
			piece->length == piece->highest + 1 && piece->length == piece->records;
		all_whole &= piece->whole;
	}
	if (!all_whole) {
		qsort(task->pieces, task->piece_count, sizeof(struct verify_piece *),
		      compare_pieces);
		for (size_t i = 0; i < task->piece_count; i++)
			records += join(task, task->pieces[i], &all);
		check_holes(task, &all);
		check_end(task, &all);
	}
	choose_listed(task, records);
}
