/*
 * A profile's line is an option of the command, or a statement of a policy. Options are taken from
 * the last line to the first, and each gives way to one that already sets the same thing. So the
 * command line overrides the profile, and a line overrides those before it.
 */
#include "gateway/options/profile_options.h"

#include "base/buffer.h"
#include "gateway/options/profile/profile.h"

const struct option_set options_profile = {
	"Profile",
	(const struct option_spec[]){
		{ "profile", "NAME", "take options from a profile, such as claude-code or codex" },
		{ "program", "NAME",
		  "share this command of your PATH, with the files that it needs",
		  .repeats = true },
		{ "state", "VARIABLE", "name in it a folder that lasts between this project's runs",
		  .repeats = true },
		{ 0 },
	},
};

static bool takes(const struct option_spec *spec, const char *kind)
{
	return spec->value && strncmp(spec->value, kind, strlen(kind)) == 0;
}

/* Whether one of the values is NAME or NAME=..., with the NAME that `text` begins with. */
static bool has_name(const struct strings *values, const char *text)
{
	size_t size = strcspn(text, "= \t");

	for (size_t i = 0; i < values->count; i++)
		if (strcspn(values->items[i], "=") == size &&
		    !strncmp(values->items[i], text, size))
			return true;
	return false;
}

static bool has_secret_named(const struct args *args, const char *text)
{
	return has_name(args_values(args, "secret"), text) ||
	       has_name(args_values(args, "secret-command"), text);
}

static bool has_path(const struct strings *values, const char *path)
{
	auto_free char *real = realpath(path, NULL);

	for (size_t i = 0; real && i < values->count; i++) {
		auto_free char *other = realpath(values->items[i], NULL);

		if (other && strcmp(other, real) == 0)
			return true;
	}
	return false;
}

static bool is_overridden(const struct args *args, const struct option_spec *spec,
			  const char *value)
{
	static const char *const shares[] = { "ro", "rw", "cow" };
	bool is_share = false, shared = false;

	if (!spec->repeats)
		return args_flag(args, spec->name);
	if (strcmp(spec->name, "secret") == 0 || strcmp(spec->name, "secret-command") == 0)
		return has_secret_named(args, value);
	if (takes(spec, "NAME[=") || takes(spec, "KEY=") || takes(spec, "VARIABLE"))
		return has_name(args_values(args, spec->name), value);
	for (size_t i = 0; i < ARRAY_SIZE(shares); i++) {
		is_share |= strcmp(spec->name, shares[i]) == 0;
		shared |= takes(spec, "PATH") && has_path(args_values(args, shares[i]), value);
	}
	return is_share && shared;
}

/* Where in the value a file is named that outgate itself reads or writes; otherwise NULL. */
static const char *find_file(const struct option_spec *spec, const char *value)
{
	const char *after_name = strchrnul(value, '=');

	if (takes(spec, "FILE"))
		return value;
	if (takes(spec, "URL") && value[0] == '@')
		return value + 1;
	return takes(spec, "NAME[=@") && strncmp(after_name, "=@", 2) == 0 ? after_name + 2 : NULL;
}

/* A relative FILE lies beside the profile. A relative PATH lies in the project, and stays as it is.
 */
static char *expand(const struct profile_line *line, const struct option_spec *spec,
		    struct error *err)
{
	const char *value = line->value, *file = find_file(spec, value), *home = getenv("HOME");
	const char *path = takes(spec, "PATH") ? value : file;

	if (path && path[0] == '~' && (path[1] == '/' || !path[1])) {
		if (home && home[0] == '/')
			return mem_printf("%.*s%s%s", (int)(path - value), value, home, path + 1);
		error_format(err, "HOME is not set, so ~ means nothing; set it");
		return NULL;
	}
	if (file && file[0] != '/' && line->folder)
		return mem_printf("%.*s%s/%s", (int)(file - value), value, line->folder, file);
	return mem_strdup(value);
}

static int add_option(struct args *args, const struct profile_line *line, struct strings *files,
		      struct error *err)
{
	const struct option_spec *spec = args_spec(args, line->keyword);
	auto_free char *value = NULL;

	if (!spec || strcmp(spec->name, "help") == 0)
		return error_set(err, "`%s` has no option --%s", args->command->name,
				 line->keyword);
	if (!spec->value && line->value[0])
		return error_set(err, "--%s takes no value", spec->name);
	if (spec->value && !line->value[0])
		return error_set(err, "--%s needs a value: %s", spec->name, spec->value);
	value = expand(line, spec, err);
	if (!value)
		return -1;
	if (is_overridden(args, spec, value))
		return 0;
	if (find_file(spec, value) && strcmp(spec->name, "log") != 0)
		strings_add(files, find_file(spec, value));
	args_add(args, spec, value);
	return 0;
}

/* "secret NAME HOST", as opposed to the option "secret NAME[=@FILE]". */
static bool is_secret_statement(const struct profile_line *line)
{
	return strcmp(line->keyword, "secret") == 0 &&
	       strcspn(line->value, " \t") < strcspn(line->value, "=");
}

static bool is_statement(const struct profile_line *line)
{
	return strcmp(line->keyword, "allow") == 0 || strcmp(line->keyword, "deny") == 0 ||
	       strcmp(line->keyword, "limit") == 0 || strcmp(line->keyword, "inbound") == 0 ||
	       is_secret_statement(line) || (strcmp(line->keyword, "ask") == 0 && line->value[0]);
}

/* Whether the task has the statement's secret, which it takes from the variable if need be. */
static bool take_secret(struct args *args, const struct profile_line *line, struct buffer *missing)
{
	auto_free char *name = mem_strndup(line->value, strcspn(line->value, " \t"));
	const char *variable = getenv(name);

	if (has_secret_named(args, name))
		return true;
	if (!variable || !variable[0]) {
		buffer_printf(missing, "%s%s", missing->size ? " or " : "", name);
		return false;
	}
	args_add(args, args_spec(args, "secret"), name);
	return true;
}

/* An agent may take one of several keys. So a statement without its secret is left out. */
static int add_statements(struct args *args, const struct profile *profile, struct error *err)
{
	auto_buffer struct buffer missing = { 0 };
	bool has_secret = false;

	for (size_t i = 0; i < profile->count; i++) {
		const struct profile_line *line = &profile->lines[i];

		if (!is_statement(line) ||
		    (is_secret_statement(line) && !take_secret(args, line, &missing)))
			continue;
		has_secret |= is_secret_statement(line);
		strings_add(&args->origins, line->origin);
		strings_take(&args->statements, mem_printf("%s %s", line->keyword, line->value));
	}
	if (missing.size && !has_secret)
		return error_set(
			err, "the profile %s needs a key; export %s, or add --secret NAME=@FILE",
			args_value(args, "profile"), buffer_text(&missing));
	return 0;
}

int options_load_profile(const struct args *given, struct args *merged, struct strings *files,
			 struct error *err)
{
	static const struct option_spec seed = { "seed", "LINE", .repeats = true };
	auto_with(profile_free) struct profile profile = { 0 };
	const char *name = args_value(given, "profile");

	args_copy(given, merged);
	if (name && profile_read(name, &profile, err) < 0)
		return -1;
	strings_add_all(files, &profile.files);
	for (size_t i = profile.count; i--;) {
		const struct profile_line *line = &profile.lines[i];

		if (!is_statement(line) && strcmp(line->keyword, seed.name) != 0 &&
		    add_option(merged, line, files, err) < 0)
			return error_prefix(err, "%s", line->origin);
	}
	for (size_t i = 0; i < profile.count; i++)
		if (strcmp(profile.lines[i].keyword, seed.name) == 0)
			args_add(merged, &seed, profile.lines[i].value);
	return add_statements(merged, &profile, err);
}
