/*
 * Prints outgate's table of commands, at build time:
 *
 *	describe manual		as the Markdown of the man page's middle
 *	describe bash|zsh	as the data that the completion scripts read
 */
#include <stdio.h>
#include <string.h>

#include "gateway/cli/help.h"

/* What a shell can offer for a value or an operand, by the word that stands for it in the usage. */
static const struct {
	const char *command, *placeholder, *kind;
} kinds[] = {
	{ "policy presets", "NAME", "preset" },
	{ "status", "NAME", "task" },
	{ "wait", "NAME", "task" },
	{ "stop", "NAME", "task" },
	{ "reload", "NAME", "task" },
	{ NULL, "TASK", "task" },
	{ NULL, "PRESET", "preset" },
	{ NULL, "GROUP", "group" },
	{ NULL, "FILE", "file" },
	{ NULL, "PATH", "file" },
	{ NULL, "LOG", "file" },
	{ NULL, "OLD", "file" },
	{ NULL, ".pem", "file" },
};

/* `command` is "" for an option's value. */
static const char *kind_of(const char *command, const char *usage)
{
	for (size_t i = 0; usage && i < ARRAY_SIZE(kinds); i++)
		if ((!kinds[i].command || strcmp(kinds[i].command, command) == 0) &&
		    strstr(usage, kinds[i].placeholder) && !strchr(usage, '='))
			return kinds[i].kind;
	return "text";
}

static const char *operand_kind(const struct command *command)
{
	return command->wraps_command ? "command" : kind_of(command->name, command->operands);
}

static void manual_option(const struct option_spec *spec)
{
	auto_free char *phrase = help_phrase(spec);

	printf("`--%s%s%s`\n: %s\n\n", spec->name, spec->value ? " " : "",
	       spec->value ? spec->value : "", phrase);
}

static const struct command *first_user(const struct option_set *wanted)
{
	const struct option_set *set;

	for (const struct command *const *entry = command_table; *entry; entry++)
		for (size_t i = 0; (set = command_set(*entry, i)); i++)
			if (set == wanted)
				return *entry;
	return NULL;
}

/* A set of several options stands in full under the first command that takes it. */
static void manual_set(const struct command *command, const struct option_set *set)
{
	if (first_user(set) != command && set->options[1].name) {
		printf("%s, as for `%s`\n: ", set->title, first_user(set)->name);
		for (const struct option_spec *spec = set->options; spec->name; spec++)
			printf("`--%s`%s", spec->name, spec[1].name ? ", " : "\n\n");
		return;
	}
	for (const struct option_spec *spec = set->options; spec->name; spec++)
		manual_option(spec);
}

static void print_manual(void)
{
	const struct option_set *set;

	for (const struct command *const *entry = command_table; *entry; entry++) {
		const struct command *command = *entry;
		auto_free char *synopsis = help_synopsis(command);

		printf("### %s\n\n%s.\n\n%s\n\n", synopsis, command->summary,
		       command->details ? command->details : "");
		for (size_t i = 0; (set = command_set(command, i)); i++)
			manual_set(command, set);
	}
}

/* In the single quotes of either shell. zsh's _arguments wants `escaped` behind a backslash. */
static void print_quoted(const char *text, const char *escaped)
{
	for (; *text; text++) {
		if (*text == '\'')
			fputs("'\\'", stdout);
		else if (strchr(escaped, *text))
			putchar('\\');
		putchar(*text);
	}
}

/* COMMAND|OPERAND-KIND|--flag --option=KIND ... */
static void print_bash(void)
{
	const struct option_set *set;

	puts("_outgate_table=(");
	for (const struct command *const *entry = command_table; *entry; entry++) {
		printf("\t'%s|%s|--help", (*entry)->name, operand_kind(*entry));
		for (size_t i = 0; (set = command_set(*entry, i)); i++)
			for (const struct option_spec *spec = set->options; spec->name; spec++)
				printf(" --%s%s%s", spec->name, spec->value ? "=" : "",
				       spec->value ? kind_of("", spec->value) : "");
		puts("'");
	}
	puts(")");
}

/* zshcompsys(1), under _arguments. */
static void zsh_option(const struct option_spec *spec)
{
	printf("\t\t'%s--%s%s[", spec->repeats ? "*" : "", spec->name, spec->value ? "=" : "");
	print_quoted(spec->help, "[]\\");
	putchar(']');
	if (spec->value) {
		putchar(':');
		print_quoted(spec->value, ":");
		printf(":_outgate_%s", kind_of("", spec->value));
	}
	puts("'");
}

static void print_zsh(void)
{
	const struct option_set *set;

	puts("_outgate_commands=(");
	for (const struct command *const *entry = command_table; *entry; entry++) {
		printf("\t'%s:", (*entry)->name);
		print_quoted((*entry)->summary, "");
		puts("'");
	}
	puts(")\n\n_outgate_look_up() {\n\tcase $1 in");
	for (const struct command *const *entry = command_table; *entry; entry++) {
		printf("\t'%s') operands=%s options=(\n", (*entry)->name, operand_kind(*entry));
		for (size_t i = 0; (set = command_set(*entry, i)); i++)
			for (const struct option_spec *spec = set->options; spec->name; spec++)
				zsh_option(spec);
		puts("\t) ;;");
	}
	puts("\t*) return 1 ;;\n\tesac\n}");
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*print)(void);
	} forms[] = { { "manual", print_manual }, { "bash", print_bash }, { "zsh", print_zsh } };

	for (size_t i = 0; argc == 2 && i < ARRAY_SIZE(forms); i++) {
		if (strcmp(argv[1], forms[i].name) == 0) {
			forms[i].print();
			return fflush(stdout) != 0 || ferror(stdout);
		}
	}
	fputs("usage: describe manual|bash|zsh\n", stderr);
	return STATUS_USAGE;
}
