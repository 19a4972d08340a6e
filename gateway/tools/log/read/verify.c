/*
 * Lines are linked by `seq` and not by where they stand, so they may come in any order, and twice.
 * Each file's links are checked here, and those between files in verify_task.c. What is hashed is a
 * record from its { to its }, so a BOM or CRLF changes nothing.
 *
 * Junk is judged by what follows it. If the task before it goes on, the junk stands inside its
 * chain: an edit. If that task has no `end` and does not go on, it is a torn line: a cut. Anywhere
 * else it is damage to the file, and may be all that is left of a task.
 */
#include "gateway/tools/log/read/verify.h"

#include <inttypes.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <sys/param.h>

#include "base/text.h"
#include "gateway/shared/log/log_pieces.h"
#include "gateway/tools/log/read/verify_task.h"

#define SIGNATURE_OPENING ",\"signature\":\""
#define SIGNATURE_CLOSING "\"}"
#define SIGNATURE_DIGITS (2 * SIGNATURE_SIZE)
#define FILES_LISTED_MAX 100

const char *const verify_status_names[VERIFY_STATUS_COUNT] = {
	[VERIFY_INTACT] = "intact",
	[VERIFY_RUNNING] = "running",
	[VERIFY_CUT] = "cut",
	[VERIFY_EDITED] = "edited",
	[VERIFY_BAD_SIGNATURE] = "bad_signature",
	[VERIFY_UNSIGNED] = "unsigned",
	[VERIFY_DAMAGED] = "damaged",
};

int verify_add_key(struct verifier *verifier, const char *path, struct error *err)
{
	EVP_PKEY *key = signature_load_public(path, err);

	if (!key)
		return -1;
	verifier->keys = mem_grow(verifier->keys, verifier->key_count, sizeof(EVP_PKEY *));
	verifier->keys[verifier->key_count++] = key;
	return 0;
}

/* With no entry, the piece that stands for the file itself. */
static struct verify_piece *get_piece(struct verifier *verifier, struct verify_file *file,
				      const struct parsed_record *record)
{
	const char *task_id = record ? record->text[FIELD_TASK_ID] : "";
	auto_free char *key =
		mem_printf("%d %zu %s%s", !record, strlen(task_id), task_id, file->key);
	struct verify_piece *piece = map_get(&verifier->pieces, key, sizeof(*piece));
	struct verify_task *task;

	if (piece->path)
		return piece;
	piece->path = file->key;
	file->piece_count++;
	if (!record)
		return piece;
	task = piece->task = map_get(&verifier->tasks, task_id, sizeof(*task));
	task->pieces = mem_grow(task->pieces, task->piece_count, sizeof(struct verify_piece *));
	task->pieces[task->piece_count++] = piece;
	if (!task->name)
		task->name = mem_strdup(record->text[FIELD_TASK]);
	piece->first_line = record->line_number;
	return piece;
}

static bool is_hex_of(const char *text, const uint8_t *bytes, size_t size)
{
	auto_buffer struct buffer hex = { 0 };

	text_add_hex(&hex, cursor_of(bytes, size));
	return text && strcmp(buffer_text(&hex), text) == 0;
}

static bool parse_hex(const char *text, uint8_t *bytes, size_t size)
{
	size_t parsed;

	return text && OPENSSL_hexstr2buf_ex(bytes, size, &parsed, text, '\0') && parsed == size &&
	       is_hex_of(text, bytes, size);
}

static void fail_link(struct verify_piece *piece, uint64_t line, uint64_t next_line)
{
	verify_fail(piece, VERIFY_EDITED, line,
		    mem_printf("this line no longer has the hash that line %" PRIu64
			       " gives for it",
			       next_line));
}

/* If the line before has not come yet, leaves what it must hash to. */
static void check_prev(struct verify_piece *piece, const struct parsed_record *record)
{
	struct digest *before = digests_at(&piece->digests, record->number[FIELD_SEQ] - 1);
	const char *text = record->text[FIELD_PREV];
	uint8_t prev[SIGNATURE_DIGEST_SIZE];
	uint64_t print = UINT64_MAX - 1; /* no line's, as it is even */

	if (is_hex_of(text, piece->last_digest, sizeof(prev)))
		print = digests_print(piece->last_digest);
	else if (parse_hex(text, prev, sizeof(prev)))
		print = digests_print(prev);
	if (!before->line)
		before->print = print;
	else if (before->print != print)
		fail_link(piece, before->line, record->line_number);
}

/* False for a `seq` that the file has had before. */
static bool check_links(struct verify_piece *piece, const struct parsed_record *record,
			uint64_t print)
{
	uint64_t line = record->line_number, seq = record->number[FIELD_SEQ];
	struct digest known = *digests_at(&piece->digests, seq);

	if (piece->junk_line)
		verify_fail(piece, VERIFY_EDITED, piece->junk_line,
			    mem_strdup("this line is no record"));
	if (known.line && known.print != print)
		verify_fail(piece, VERIFY_EDITED, line,
			    mem_printf("record %" PRIu64 " stands on line %" PRIu32
				       " too, with other content",
				       seq, known.line));
	if (known.line)
		return false;
	if (known.print && known.print != print)
		fail_link(piece, line, digests_line(&piece->digests, seq + 1));
	if (!seq != (record->event == RECORD_START))
		verify_fail(piece, VERIFY_EDITED, line,
			    mem_strdup(seq ? "a start record stands inside the task"
					   : "the task's start record is missing"));
	if (seq)
		check_prev(piece, record);
	*digests_at(&piece->digests, seq) =
		(struct digest){ print, (uint32_t)MIN(line, UINT32_MAX) };
	return true;
}

/* Only the one spelling that the writer uses passes, as no later hash covers an `end`. */
static bool has_good_signature(const struct verifier *verifier, const struct parsed_record *record)
{
	size_t tail_size = strlen(SIGNATURE_OPENING SIGNATURE_CLOSING) + SIGNATURE_DIGITS;
	uint8_t signature[SIGNATURE_SIZE], digest[SIGNATURE_DIGEST_SIZE];
	const char *digits = record->text[FIELD_SIGNATURE];
	struct cursor tail = record->line, covered;

	if (!parse_hex(digits, signature, sizeof(signature)) ||
	    !cursor_take(&tail, tail.size - tail_size, &covered) ||
	    !cursor_accept(&tail, SIGNATURE_OPENING) || !cursor_accept(&tail, digits))
		return false;
	signature_digest(covered, digest);
	for (size_t i = 0; i < verifier->key_count; i++)
		if (signature_check(verifier->keys[i], record->text[FIELD_TASK_ID], digest,
				    signature))
			return true;
	return false;
}

static void check_signature(const struct verifier *verifier, struct verify_piece *piece,
			    const struct parsed_record *record)
{
	uint64_t line = record->line_number;
	uint64_t from = piece->signed_line ? piece->signed_line + 1 : piece->first_line;

	if (record->event == RECORD_START && !record->text[FIELD_SIGNED])
		verify_fail(
			piece, VERIFY_UNSIGNED, line,
			mem_strdup(
				"the task ran without --sign-key, or its signatures were stripped"));
	if (piece->status != VERIFY_INTACT ||
	    (record->event != RECORD_CHECKPOINT && record->event != RECORD_END))
		return;
	if (!record->text[FIELD_SIGNATURE])
		verify_fail(piece, VERIFY_UNSIGNED, from,
			    mem_printf("line %" PRIu64 " has no signature", line));
	else if (!has_good_signature(verifier, record))
		verify_fail(piece, VERIFY_BAD_SIGNATURE, from,
			    mem_printf("the signature on line %" PRIu64
				       " does not hold: the log was rewritten "
				       "between this line and that%s",
				       line,
				       piece->signed_line ? "" : ", or another key signed it"));
	else
		piece->signed_line = line;
}

/* A task that runs may be in the middle of writing a last line. */
static void judge_junk(struct verifier *verifier, struct verify_file *file, bool last)
{
	struct verify_piece *before = file->current;
	uint64_t line = file->junk_line;

	file->junk_line = 0;
	if (!line)
		return;
	if (before && !before->length) {
		before->junk_line = line;
		before->torn = file->torn;
	} else if (!last || !file->live) {
		verify_fail(get_piece(verifier, file, NULL), VERIFY_DAMAGED, line,
			    mem_strdup("this line is no record, and belongs to no task"));
	}
}

void verify_entry(void *context, const struct parsed_record *record)
{
	struct verifier *verifier = context;
	struct verify_file *file = map_get(&verifier->files, record->path, sizeof(*file));
	struct verify_piece *piece = file->current;
	uint64_t seq = record->number[FIELD_SEQ];
	uint8_t digest[SIGNATURE_DIGEST_SIZE];

	if (!piece || !parsed_record_is(record, FIELD_TASK_ID, piece->task->key))
		piece = get_piece(verifier, file, record);
	judge_junk(verifier, file, false);
	file->current = piece;
	file->live = record->live;
	piece->last_line = record->line_number;
	signature_digest(record->line, digest);
	if (!check_links(piece, record, digests_print(digest)))
		return;
	if (verifier->key_count)
		check_signature(verifier, piece, record);
	memcpy(piece->last_digest, digest, sizeof(digest));
	piece->records++;
	piece->highest = MAX(piece->highest, seq);
	piece->task->claims_signed |= record->text[FIELD_SIGNED] != NULL;
	if (record->event == RECORD_END && (!piece->length || seq < piece->length))
		piece->length = seq + 1;
}

void verify_damage(void *context, const char *path, uint64_t line, enum source_item item)
{
	struct verifier *verifier = context;
	struct verify_file *file = map_get(&verifier->files, path, sizeof(*file));

	if (item == SOURCE_BROKEN || item == SOURCE_FAILED)
		verify_fail(get_piece(verifier, file, NULL), VERIFY_DAMAGED, line,
			    mem_strdup(item == SOURCE_BROKEN ? "the gzip data is cut or corrupt"
							     : "the file cannot be read"));
	else if (!file->junk_line)
		file->junk_line = line;
	file->torn = item == SOURCE_TORN && file->junk_line == line;
}

void verify_file_end(void *context, const char *path)
{
	struct verifier *verifier = context;
	struct verify_file *file = map_get(&verifier->files, path, sizeof(*file));

	if (!file->live && (!file->current || !file->current->length || file->junk_line))
		file->live = source_is_live(path);
	judge_junk(verifier, file, true);
	if (file->current)
		file->current->written_to = file->live;
}

/* Rotation leaves an empty file beside the pieces of a log whose tasks have ended. */
static void judge_empty_files(struct verifier *verifier)
{
	auto_with(map_free) struct map stems = { 0 };

	for (int empty = 0; empty <= 1; empty++) {
		for (size_t i = 0; i < verifier->files.count; i++) {
			struct verify_file *file = verifier->files.items[i];
			auto_free char *stem = pieces_stem(basename(file->key));

			if (!empty && file->current)
				map_add(&stems, stem);
			if (empty && !file->piece_count && !file->live && !map_find(&stems, stem))
				verify_fail(get_piece(verifier, file, NULL), VERIFY_CUT, 1,
					    mem_strdup("the file is empty"));
		}
	}
}

void verify_finish(struct verifier *verifier)
{
	judge_empty_files(verifier);
	for (size_t i = 0; i < verifier->tasks.count; i++) {
		struct verify_task *task = verifier->tasks.items[i];

		verify_judge_task(task);
		verifier->counts[task->status]++;
		verifier->unchecked += task->claims_signed && !verifier->key_count;
	}
	for (size_t i = 0; i < verifier->pieces.count; i++) {
		struct verify_piece *piece = verifier->pieces.items[i];

		piece->listed |= !piece->task;
		verifier->counts[piece->status] += !piece->task;
	}
}

uint64_t verify_count_failures(const struct verifier *verifier)
{
	uint64_t count = 0;

	for (size_t status = VERIFY_RUNNING + 1; status < VERIFY_STATUS_COUNT; status++)
		count += verifier->counts[status];
	return count;
}

char *verify_conclusion(const struct verifier *verifier)
{
	auto_buffer struct buffer out = { 0 };

	buffer_printf(&out, "%zu task%s", verifier->tasks.count, log_plural(verifier->tasks.count));
	for (size_t i = 0, shown = 0; i < VERIFY_STATUS_COUNT; i++)
		if (verifier->counts[i])
			buffer_printf(&out, "%s%" PRIu64 " %s", shown++ ? ", " : ": ",
				      verifier->counts[i], verify_status_names[i]);
	if (verifier->key_count)
		buffer_add_text(&out, ". Hash chains and signatures were checked.");
	else if (verifier->unchecked)
		buffer_add_text(
			&out,
			". Only hash chains were checked; give --key to check the signatures too.");
	else
		buffer_add_text(
			&out,
			". Nothing is signed, so whoever can write the files could have rewritten them whole.");
	return mem_strdup(buffer_text(&out));
}

/* Of a task that no one file holds whole. */
static json_t *optional_files(const struct verify_piece *piece)
{
	json_t *files;

	if (!piece->task || piece->whole || piece->task->piece_count == 1)
		return NULL;
	files = mem_check(json_array());
	for (size_t i = 0; i < MIN(piece->task->piece_count, FILES_LISTED_MAX); i++)
		json_array_append_new(files, json_of_text(piece->task->pieces[i]->path));
	return files;
}

json_t *verify_piece_json(const struct verify_piece *piece)
{
	const struct verify_task *task = piece->task;

	return mem_check(json_pack(
		"{so* so* so ss so* ss* sI so* so*}", "task",
		json_optional_text(task ? task->name : NULL), "task_id",
		json_optional_text(task ? task->key : NULL), "file", json_of_text(piece->path),
		"status", verify_status_names[piece->status], "line",
		json_optional_number(piece->bad_line), "detail", piece->detail, "records",
		(json_int_t)piece->records, "signed_through_line",
		json_optional_number(piece->signed_line), "files", optional_files(piece)));
}

void verify_free(struct verifier *verifier)
{
	for (size_t i = 0; i < verifier->pieces.count; i++) {
		struct verify_piece *piece = verifier->pieces.items[i];

		free(piece->detail);
		digests_free(&piece->digests);
	}
	for (size_t i = 0; i < verifier->tasks.count; i++) {
		struct verify_task *task = verifier->tasks.items[i];

		free(task->name);
		free(task->pieces);
	}

	for (size_t i = 0; i < verifier->key_count; i++)
		EVP_PKEY_free(verifier->keys[i]);
	map_free(&verifier->tasks);
	map_free(&verifier->pieces);
	map_free(&verifier->files);
	free(verifier->keys);
}
