/*
 * A function that can fail takes a struct error last, and returns -1 or NULL once it has filled it.
 * The message names the cause and, where there is one, the cure. Only a command prints it.
 */
#pragma once

#define must_check __attribute__((warn_unused_result))
#define printf_like(format_at, arguments_at) \
	__attribute__((format(printf, format_at, arguments_at)))

struct error {
	char text[1024];
};

/* These keep errno. */
printf_like(2, 3) void error_format(struct error *err, const char *format, ...);
printf_like(2, 3) void error_format_errno(struct error *err, const char *format, ...);
printf_like(2, 3) void error_format_prefix(struct error *err, const char *format, ...);

static inline int error_result(void)
{
	return -1;
}

/* Each of these is -1, for `return error_set(err, ...)`. */
#define error_set(...) (error_format(__VA_ARGS__), error_result())
/* Appends ": " and the text of errno. */
#define error_errno(...) (error_format_errno(__VA_ARGS__), error_result())
/* Puts the text and ": " before the message that err already holds. */
#define error_prefix(...) (error_format_prefix(__VA_ARGS__), error_result())
