#include "gateway/runtime/bwrap/git/steps.h"

#include "base/memory.h"
#include "gateway/runtime/bwrap/git/config/inert.h"

/* git-rebase(1), less `exec`. */
static const char commands[] = "pick p revert edit e reword r fixup f squash s break b label l "
			       "reset t merge m update-ref u noop drop d #";
/* Any other runs git-merge-NAME. */
static const char strategies[] = "ort recursive resolve octopus ours subtree";
/* Not `--directory` or `--unsafe-paths`, which write elsewhere. */
static const char apply_options[] = "'-q' '--whitespace=fix' '--whitespace=nowarn' "
				    "'--ignore-whitespace' '--ignore-space-change' '--reject'";

static bool is_word_part(uint8_t c)
{
	return c && c != ' ' && c != '\t' && c != '\r';
}

static bool is_gap(uint8_t c)
{
	return c && !is_word_part(c);
}

/* Consumes the next word. Also true if there is none. */
static bool takes_one_of(struct cursor *line, const char *words)
{
	auto_free char *word = NULL;
	struct cursor span;

	cursor_span(line, is_gap);
	span = cursor_span(line, is_word_part);
	word = mem_strndup(span.data, span.size);
	return span.size ? git_is_among(word, words) : !line->size;
}

static bool has_only(struct cursor line, const char *words)
{
	while (line.size)
		if (!takes_one_of(&line, words))
			return false;
	return true;
}

static bool is_inert_line(const char *name, struct cursor line)
{
	if (strcmp(name, "strategy") == 0)
		return has_only(line, strategies);
	if (strcmp(name, "apply-opt") == 0)
		return has_only(line, apply_options);
	return takes_one_of(&line, commands);
}

static bool has_line(struct cursor text, struct cursor line)
{
	struct cursor other;

	while (cursor_split(&text, '\n', &other))
		if (cursor_equal(other, line))
			return true;
	return false;
}

/* sequencer/opts is in the syntax of a configuration. */
static bool add_inert_options(struct buffer *out, struct cursor text)
{
	auto_git_config struct git_config config;
	struct error ignored;
	bool all = git_config_parse(&config, text, &ignored) == 0;

	git_config_each(setting, &config) {
		if (strcmp(setting->name, "strategy") == 0 &&
		    !(setting->value && git_is_among(setting->value, strategies)))
			all = false;
		else
			git_config_write(out, setting, setting->value);
	}
	return all;
}

bool git_add_inert_steps(struct buffer *out, const char *name, struct cursor text,
			 struct cursor before)
{
	struct cursor line;
	bool all = true;

	if (strcmp(name, "opts") == 0)
		return add_inert_options(out, text);
	while (cursor_split(&text, '\n', &line)) {
		if (is_inert_line(name, line) || has_line(before, line)) {
			buffer_add_cursor(out, line);
			buffer_add_text(out, "\n");
		} else {
			all = false;
		}
	}
	return all;
}
