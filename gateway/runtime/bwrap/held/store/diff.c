#include "gateway/runtime/bwrap/held/store/diff.h"

#include <limits.h>

#include "base/text.h"

#define FILE_MAX (4 << 20)
/* A longer file that is mostly escapes is no text. */
#define SHORT_MAX 32
/* Of the table that finds the common lines. Past it, the whole middle shows as replaced. */
#define CELLS_MAX (16 << 20)
#define CONTEXT 3

struct side {
	struct buffer text;
	struct cursor *lines; /* each with its newline */
	size_t count;
};

struct step {
	char sign;
	struct cursor line;
};

struct script {
	struct step *steps;
	size_t count;
};

static void side_free(struct side *side)
{
	buffer_free(&side->text);
	free(side->lines);
}

static bool is_binary(struct cursor bytes)
{
	size_t size = bytes.size, odd = 0;

	for (uint32_t character; bytes.size;)
		if (text_next_character(&bytes, &character))
			odd += character < '\t';
		else
			odd += cursor_skip(&bytes, 1);
	return odd > size / 4;
}

static bool side_read(struct side *side, struct node node)
{
	mode_t mode = tree_mode(node);
	struct cursor rest, line;

	if ((S_ISREG(mode) || S_ISLNK(mode)) && tree_read(node, FILE_MAX, &side->text) < 0)
		return false;
	if (S_ISLNK(mode))
		buffer_add_text(&side->text, "\n");
	rest = buffer_view(&side->text);
	if (rest.size > SHORT_MAX && !S_ISLNK(mode) && is_binary(rest))
		return false;
	for (size_t left = rest.size; cursor_split(&rest, '\n', &line); left = rest.size) {
		side->lines = mem_grow(side->lines, side->count, sizeof(*side->lines));
		side->lines[side->count++] = cursor_of(line.data, left - rest.size);
	}
	return true;
}

static void add_step(struct script *script, char sign, struct cursor line)
{
	script->steps = mem_grow(script->steps, script->count, sizeof(*script->steps));
	script->steps[script->count++] = (struct step){ sign, line };
}

/* common[i * (m + 1) + j] is the number of lines that old[i...] and new[j...] have in common. */
static void compare(struct script *script, const struct cursor *old, size_t n,
		    const struct cursor *new, size_t m)
{
	bool fits = (uint64_t)(n + 1) * (m + 1) <= CELLS_MAX;
	auto_free uint16_t *common = fits ? mem_alloc((n + 1) * (m + 1) * sizeof(*common)) : NULL;
	size_t i, j;

	for (i = n; fits && i--;)
		for (j = m; j--;) {
			uint16_t *cell = &common[i * (m + 1) + j];

			if (cursor_equal(old[i], new[j]))
				*cell = cell[m + 2] + 1;
			else
				*cell = cell[1] > cell[m + 1] ? cell[1] : cell[m + 1];
		}
	for (i = j = 0; i < n || j < m;)
		if (fits && i < n && j < m && cursor_equal(old[i], new[j]))
			add_step(script, ' ', new[j++]), i++;
		else if (i < n && (j == m || !fits ||
				   common[(i + 1) * (m + 1) + j] >= common[i * (m + 1) + j + 1]))
			add_step(script, '-', old[i++]);
		else
			add_step(script, '+', new[j++]);
}

static void make_script(struct script *script, const struct side *old, const struct side *new)
{
	size_t head = 0, n = old->count, m = new->count;

	while (head < n && head < m && cursor_equal(old->lines[head], new->lines[head]))
		add_step(script, ' ', old->lines[head++]);
	while (n > head && m > head && cursor_equal(old->lines[n - 1], new->lines[m - 1]))
		n--, m--;
	compare(script, n ? old->lines + head : NULL, n - head, m ? new->lines + head : NULL,
		m - head);
	while (n < old->count)
		add_step(script, ' ', old->lines[n++]);
}

static void add_line(struct buffer *out, const struct step *step)
{
	struct cursor rest = step->line, piece;
	bool whole = cursor_until(&rest, '\n', &piece);

	buffer_add(out, &step->sign, 1);
	for (rest = whole ? piece : rest; cursor_until(&rest, '\t', &piece);) {
		text_add_printable(out, piece);
		buffer_add_text(out, "\t");
	}
	text_add_printable(out, rest);
	buffer_add_text(out, whole ? "\n" : "\n\\ No newline at end of file\n");
}

static bool is_shown(const struct script *script, size_t at)
{
	for (size_t i = at < CONTEXT ? 0 : at - CONTEXT; i <= at + CONTEXT && i < script->count;
	     i++)
		if (script->steps[i].sign != ' ')
			return true;
	return false;
}

static void add_hunks(struct buffer *out, const struct script *script)
{
	for (size_t at = 0, old = 0, new = 0; at < script->count;) {
		size_t end = at, olds = 0, news = 0;

		for (; end < script->count && is_shown(script, end); end++) {
			olds += script->steps[end].sign != '+';
			news += script->steps[end].sign != '-';
		}
		if (end == at) {
			at++, old++, new ++;
			continue;
		}
		buffer_printf(out, "@@ -%zu,%zu +%zu,%zu @@\n", old + (olds > 0), olds,
			      new + (news > 0), news);
		while (at < end)
			add_line(out, &script->steps[at++]);
		old += olds;
		new += news;
	}
}

static void describe(struct buffer *out, mode_t mode)
{
	if (S_ISREG(mode))
		buffer_printf(out, "mode %o", mode & 0777);
	else
		buffer_add_text(out, S_ISDIR(mode)   ? "folder"
				     : S_ISLNK(mode) ? "symbolic link"
						     : "?");
}

static void add_title(struct buffer *out, const struct change *change, const char *name)
{
	mode_t before = tree_mode(change->before), after = tree_mode(change->after);

	buffer_printf(out, "%s %s (", change_kind(change), name);
	if (before && after && before != after) {
		describe(out, before);
		buffer_add_text(out, ", now ");
	}
	describe(out, after ?: before);
	buffer_add_text(out, change_conflicts(change) ? "); changed on the host too\n" : ")\n");
}

void diff_add(struct buffer *out, const struct change *change, const char *name)
{
	auto_with(side_free) struct side old = { 0 }, new = { 0 };
	auto_free char *printable = text_printable(name);
	struct script script = { 0 };

	add_title(out, change, printable);
	if (!side_read(&old, change->before) || !side_read(&new, change->after)) {
		auto_free char *path = mem_printf("%s/" STORE_AFTER "%s", change->record->location,
						  change->path + strlen(change->record->path));
		auto_free char *shown = text_printable(path);

		buffer_printf(out, "NOT SHOWN, as it is too large or no text: see %s\n", shown);
		return;
	}
	make_script(&script, &old, &new);
	if (old.text.size || new.text.size)
		buffer_printf(out, "--- %s\n+++ %s\n",
			      tree_mode(change->before) ? printable : "/dev/null",
			      tree_mode(change->after) ? printable : "/dev/null");
	add_hunks(out, &script);
	free(script.steps);
}
