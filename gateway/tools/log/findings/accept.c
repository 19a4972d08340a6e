#include "gateway/tools/log/findings/accept.h"

#include <fnmatch.h>

#include "base/ascii.h"
#include "base/file.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "gateway/shared/log/log_signature.h"

#define FILE_MAX (16 << 20)
/* A sandbox chooses its causes, and must not find one with the id of an accepted one. */
#define HASH_SIZE 8

struct finding_id finding_id_of(const struct lead *lead)
{
	auto_free char *cause =
		mem_printf("%s\n%s", lead->subject, lead->variant ? lead->variant : "");
	auto_buffer struct buffer hex = { 0 };
	uint8_t digest[SIGNATURE_DIGEST_SIZE];
	struct finding_id id;

	signature_digest(cursor_of_text(cause), digest);
	text_add_hex(&hex, cursor_of(digest, HASH_SIZE));
	snprintf(id.text, sizeof(id.text), "%s-%s", finding_specs[lead->kind].name,
		 buffer_text(&hex));
	return id;
}

static bool is_word_byte(uint8_t byte)
{
	return !ascii_is_space(byte);
}

static struct cursor take_word(struct cursor *line)
{
	struct cursor word = cursor_span(line, is_word_byte);

	cursor_span(line, ascii_is_space);
	return word;
}

static char *copy(struct cursor text)
{
	return mem_strndup(text.data, text.size);
}

/* FINDING_KIND_COUNT if it is no id. */
static enum finding_kind kind_of(const char *id)
{
	enum finding_kind kind = 0;

	for (; kind < FINDING_KIND_COUNT; kind++) {
		struct cursor rest = cursor_of_text(id);

		if (cursor_accept(&rest, finding_specs[kind].name) && cursor_accept(&rest, "-") &&
		    cursor_span(&rest, ascii_is_hex).size == 2 * HASH_SIZE && !rest.size)
			break;
	}
	return kind;
}

static int parse_line(struct acceptance *it, struct cursor line, struct error *err)
{
	int64_t precision;

	it->id = copy(take_word(&line));
	if (kind_of(it->id) == FINDING_KIND_COUNT)
		return error_set(err,
				 "'%s' is not the id of a finding; a line is ID LAST-DAY REASON",
				 it->id);
	if (!timestamp_parse(take_word(&line), &it->until, &precision))
		return error_set(err, "the id must be followed by an end date, such as 2027-03-31");
	it->until += precision - 1;
	for (;;) {
		char **scope = cursor_accept(&line, "task=")	? &it->task
			       : cursor_accept(&line, "label=") ? &it->label
								: NULL;

		if (!scope)
			break;
		if (*scope)
			return error_set(
				err, "task= and label= may each stand once; use a line for each");
		*scope = copy(take_word(&line));
	}
	if (it->label && !strchr(it->label, '='))
		return error_set(err, "label= takes KEY=VALUE");
	if (finding_is_tampering(kind_of(it->id)) && !it->task && !it->label)
		return error_set(err,
				 "this would hide every such log to come; add task= or label=");
	it->reason = copy(line);
	return line.size ? 0 : error_set(err, "the end date must be followed by a reason");
}

int accept_read(struct acceptances *all, const char *path, struct error *err)
{
	auto_buffer struct buffer text = { 0 };
	struct cursor rest, line;

	if (file_read(path, FILE_MAX, &text, err) < 0)
		return -1;
	rest = buffer_view(&text);
	if (memchr(rest.data, '\0', rest.size))
		return error_set(err, "%s is not text in UTF-8", path);
	cursor_skip_bom(&rest);
	for (size_t number = 1; cursor_split(&rest, '\n', &line); number++) {
		struct acceptance *it;

		line = cursor_trim(line, ascii_is_space);
		if (!line.size || cursor_accept(&line, "#"))
			continue;
		all->items = mem_grow(all->items, all->count, sizeof(*it));
		it = &all->items[all->count++];
		*it = (struct acceptance){ .origin = mem_printf("%s:%zu", path, number) };
		if (parse_line(it, line, err) < 0)
			return error_prefix(err, "%s", it->origin);
	}
	return 0;
}

static bool covers(const struct acceptance *it, const struct profile *task)
{
	if (!task)
		return !it->task && !it->label;
	return (!it->task || strcmp(it->task, task->key) == 0 ||
		fnmatch(it->task, task->name, 0) == 0) &&
	       (!it->label || profile_has_label(task, it->label));
}

const struct acceptance *accept_find(const struct acceptances *all, const char *id,
				     const struct profile *task)
{
	const struct acceptance *best = NULL;

	for (const struct acceptance *it = all->items; it && it < all->items + all->count; it++)
		if (strcmp(it->id, id) == 0 && covers(it, task) &&
		    (!best || it->until > best->until))
			best = it;
	return best;
}

void accept_free(struct acceptances *all)
{
	for (size_t i = 0; i < all->count; i++) {
		struct acceptance *it = &all->items[i];

		free(it->id);
		free(it->reason);
		free(it->origin);
		free(it->task);
		free(it->label);
	}
	free(all->items);
}
