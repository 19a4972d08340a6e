/*
 * A chain is intact until its first fault, and then keeps that fault: nothing after it can be
 * trusted. What is hashed is a record from its { to its }, so a BOM or CRLF changes nothing.
 *
 * Junk is judged by what follows it. If the task before it goes on, the junk stands inside its
 * chain: an edit. If that task has no `end` and does not go on, it is a torn line: a cut. Anywhere
 * else it is damage to the file, and may be all that is left of a task.
 */
#include "gateway/log/read/verify.h"

#include <inttypes.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>

#include "base/text.h"

#define SIGNATURE_OPENING ",\"signature\":\""
#define SIGNATURE_CLOSING "\"}"
#define SIGNATURE_DIGITS (2 * SIGNATURE_SIZE)

const char *const verify_status_names[VERIFY_STATUS_COUNT] = {
	[VERIFY_INTACT] = "intact",
	[VERIFY_RUNNING] = "running",
	[VERIFY_CUT] = "cut",
	[VERIFY_EDITED] = "edited",
	[VERIFY_BAD_SIGNATURE] = "bad_signature",
	[VERIFY_UNSIGNED] = "unsigned",
	[VERIFY_DAMAGED] = "damaged",
};

struct verify_file {
	const char *key; /* its path */
	struct verify_chain **chains;
	size_t chain_count;
	struct verify_chain *current; /* of its last record */
	uint64_t junk_line; /* the first since that record */
	bool live;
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

/* Takes `detail`. */
static void fail(struct verify_chain *chain, enum verify_status status, uint64_t line, char *detail)
{
	if (chain->status != VERIFY_INTACT) {
		free(detail);
		return;
	}
	chain->status = status;
	chain->bad_line = line;
	chain->detail = detail;
}

/* With no entry, the chain that stands for the file itself. */
static struct verify_chain *get_chain(struct verifier *verifier, struct verify_file *file,
				      const struct entry *entry)
{
	const char *task_id = entry ? entry->text[FIELD_TASK_ID] : "";
	auto_free char *key =
		mem_printf("%d %zu %s%s", !entry, strlen(task_id), task_id, file->key);
	struct verify_chain *chain = map_get(&verifier->chains, key, sizeof(*chain));

	if (chain->path)
		return chain;
	chain->path = file->key;
	file->chains = mem_grow(file->chains, file->chain_count, sizeof(struct verify_chain *));
	file->chains[file->chain_count++] = chain;
	if (entry) {
		chain->task = mem_strdup(entry->text[FIELD_TASK]);
		chain->task_id = mem_strdup(task_id);
		chain->first_line = entry->line_number;
		chain->claims_signed = entry->text[FIELD_SIGNED];
	}
	return chain;
}

static bool is_hex_of(const char *text, const uint8_t *bytes, size_t size)
{
	auto_buffer struct buffer hex = { 0 };

	text_add_hex(&hex, cursor_of(bytes, size));
	return text && strcmp(buffer_text(&hex), text) == 0;
}

static void check_link(struct verify_chain *chain, const struct entry *entry)
{
	uint64_t line = entry->line_number, seq = entry->number[FIELD_SEQ];

	if (chain->junk_line)
		fail(chain, VERIFY_EDITED, chain->junk_line, mem_strdup("this line is no record"));
	else if (chain->ended)
		fail(chain, VERIFY_EDITED, line, mem_strdup("a record follows the task's end"));
	else if (!chain->records && (entry->event != ENTRY_START || seq))
		fail(chain, VERIFY_EDITED, line, mem_strdup("the task's start record is missing"));
	else if (seq != chain->records)
		fail(chain, VERIFY_EDITED, line,
		     mem_printf("record %" PRIu64 " stands where %" PRIu64
				" belongs: records were removed, added or reordered",
				seq, chain->records));
	else if (seq && !is_hex_of(entry->text[FIELD_PREV], chain->digest, sizeof(chain->digest)))
		fail(chain, VERIFY_EDITED, chain->last_line,
		     mem_printf("this line no longer has the hash that line %" PRIu64
				" gives for it",
				line));
}

/* Only the one spelling that the writer uses passes, as no later hash covers an `end`. */
static bool has_good_signature(const struct verifier *verifier, const struct entry *entry)
{
	size_t tail_size = strlen(SIGNATURE_OPENING SIGNATURE_CLOSING) + SIGNATURE_DIGITS, size;
	uint8_t signature[SIGNATURE_SIZE], digest[SIGNATURE_DIGEST_SIZE];
	const char *digits = entry->text[FIELD_SIGNATURE];
	struct cursor tail = entry->line, covered;

	if (!OPENSSL_hexstr2buf_ex(signature, sizeof(signature), &size, digits, '\0') ||
	    size != sizeof(signature) || !is_hex_of(digits, signature, size) ||
	    !cursor_take(&tail, tail.size - tail_size, &covered) ||
	    !cursor_accept(&tail, SIGNATURE_OPENING) || !cursor_accept(&tail, digits))
		return false;
	signature_digest(covered, digest);
	for (size_t i = 0; i < verifier->key_count; i++)
		if (signature_check(verifier->keys[i], entry->text[FIELD_TASK_ID], digest,
				    signature))
			return true;
	return false;
}

static void check_signature(const struct verifier *verifier, struct verify_chain *chain,
			    const struct entry *entry)
{
	uint64_t line = entry->line_number;
	uint64_t from = chain->signed_line ? chain->signed_line + 1 : chain->first_line;

	if (entry->event == ENTRY_START && !chain->claims_signed)
		fail(chain, VERIFY_UNSIGNED, line,
		     mem_strdup(
			     "the task ran without --sign-key, or its signatures were stripped"));
	if (chain->status != VERIFY_INTACT ||
	    (entry->event != ENTRY_CHECKPOINT && entry->event != ENTRY_END))
		return;
	if (!entry->text[FIELD_SIGNATURE])
		fail(chain, VERIFY_UNSIGNED, from,
		     mem_printf("line %" PRIu64 " has no signature", line));
	else if (!has_good_signature(verifier, entry))
		fail(chain, VERIFY_BAD_SIGNATURE, from,
		     mem_printf("the signature on line %" PRIu64
				" does not hold: the log was rewritten "
				"between this line and that%s",
				line, chain->signed_line ? "" : ", or another key signed it"));
	else
		chain->signed_line = line;
}

/* A task that runs may be in the middle of writing a last line. */
static void judge_junk(struct verifier *verifier, struct verify_file *file, bool last)
{
	struct verify_chain *before = file->current;
	uint64_t line = file->junk_line;

	file->junk_line = 0;
	if (!line)
		return;
	if (before && !before->ended)
		before->junk_line = line;
	else if (!last || !file->live)
		fail(get_chain(verifier, file, NULL), VERIFY_DAMAGED, line,
		     mem_strdup("this line is no record, and belongs to no task"));
}

void verify_entry(void *context, const struct entry *entry)
{
	struct verifier *verifier = context;
	struct verify_file *file = map_get(&verifier->files, entry->path, sizeof(*file));
	struct verify_chain *chain = file->current;

	if (!chain || !entry_is(entry, FIELD_TASK_ID, chain->task_id))
		chain = get_chain(verifier, file, entry);
	judge_junk(verifier, file, false);
	file->current = chain;
	file->live = entry->live;
	if (chain->status == VERIFY_INTACT)
		check_link(chain, entry);
	if (verifier->key_count)
		check_signature(verifier, chain, entry);
	signature_digest(entry->line, chain->digest);
	chain->records++;
	chain->last_line = entry->line_number;
	chain->ended |= entry->event == ENTRY_END;
}

void verify_damage(void *context, const char *path, uint64_t line, enum source_item item)
{
	struct verifier *verifier = context;
	struct verify_file *file = map_get(&verifier->files, path, sizeof(*file));

	if (item == SOURCE_BROKEN || item == SOURCE_FAILED)
		fail(get_chain(verifier, file, NULL), VERIFY_DAMAGED, line,
		     mem_strdup(item == SOURCE_BROKEN ? "the gzip data is cut or corrupt"
						      : "the file cannot be read"));
	else if (!file->junk_line)
		file->junk_line = line;
}

static void judge_open_end(struct verify_chain *chain, bool running)
{
	auto_free char *covered =
		chain->signed_line ? mem_printf("; signed up to line %" PRIu64, chain->signed_line)
				   : mem_strdup("");

	if (running)
		fail(chain, VERIFY_RUNNING, 0,
		     mem_printf("the task still runs; the chain holds so far%s", covered));
	else
		fail(chain, VERIFY_CUT, chain->last_line + 1,
		     mem_printf(
			     "no end record: the tail was cut off, or the task was killed; the chain "
			     "holds up to line %" PRIu64 "%s",
			     chain->last_line, covered));
}

void verify_file_end(void *context, const char *path)
{
	struct verifier *verifier = context;
	struct verify_file *file = map_get(&verifier->files, path, sizeof(*file));

	if (!file->live && (!file->current || !file->current->ended || file->junk_line))
		file->live = source_is_live(path);
	judge_junk(verifier, file, true);
	if (!file->chain_count && !file->live)
		fail(get_chain(verifier, file, NULL), VERIFY_CUT, 1,
		     mem_strdup("the file is empty"));
	for (size_t i = 0; i < file->chain_count; i++) {
		struct verify_chain *chain = file->chains[i];

		if (!chain->ended)
			judge_open_end(chain, file->live && chain == file->current);
		verifier->counts[chain->status]++;
		verifier->tasks += chain->task != NULL;
		verifier->unchecked += chain->claims_signed && !verifier->key_count;
	}
}

uint64_t verify_count_failures(const struct verifier *verifier)
{
	return verifier->chains.count - verifier->counts[VERIFY_INTACT] -
	       verifier->counts[VERIFY_RUNNING];
}

char *verify_conclusion(const struct verifier *verifier)
{
	auto_buffer struct buffer out = { 0 };

	buffer_printf(&out, "%" PRIu64 " task%s", verifier->tasks, log_plural(verifier->tasks));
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

static json_t *optional_text(const char *text)
{
	return text ? json_of_text(text) : NULL;
}

static json_t *optional_line(uint64_t line)
{
	return line ? json_integer((json_int_t)line) : NULL;
}

json_t *verify_chain_json(const struct verify_chain *chain)
{
	return mem_check(json_pack(
		"{so* so* so ss so* ss* sI so*}", "task", optional_text(chain->task), "task_id",
		optional_text(chain->task_id), "file", json_of_text(chain->path), "status",
		verify_status_names[chain->status], "line", optional_line(chain->bad_line),
		"detail", chain->detail, "records", (json_int_t)chain->records,
		"signed_through_line", optional_line(chain->signed_line)));
}

void verify_free(struct verifier *verifier)
{
	for (size_t i = 0; i < verifier->chains.count; i++) {
		struct verify_chain *chain = verifier->chains.items[i];

		free(chain->task);
		free(chain->task_id);
		free(chain->detail);
	}
	for (size_t i = 0; i < verifier->files.count; i++)
		free(((struct verify_file *)verifier->files.items[i])->chains);
	for (size_t i = 0; i < verifier->key_count; i++)
		EVP_PKEY_free(verifier->keys[i]);
	map_free(&verifier->chains);
	map_free(&verifier->files);
	free(verifier->keys);
}
