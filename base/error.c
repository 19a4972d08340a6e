#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

printf_like(3, 0) static void compose(struct error *err, const char *tail, const char *format,
				      va_list arguments)
{
	struct error composed;
	int saved = errno;
	size_t used;

	vsnprintf(composed.text, sizeof(composed.text), format, arguments);
	used = strlen(composed.text);
	if (tail && snprintf(composed.text + used, sizeof(composed.text) - used, ": %s", tail) < 0)
		composed.text[used] = '\0';
	*err = composed;
	errno = saved;
}

void error_format(struct error *err, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	compose(err, NULL, format, arguments);
	va_end(arguments);
}

void error_format_errno(struct error *err, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	compose(err, errno == EMFILE ? "too many open files; raise `ulimit -n`" : strerror(errno),
		format, arguments);
	va_end(arguments);
}

void error_format_prefix(struct error *err, const char *format, ...)
{
	const struct error cause = *err;
	va_list arguments;

	va_start(arguments, format);
	compose(err, cause.text, format, arguments);
	va_end(arguments);
}
