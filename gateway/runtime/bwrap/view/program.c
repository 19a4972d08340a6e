/*
 * A program needs its file, the links that lead to it, the installation that it is part of, and the
 * same again for its interpreter and for a program that it hands over to. Installations are known
 * by their layout. One is never a home, nor ~/.local, where all programs keep their data.
 */
#include "gateway/runtime/bwrap/view/program.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/host_path.h"
#include "policy/terms/words.h"

#define VISITS_MAX 16 /* programs that lead to one another */
#define HEAD_SIZE 2048 /* of a script; a wrapper is shorter */
#define PLAIN_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,/@:="

/* With a program in PREFIX/bin, one of these in PREFIX makes that an installation. */
static const char *const prefix_marks[] = { "lib", "libexec", "pyvenv.cfg", "codex-package.json" };

/* What a program in a folder with this ending keeps elsewhere, from that folder. */
static const struct {
	const char *folder, *companion;
} companions[] = {
	{ "/shims", ".." }, /* pyenv, rbenv, asdf, mise */
	{ "/.local/bin", "../lib" }, /* pip install --user */
	{ "/.cargo/bin", "." },	     { "/.cargo/bin", "../../.rustup" },
	{ "/.volta/bin", ".." },     { "/pnpm", "global" },
};

struct search {
	const struct view *view;
	const struct strings *homes;
	bool follows_workload;
	unsigned int visits;
	struct strings shares;
};

static void visit(struct search *search, const char *command);

static bool is_program(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

/* As execvp() would on the host. */
static char *locate(const struct search *search, const char *command)
{
	const char *variable = getenv("PATH");
	auto_free char *list = mem_strdup(variable && !strchr(command, '/') ? variable : "");
	char *rest = list;

	for (const char *entry; (entry = strsep(&rest, ":"));) {
		auto_free char *folder = path_join(search->view->working_folder, entry);
		auto_free char *path = path_join(folder, command);

		if (is_program(path))
			return take_pointer(&path);
	}
	return NULL;
}

static bool is_covered(const struct search *search, const char *real)
{
	for (size_t i = 0; i < search->shares.count; i++)
		if (path_within(real, search->shares.items[i]))
			return true;
	return view_shows(search->view, real);
}

/* `path` may be relative to `folder`, which is a real path. */
static void add_folder(struct search *search, const char *folder, const char *path)
{
	auto_free char *joined = path_join(folder, path), *real = realpath(joined, NULL);

	if (!real || !view_can_be_home(real) || cursor_ends_with(cursor_of_text(real), "/.local") ||
	    path_within(search->view->working_folder, real) || is_covered(search, real))
		return;
	for (size_t i = 0; i < search->homes->count; i++)
		if (path_within(search->homes->items[i], real))
			return;
	strings_add(&search->shares, real);
}

static bool is_prefix(const char *bin)
{
	for (size_t i = 0;
	     cursor_ends_with(cursor_of_text(bin), "/bin") && i < ARRAY_SIZE(prefix_marks); i++) {
		auto_free char *mark = mem_printf("%s/../%s", bin, prefix_marks[i]);

		if (access(mark, F_OK) == 0)
			return true;
	}
	return false;
}

/* `file` is the program or a link to it, in a real folder. */
static void add_installation(struct search *search, const char *file)
{
	auto_free char *folder = path_parent(file);
	const char *modules = strstr(file, "/node_modules/");

	if (view_shows(search->view, file))
		return;
	/* A package's dependencies may lie beside it. */
	if (modules) {
		auto_free char *above = mem_strndup(file, (size_t)(modules - file) + 1);

		add_folder(search, above, "node_modules");
		return;
	}
	if (is_prefix(folder))
		add_folder(search, folder, "..");
	for (size_t i = 0; i < ARRAY_SIZE(companions); i++)
		if (cursor_ends_with(cursor_of_text(folder), companions[i].folder))
			add_folder(search, folder, companions[i].companion);
}

static void visit_word(struct search *search, struct cursor word)
{
	auto_free char *command = mem_printf("%.*s", (int)word.size, (const char *)word.data);

	visit(search, command);
}

/* `line` follows "#!". */
static void visit_interpreter(struct search *search, struct cursor line)
{
	struct cursor word;

	if (!words_next(&line, &word))
		return;
	visit_word(search, word);
	if (!cursor_is(word, "/usr/bin/env") && !cursor_is(word, "/bin/env"))
		return;
	while (words_next(&line, &word)) {
		if (word.data[0] != '-' && !words_hold(word, "=")) {
			visit_word(search, word);
			return;
		}
	}
}

/* `exec "/a/path"`, or '''exec' as pip writes it where a path does not fit after "#!". */
static void visit_handover(struct search *search, struct cursor line)
{
	struct cursor word;

	if (!words_next(&line, &word) || (!cursor_is(word, "exec") && !cursor_is(word, "'''exec'")))
		return;
	if (cursor_accept(&line, "\"")	? cursor_until(&line, '"', &word)
	    : cursor_accept(&line, "'") ? cursor_until(&line, '\'', &word)
					: words_next(&line, &word))
		if (word.size)
			visit_word(search, word);
}

static void visit_script(struct search *search, const char *path)
{
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	uint8_t head[HEAD_SIZE];
	ssize_t size = fd < 0 ? -1 : read(fd, head, sizeof(head));
	struct cursor text = cursor_of(head, size < 0 ? 0 : (size_t)size), line;

	if (!cursor_accept(&text, "#!") || !cursor_split(&text, '\n', &line))
		return;
	visit_interpreter(search, line);
	while (cursor_until(&text, '\n', &line))
		visit_handover(search, line);
}

static bool is_workloads(const struct search *search, const struct path_trail *trail)
{
	for (size_t i = 0; i < trail->steps.count; i++)
		if (view_can_change(search->view, trail->steps.items[i]) &&
		    path_is_link(trail->steps.items[i]))
			return true;
	return view_can_change(search->view, trail->end);
}

static void visit(struct search *search, const char *command)
{
	auto_with(path_trail_free) struct path_trail trail = { 0 };
	auto_free char *path = ++search->visits > VISITS_MAX ? NULL : locate(search, command);
	bool whole = true;

	if (!path)
		return;
	path_trace(path, &trail);
	if (trail.error || (!search->follows_workload && is_workloads(search, &trail)))
		return;
	for (size_t i = 0; i < trail.steps.count; i++)
		if (path_is_link(trail.steps.items[i]) && is_program(trail.steps.items[i]))
			add_installation(search, trail.steps.items[i]);
	add_installation(search, trail.end);
	for (size_t i = 0; i < trail.steps.count; i++)
		whole &= !path_is_link(trail.steps.items[i]) ||
			 is_covered(search, trail.steps.items[i]) ||
			 view_has_link(search->view, trail.steps.items[i]);
	/* A share by this name brings the links on its way. */
	if (!whole || !is_covered(search, trail.end))
		strings_add(&search->shares, path);
	visit_script(search, trail.end);
}

int program_share(struct view *view, const struct strings *homes, const char *command,
		  struct error *err)
{
	struct search search = { .view = view, .homes = homes };
	int result = 0;

	visit(&search, command);
	for (size_t i = 0; result == 0 && i < search.shares.count; i++)
		result = view_add_readable(view, search.shares.items[i], err);
	strings_free(&search.shares);
	return result < 0 ? error_prefix(err, "--program %s", command) : 0;
}

static void add_shell_word(struct buffer *out, const char *word)
{
	const char *quote = word[strspn(word, PLAIN_BYTES)] ? "'" : "";

	buffer_add_text(out, quote);
	for (; *word; word++)
		buffer_printf(out, *word == '\'' ? "'\\%c'" : "%c", *word);
	buffer_add_text(out, quote);
}

char *program_advice(const struct view *view, const struct strings *homes, const char *command)
{
	struct search search = { .view = view, .homes = homes, .follows_workload = true };
	auto_buffer struct buffer options = { 0 };

	visit(&search, command);
	for (size_t i = 0; i < search.shares.count; i++) {
		buffer_add_text(&options, i ? " --ro " : "--ro ");
		add_shell_word(&options, search.shares.items[i]);
	}
	strings_free(&search.shares);
	return options.size ? mem_strdup(buffer_text(&options)) : NULL;
}
