#include "gateway/runtime/oci/options.h"

#include "base/ascii.h"

/* The value is the rest of the line, and needs no quotes. */
static char *parse_line(struct cursor line)
{
	const char *name = cursor_accept(&line, "--task")      ? "--task"
			   : cursor_accept(&line, "--label")   ? "--label"
			   : cursor_accept(&line, "--publish") ? "--publish"
							       : NULL;

	if (!name || !(cursor_accept(&line, "=") || cursor_span(&line, ascii_is_space).size) ||
	    !line.size || memchr(line.data, '\0', line.size))
		return NULL;
	return mem_printf("%s=%.*s", name, (int)line.size, line.data);
}

int oci_options_parse(struct cursor text, const char *path, struct strings *words,
		      struct error *err)
{
	struct cursor line;

	cursor_skip_bom(&text);
	for (unsigned int number = 1; cursor_split(&text, '\n', &line); number++) {
		char *word;

		line = cursor_trim(line, ascii_is_space);
		if (!line.size || line.data[0] == '#')
			continue;
		word = parse_line(line);
		if (!word)
			return error_set(
				err,
				"%s:%u: expected --task NAME, --label KEY=VALUE or --publish 8080:80, "
				"in UTF-8; only the wrapper's own arguments can set other options",
				path, number);
		strings_take(words, word);
	}
	return 0;
}
