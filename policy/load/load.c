/*
 * Where statements come from: files, presets and options. Files and presets nest, as a stack of
 * sources. One that is already on the stack is a cycle; one that was read before is skipped, so the
 * work is bounded however the includes fan out.
 */
#include <libgen.h>

#include "base/file.h"
#include "policy/load/own_presets.h"
#include "policy/load/parse.h"
#include "policy/store.h"
#include "policy/terms/words.h"

struct source {
	struct policy *policy;
	const struct source *parent;
	unsigned int depth;
	const char *name; /* what its origins begin with */
	const char *identity; /* the same by whichever path it is reached */
	bool is_file;
	const char *used_at; /* for a preset, the `use` line in a file, */
	struct cursor waivers; /* and that line's waivers */
	bool is_machines; /* so no user's preset may change what it means */
};

/* What reading a source answers, besides 0. */
enum {
	LOAD_REFUSED = -1, /* a fault of the line that asked for it, which has yet to be named */
	LOAD_STOPPED = -2, /* err is complete */
};

static int add_line(const struct source *source, const char *origin, struct cursor line,
		    struct error *err);

/* The codes in "accept: CODE[,CODE] reason". */
static struct cursor find_waivers(struct cursor comment)
{
	struct cursor word;

	while (words_next(&comment, &word))
		if (cursor_is_nocase(word, "accept:") && words_next(&comment, &word))
			return word;
	return cursor_of(NULL, 0);
}

static int add_lines(const struct source *source, struct cursor text, struct error *err)
{
	uint8_t line_end = words_hold(text, "\n") ? '\n' : '\r';
	struct cursor line;

	for (unsigned int number = 1; cursor_split(&text, line_end, &line); number++) {
		auto_free char *origin =
			line.size ? mem_printf("%s:%u", source->name, number) : NULL;
		int result = line.size ? add_line(source, origin, line, err) : 0;

		if (result == LOAD_REFUSED)
			result = policy_fault(source->policy, POLICY_FAULT_SYNTAX, origin, err);
		if (result < 0)
			return LOAD_STOPPED;
	}
	return 0;
}

/* Returns 1 if the source is to be read, and 0 if it has been. */
static int enter(const struct source *source, struct error *err)
{
	struct strings *sources = &source->policy->sources;

	for (const struct source *above = source->parent; above; above = above->parent)
		if (strcmp(above->identity, source->identity) == 0)
			return error_set(err, "%s includes itself, through this line; remove it",
					 above->name);
	if (source->depth > POLICY_DEPTH_MAX)
		return error_set(err, "includes may nest at most %d deep", POLICY_DEPTH_MAX);
	if (strings_have(sources, source->identity))
		return 0;
	if (sources->count == POLICY_FILES_MAX)
		return error_set(err, "a policy may be made of at most %d files", POLICY_FILES_MAX);
	strings_add(sources, source->identity);
	return 1;
}

/* A link to a file elsewhere is a file of its own, since its includes start from another folder. */
static char *identify_file(const char *path)
{
	auto_free char *folder = mem_strdup(path);
	auto_free char *base = mem_strdup(path);
	auto_free char *real = realpath(dirname(folder), NULL);

	return real ? mem_printf("%s/%s", real, basename(base)) : mem_strdup(path);
}

static int note_file(struct policy *policy, const char *path, struct error *err)
{
	auto_free char *folder = path[0] == '/' ? NULL : getcwd(NULL, 0);

	if (path[0] != '/' && !folder)
		return error_errno(err, "cannot find the working folder");
	strings_take(&policy->files, folder ? mem_printf("%s/%s", folder, path) : mem_strdup(path));
	return 0;
}

static int read_file(const struct policy *policy, const char *path, struct buffer *content,
		     struct error *err)
{
	auto_close int fd = -1;

	if (!policy->opener)
		return file_read(path, POLICY_FILE_MAX, content, err);
	fd = policy->opener(policy->opener_context, path, err);
	return fd < 0 ? -1 : file_read_fd(fd, path, POLICY_FILE_MAX, content, err);
}

static int add_file(struct policy *policy, const struct source *parent, const char *path,
		    struct error *err)
{
	auto_free char *identity = identify_file(path);
	struct source source = { policy, parent,   parent ? parent->depth + 1 : 0,
				 path,	 identity, true };
	auto_buffer struct buffer content = { 0 };
	int fresh = enter(&source, err);
	struct cursor text;

	if (fresh <= 0)
		return fresh;
	if (read_file(policy, path, &content, err) < 0 || note_file(policy, path, err) < 0)
		return LOAD_REFUSED;
	text = cursor_of(buffer_text(&content), content.size);
	if (cursor_accept(&text, "\xff\xfe") || cursor_accept(&text, "\xfe\xff")) {
		auto_free char *origin = mem_printf("%s:1", path);

		error_format(err, "the file is UTF-16; save it as UTF-8");
		return policy_fault(policy, POLICY_FAULT_SYNTAX, origin, err) ? LOAD_STOPPED : 0;
	}
	return add_lines(&source, text, err);
}

static int add_include(const struct source *source, struct cursor path, struct error *err)
{
	const char *slash = strrchr(source->name, '/');
	auto_free char *joined = NULL;
	int folder_size;

	path = words_unquote(path);
	if (!source->is_file)
		return error_set(err, "\"include FILE\" works only in a policy file");
	if (!path.size)
		return error_set(err, "write \"include FILE\", in a policy file");
	folder_size = slash && path.data[0] != '/' ? (int)(slash + 1 - source->name) : 0;
	joined = mem_printf("%.*s%.*s", folder_size, source->name, (int)path.size,
			    (const char *)path.data);
	return add_file(source->policy, source, joined, err);
}

static bool is_under_machine(const struct source *source)
{
	for (; source; source = source->parent)
		if (source->is_machines ||
		    (source->is_file &&
		     strncmp(source->name, OWN_PRESETS_MACHINE, strlen(OWN_PRESETS_MACHINE)) == 0))
			return true;
	return false;
}

/* `source` comes with all but its name. */
static int add_preset(struct source source, struct cursor name, struct error *err)
{
	auto_with(preset_free) struct preset preset;
	auto_free char *label = NULL;
	int fresh;

	if (preset_read(name, !is_under_machine(source.parent), &preset, err) < 0)
		return LOAD_REFUSED;
	source.name = source.identity = label = mem_printf("preset:%s", preset.name);
	source.is_machines = !preset.is_users;
	fresh = enter(&source, err);
	if (fresh > 0 && preset.path)
		policy_note_file(source.policy, preset.path);
	return fresh <= 0 ? fresh : add_lines(&source, buffer_view(&preset.text), err);
}

static int add_statement(const struct source *source, const char *origin, struct cursor text,
			 struct cursor waivers, struct error *err)
{
	auto_with(strings_free) struct strings secrets = { 0 };
	struct statement *statement = statement_parse(text, err);
	int result;

	if (!statement)
		return -1;
	statement_take_secrets(statement, &secrets);
	statement->origin = mem_strdup(origin);
	if (source->used_at)
		statement->used_at = mem_strdup(source->used_at);
	if (waivers.size)
		statement->waivers = mem_strndup(waivers.data, waivers.size);
	result = policy_keep(source->policy, statement, err);
	for (size_t i = 0; result == 0 && i < secrets.count; i++)
		result = add_statement(source, origin, cursor_of_text(secrets.items[i]), waivers,
				       err);
	return result;
}

/* Editors show what follows a lone CR as a line of its own, so a reviewer would count on it. */
static bool hides_statement(struct cursor comment)
{
	struct cursor line, text, rest, keyword;
	struct error ignored;

	if (!cursor_until(&comment, '\r', &line))
		return false;
	while (cursor_split(&comment, '\r', &line)) {
		struct statement *statement;

		if (words_split_line(line, &text, &rest, &ignored) < 0 ||
		    text.size > POLICY_LINE_MAX)
			continue;
		statement = statement_parse(text, &ignored);
		if (statement)
			statement_free(statement);
		if (statement ||
		    (words_next(&text, &keyword) && cursor_is_nocase(keyword, "include")))
			return true;
	}
	return false;
}

static int add_line(const struct source *source, const char *origin, struct cursor line,
		    struct error *err)
{
	struct cursor text, comment, rest, keyword, waivers;

	if (words_split_line(line, &text, &comment, err) < 0)
		return LOAD_REFUSED;
	if (text.size > POLICY_LINE_MAX)
		return error_set(err,
				 "a statement may have at most %d bytes; split it over several",
				 POLICY_LINE_MAX);
	if (hides_statement(comment))
		return error_set(
			err,
			"a statement follows a lone CR inside this comment; save the file with one kind of line end");
	rest = text;
	if (!words_next(&rest, &keyword))
		return 0;
	waivers = source->used_at ? source->waivers : find_waivers(comment);
	if (cursor_is_nocase(keyword, "include"))
		return add_include(source, rest, err);
	if (cursor_is_nocase(keyword, "use"))
		return add_preset(
			(struct source){ source->policy, source, source->depth + 1,
					 .used_at = source->used_at ? source->used_at : origin,
					 .waivers = waivers },
			rest, err);
	return add_statement(source, origin, text, waivers, err);
}

/* Not a pipe, nor a name for one of this process's descriptors. */
static bool can_be_read_again(const char *path)
{
	struct cursor name = cursor_of_text(path);
	struct stat status;

	return !cursor_accept(&name, "/dev/fd/") && !cursor_accept(&name, "/dev/stdin") &&
	       !cursor_accept(&name, "/proc/") && stat(path, &status) == 0 &&
	       S_ISREG(status.st_mode);
}

int policy_add_file(struct policy *policy, const char *path, struct error *err)
{
	size_t first = policy->count;

	if (add_file(policy, NULL, path, err) < 0)
		return -1;
	if (!can_be_read_again(path))
		return 0;
	strings_add(&policy->roots, path);
	while (first < policy->count)
		policy->statements[first++]->in_root = true;
	return 0;
}

int policy_add_text(struct policy *policy, const char *name, struct cursor text, struct error *err)
{
	struct source source = { policy, .name = name, .identity = name };

	return add_lines(&source, text, err) < 0 ? -1 : 0;
}

int policy_add_preset(struct policy *policy, const char *name, struct error *err)
{
	struct source source = { .policy = policy, .used_at = "--use" };

	return add_preset(source, cursor_of_text(name), err) < 0 ? error_prefix(err, "--use") : 0;
}

int policy_add_statement(struct policy *policy, const char *origin, const char *text,
			 struct error *err)
{
	struct source source = { .policy = policy };
	struct cursor statement, comment;

	if (strpbrk(text, "\r\n"))
		return error_set(err, "%s: give one rule at a time, without a line break", origin);
	if (words_split_line(cursor_of_text(text), &statement, &comment, err) < 0 ||
	    add_statement(&source, origin, statement, find_waivers(comment), err) < 0)
		return error_prefix(err, "%s", origin);
	return 0;
}

int policy_add_allow(struct policy *policy, const char *rule, unsigned int number,
		     struct error *err)
{
	auto_free char *origin = mem_printf("--allow:%u", number);
	auto_free char *text = mem_printf("allow %s", rule);

	if (strlen(text) > POLICY_LINE_MAX)
		return error_set(err, "%s: a rule may have at most %d bytes", origin,
				 POLICY_LINE_MAX);
	return policy_add_statement(policy, origin, text, err);
}

int policy_add_host(struct policy *policy, const char *name, unsigned int number, struct error *err)
{
	auto_free char *origin = mem_printf("--allow-host:%u", number);
	auto_free char *text = NULL;
	struct name host;

	if (name_parse_unicode(cursor_of_text(name), &host, err) < 0)
		return error_prefix(err, "%s takes one exact name, with no port or wildcard",
				    origin);
	if (strcmp(host.text, NAME_OF_HOST) == 0)
		return error_set(err, "%s takes a public name; use --allow " NAME_OF_HOST ":PORT",
				 origin);
	text = mem_printf("allow %s", host.text);
	return policy_add_statement(policy, origin, text, err);
}
