#include "gateway/cli/help.h"

#include "base/cursor.h"

#define WIDTH 80
#define OPTION_COLUMN 30
#define SUMMARY_COLUMN 19

/* Fills lines word by word. The first starts at `column`, and the others at `indent`. */
static void print_wrapped(FILE *out, struct cursor text, size_t column, size_t indent)
{
	struct cursor word;

	while (cursor_split(&text, ' ', &word)) {
		if (column > indent && column + 1 + word.size > WIDTH) {
			fputc('\n', out);
			column = 0;
		}
		column += (size_t)fprintf(out, "%*s%.*s",
					  column < indent ? (int)(indent - column) : !!column, "",
					  (int)word.size, word.data);
	}
	fputc('\n', out);
}

char *help_synopsis(const struct command *command)
{
	return mem_printf("outgate %s%s%s%s", command->name, command->sets[0] ? " [OPTIONS]" : "",
			  command->operands ? " " : "", command->operands ? command->operands : "");
}

char *help_phrase(const struct option_spec *spec)
{
	return mem_printf("%s%s", spec->help, spec->value && spec->repeats ? " (repeats)" : "");
}

static void print_options(FILE *out, const struct option_set *set)
{
	fprintf(out, "\n%s:\n", set->title);
	for (const struct option_spec *spec = set->options; spec->name; spec++) {
		auto_free char *help = help_phrase(spec);
		int column = fprintf(out, "  --%s %s", spec->name, spec->value ? spec->value : "");

		if (column >= OPTION_COLUMN) {
			fputc('\n', out);
			column = 0;
		}
		print_wrapped(out, cursor_of_text(help), (size_t)column, OPTION_COLUMN);
	}
}

void help_command(FILE *out, const struct command *command)
{
	struct cursor details = cursor_of_text(command->details ? command->details : ""), line;
	auto_free char *synopsis = help_synopsis(command);
	const struct option_set *set;

	fprintf(out, "Usage: %s\n\n%s.\n", synopsis, command->summary);
	if (details.size)
		fputc('\n', out);
	while (cursor_split(&details, '\n', &line))
		print_wrapped(out, line, 0, 0);
	for (size_t i = 0; (set = command_set(command, i)); i++)
		print_options(out, set);
}

bool help_in_group(const struct command *command, const char *group)
{
	struct cursor name = cursor_of_text(command->name);

	return cursor_accept(&name, group) && cursor_accept(&name, " ");
}

void help_overview(FILE *out, const char *group)
{
	fputs("Usage: outgate COMMAND [OPTIONS]\n\n", out);
	if (!group)
		fputs("An egress gateway for sandboxes that run code nobody reviewed.\n\n"
		      "    outgate run --allow example.com -- curl https://example.com/\n\n",
		      out);
	for (const struct command *const *entry = command_table; *entry; entry++)
		if (!group || help_in_group(*entry, group))
			print_wrapped(out, cursor_of_text((*entry)->summary),
				      (size_t)fprintf(out, "  %s", (*entry)->name), SUMMARY_COLUMN);
	fputs("\n`outgate COMMAND --help` lists a command's options.\n", out);
}
