#include "gateway/tools/log/report/table.h"

#include <inttypes.h>
#include <stdarg.h>
#include <sys/param.h>

#include "base/memory.h"
#include "base/text.h"

#define BATCH_ROWS 2000
#define GUTTER 2

bool table_wants_colour(void)
{
	const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");

	return isatty(STDOUT_FILENO) && !(refusal && *refusal) &&
	       !(terminal && strcmp(terminal, "dumb") == 0);
}

static size_t count_characters(struct cursor text)
{
	size_t count = 0;

	for (size_t i = 0; i < text.size; i++)
		count += (text.data[i] & 0xc0) != 0x80;
	return count;
}

static void widen(struct table *table, size_t column, struct cursor text)
{
	size_t width = count_characters(text);

	if (width <= TABLE_WIDTH_MAX)
		table->widths[column] = MAX(table->widths[column], width);
}

static void add_styled(struct buffer *out, bool colour, struct cursor style, struct cursor text)
{
	colour &= style.size && text.size;
	if (colour) {
		buffer_add_text(out, "\033[");
		buffer_add_cursor(out, style);
		buffer_add_text(out, "m");
	}
	buffer_add_cursor(out, text);
	buffer_add_text(out, colour ? "\033[0m" : "");
}

static void add_spaces(struct buffer *out, size_t count)
{
	memset(buffer_reserve(out, count), ' ', count);
	out->size += count;
}

static void add_cell(const struct table *table, struct buffer *out, size_t column,
		     struct cursor style, struct cursor text)
{
	size_t padding = table->widths[column] - MIN(count_characters(text), table->widths[column]);
	bool right = *table->titles[column] == '>';

	add_spaces(out, right ? padding : 0);
	add_styled(out, table->colour, style, text);
	add_spaces(out, GUTTER + (right ? 0 : padding));
	if (table->titles[column + 1])
		return;
	while (out->size && buffer_text(out)[out->size - 1] == ' ')
		out->size--;
	buffer_add_text(out, "\n");
}

static void add_titles(struct table *table, struct buffer *out)
{
	for (size_t i = 0; table->titles[i]; i++) {
		struct cursor title = cursor_of_text(table->titles[i]);

		cursor_accept(&title, ">");
		widen(table, i, title);
		add_cell(table, out, i, cursor_of_text(STYLE_BOLD), title);
	}
	table->titled = true;
}

/* `cells` holds a style and a printable text for each, both ended by a newline. */
void table_flush(struct table *table)
{
	struct cursor cells, style, text;
	auto_buffer struct buffer out = { 0 };

	if (!table->rows)
		return;
	cells = cursor_of_text(buffer_text(&table->cells));
	if (!table->titled)
		add_titles(table, &out);
	for (size_t i = 0; cursor_until(&cells, '\n', &style) && cursor_until(&cells, '\n', &text);
	     i = table->titles[i + 1] ? i + 1 : 0)
		add_cell(table, &out, i, style, text);
	fputs(buffer_text(&out), table->out);
	buffer_free(&table->cells);
	table->rows = 0;
}

void table_add(struct table *table, const char *style, const char *text)
{
	struct buffer *cells = &table->cells;
	size_t start;

	buffer_add_text(cells, style);
	buffer_add_text(cells, "\n");
	start = cells->size;
	text_add_printable(cells, cursor_of_text(text));
	widen(table, table->column, cursor_of(buffer_text(cells) + start, cells->size - start));
	buffer_add_text(cells, "\n");
	if (table->titles[++table->column])
		return;
	table->column = 0;
	if (++table->rows == BATCH_ROWS)
		table_flush(table);
}

void table_add_number(struct table *table, const char *style, uint64_t number)
{
	char digits[sizeof("18446744073709551615")];

	snprintf(digits, sizeof(digits), "%" PRIu64, number);
	table_add(table, number ? style : STYLE_DIM, digits);
}

void table_print(FILE *out, bool colour, const char *style, const char *format, ...)
{
	auto_buffer struct buffer line = { 0 };
	auto_free char *text = NULL, *printable = NULL;
	va_list arguments;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		text = NULL;
	va_end(arguments);
	printable = text_printable(mem_check(text));
	add_styled(&line, colour, cursor_of_text(style), cursor_of_text(printable));
	fputs(buffer_text(&line), out);
}
