/*
 * The command-line parser. It is not getopt_long(), which takes any unique prefix of an option: a
 * script that relied on one would break on the day that a similar option is added.
 */
#include "gateway/options/command.h"

#include "base/cursor.h"

struct given_option {
	const struct option_spec *spec;
	struct strings values;
};

static const struct option_spec help_option = { "help", NULL, "show this help", true };

const struct option_set options_json = {
	"Output",
	(const struct option_spec[]){ { "json", NULL, "print only JSON", true }, { 0 } },
};

static const struct option_spec *find_spec(const struct command *command, struct cursor name)
{
	const struct option_set *set;

	for (size_t i = 0; (set = command_set(command, i)); i++)
		for (const struct option_spec *spec = set->options; spec->name; spec++)
			if (cursor_is(name, spec->name))
				return spec;
	return cursor_is(name, help_option.name) ? &help_option : NULL;
}

static struct given_option *find_given(const struct args *args, const char *name)
{
	for (size_t i = 0; i < args->given_count; i++)
		if (strcmp(args->given[i].spec->name, name) == 0)
			return &args->given[i];
	return NULL;
}

const struct option_spec *args_spec(const struct args *args, const char *name)
{
	return find_spec(args->command, cursor_of_text(name));
}

void args_add(struct args *args, const struct option_spec *spec, const char *value)
{
	struct given_option *given = find_given(args, spec->name);

	if (!given) {
		args->given = mem_grow(args->given, args->given_count, sizeof(*args->given));
		given = &args->given[args->given_count++];
		*given = (struct given_option){ .spec = spec };
	}
	strings_add(&given->values, value);
}

static int record(struct args *args, const struct option_spec *spec, const char *value,
		  struct error *err)
{
	if (spec->value && !spec->repeats && find_given(args, spec->name))
		return error_set(err, "--%s is given twice, and takes only one value", spec->name);
	args_add(args, spec, value);
	return 0;
}

static void blank_password(char *url)
{
	char *at = strrchr(url, '@'), *scheme = strstr(url, "://");
	char *first = scheme && scheme < at ? scheme + 3 : url;

	if (at)
		memset(first, '*', (size_t)(at - first));
}

/* Returns how many words the option takes up, or -1. */
static int parse_option(struct args *args, char *const *words, struct error *err)
{
	const char *word = strcmp(words[0], "-h") == 0 ? "--help" : words[0];
	const char *equals = strchrnul(word, '=');
	struct cursor name = cursor_of(word, (size_t)(equals - word));
	const struct option_spec *spec =
		cursor_accept(&name, "--") ? find_spec(args->command, name) : NULL;
	char *value;

	if (!spec)
		return error_set(err, "`%s` has no option %.*s", args->command->name,
				 (int)(equals - word), word);
	if (!spec->value && *equals)
		return error_set(err, "--%s takes no value", spec->name);
	if (!spec->value)
		return record(args, spec, "", err) < 0 ? -1 : 1;
	value = *equals ? strchr(words[0], '=') + 1 : words[1];
	if (!value || (!*equals && strncmp(value, "--", 2) == 0))
		return error_set(err, "--%s needs a value: %s", spec->name, spec->value);
	if (record(args, spec, value, err) < 0)
		return -1;
	if (spec->has_password)
		blank_password(value);
	return *equals ? 1 : 2;
}

static int check_operands(const struct args *args, struct error *err)
{
	const struct command *command = args->command;

	if (args_flag(args, "help"))
		return 0;
	if (args->operands.count < command->least_operands)
		return error_set(err, "`%s` needs %s", command->name, command->operands);
	if (args->operands.count > command->most_operands)
		return error_set(err, "`%s` does not expect '%s'", command->name,
				 args->operands.items[command->most_operands]);
	return 0;
}

int args_parse(const struct command *command, char *const *words, struct args *args,
	       struct error *err)
{
	bool options_ended = false;

	*args = (struct args){ .command = command };
	for (int used; *words; words += used) {
		used = 1;
		if (options_ended || (*words)[0] != '-' || (*words)[1] == '\0') {
			strings_add(&args->operands, *words);
			options_ended |= command->wraps_command;
		} else if (strcmp(*words, "--") == 0) {
			options_ended = true;
		} else {
			used = parse_option(args, words, err);
			if (used < 0)
				return -1;
		}
	}
	return check_operands(args, err);
}

void args_copy(const struct args *from, struct args *to)
{
	*to = (struct args){ .command = from->command };
	for (size_t i = 0; i < from->given_count; i++) {
		const struct given_option *given = &from->given[i];

		for (size_t j = 0; j < given->values.count; j++) {
			args_add(to, given->spec, given->values.items[j]);
			if (given->spec->has_password)
				blank_password(given->values.items[j]);
		}
	}
	strings_add_all(&to->operands, &from->operands);
	strings_add_all(&to->statements, &from->statements);
	strings_add_all(&to->origins, &from->origins);
}

void args_free(struct args *args)
{
	for (size_t i = 0; i < args->given_count; i++)
		strings_free(&args->given[i].values);
	free(args->given);
	strings_free(&args->operands);
	strings_free(&args->statements);
	strings_free(&args->origins);
	*args = (struct args){ 0 };
}

bool args_flag(const struct args *args, const char *name)
{
	return find_given(args, name) != NULL;
}

const char *args_value(const struct args *args, const char *name)
{
	const struct given_option *given = find_given(args, name);

	return given ? given->values.items[0] : NULL;
}

const struct strings *args_values(const struct args *args, const char *name)
{
	static const struct strings none;
	const struct given_option *given = find_given(args, name);

	return given ? &given->values : &none;
}
