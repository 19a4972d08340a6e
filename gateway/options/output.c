#include <stdarg.h>

#include "base/text.h"
#include "gateway/options/command.h"

void cli_message(const char *format, ...)
{
	auto_free char *printable = NULL;
	char text[4096];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	printable = text_printable(text);
	fprintf(stderr, "outgate: %s\n", printable);
}

int cli_fail(const struct error *err, int status)
{
	cli_message("%s", err->text);
	return status;
}

void cli_print_json(const json_t *value)
{
	auto_buffer struct buffer text = { 0 };

	json_add_printable(&text, value);
	puts(buffer_text(&text));
}
