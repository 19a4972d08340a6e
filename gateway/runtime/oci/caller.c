#include "gateway/runtime/oci/caller.h"

#include "base/file.h"

#define PROC_FILE_MAX (2 << 20)

/* Leaves `text` empty if it cannot be read. */
static void read_proc(pid_t pid, const char *name, struct buffer *text)
{
	auto_free char *path = mem_printf("/proc/%d/%s", pid, name);
	struct error ignored;

	if (file_read(path, PROC_FILE_MAX, text, &ignored) < 0)
		buffer_free(text);
}

pid_t caller_parent_of(pid_t pid)
{
	auto_buffer struct buffer status = { 0 };
	struct cursor lines, line;
	uint64_t parent;

	read_proc(pid, "status", &status);
	for (lines = buffer_view(&status); cursor_split(&lines, '\n', &line);)
		if (cursor_accept(&line, "PPid:\t") && cursor_decimal(&line, INT32_MAX, &parent))
			return (pid_t)parent;
	return 0;
}

char *caller_option(pid_t pid, const char *short_form, const char *long_form)
{
	auto_buffer struct buffer text = { 0 };
	struct cursor words, word;

	read_proc(pid, "cmdline", &text);
	for (words = buffer_view(&text); cursor_split(&words, '\0', &word);) {
		if (!cursor_accept(&word, long_form) && !cursor_accept(&word, short_form))
			continue;
		if (word.size ? cursor_accept(&word, "=") : cursor_split(&words, '\0', &word))
			return mem_strndup(word.data, word.size);
	}
	return NULL;
}
