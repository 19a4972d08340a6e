/* A pip.conf, a requirements file, or what `pip config list` prints. */
#include "base/ascii.h"
#include "policy/import/reader.h"

enum pip_setting {
	PIP_OTHER,
	PIP_INDEX,
	PIP_EXTRA,
	PIP_NO_INDEX,
	PIP_PROXY,
	PIP_INCLUDE,
	PIP_DIRECT, /* a package that is named by its URL */
};

/* A requirement that pip fetches from where it says: `URL`, `-e URL` or `name @ URL` (PEP 508). */
static bool is_direct(struct cursor line)
{
	struct cursor rest = line;

	cursor_before(&rest, "@=:#");
	if (cursor_accept(&rest, "@") || cursor_accept(&line, "-e ") ||
	    cursor_accept(&line, "--editable"))
		return cursor_find(rest, "://") && !cursor_find(line, "file://");
	cursor_before(&line, "=: \t");
	return cursor_accept(&line, "://") && !cursor_accept(&line, "/");
}

/* Consumes `index-url =`, `global.index-url=` or, as in a requirements file, `--index-url`. */
static enum pip_setting take_pip_key(struct cursor *line)
{
	static const struct {
		const char *key;
		enum pip_setting setting;
	} keys[] = {
		{ "index-url", PIP_INDEX },
		{ "i", PIP_INDEX },
		{ "extra-index-url", PIP_EXTRA },
		{ "find-links", PIP_EXTRA },
		{ "f", PIP_EXTRA },
		{ "no-index", PIP_NO_INDEX },
		{ "proxy", PIP_PROXY },
		{ "r", PIP_INCLUDE },
		{ "requirement", PIP_INCLUDE },
		{ "c", PIP_INCLUDE },
		{ "constraint", PIP_INCLUDE },
	};
	auto_free char *name = NULL;
	struct cursor key, section;

	cursor_span(line, ascii_is_blank);
	cursor_accept(line, ":env:");
	key = cursor_before(line, "=: \t");
	cursor_span(line, ascii_is_blank);
	if (!cursor_accept(line, "="))
		cursor_accept(line, ":");
	while (cursor_until(&key, '.', &section) || cursor_accept(&key, "-"))
		continue;
	name = mem_strndup(key.data, key.size);
	for (char *c = name; (c = strchr(c, '_'));)
		*c = '-';
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (strcasecmp(name, keys[i].key) == 0)
			return keys[i].setting;
	return PIP_OTHER;
}

static void read_pip_urls(struct import *import, struct import_place place, struct cursor value)
{
	auto_free char *urls = NULL;
	struct cursor word;

	/* `pip config list` quotes the whole value, and spells its newlines \n. */
	value = import_trim(value);
	urls = mem_strndup(value.data, value.size);
	for (char *c = urls; (c = strstr(c, "\\n"));)
		c[0] = c[1] = ' ';
	value = cursor_of_text(urls);
	while (import_next_word(&value, &word))
		import_url(import, place, word);
}

static bool is_off(struct cursor value)
{
	value = import_trim(value);
	return cursor_is_nocase(value, "false") || cursor_is_nocase(value, "no") ||
	       cursor_is_nocase(value, "off") || cursor_is(value, "0");
}

static bool has_rule_for(const struct import *import, const char *host)
{
	for (size_t i = 0; i < import->rule_count; i++)
		if (strcmp(import->rules[i].pattern.name.text, host) == 0)
			return true;
	return false;
}

int import_pip(struct import *import, struct import_place place, struct cursor text,
	       struct error *err)
{
	enum pip_setting setting = PIP_OTHER;
	bool replaces_pypi = false, is_for_pip = false;
	size_t key_indent = SIZE_MAX;
	struct cursor line;

	while (import_next_line(&text, &place, &line)) {
		size_t indent = cursor_span(&line, ascii_is_blank).size;

		if (import_is_ini_comment(line))
			continue;
		/* Only a line that is indented further than its key continues a value. */
		if (indent <= key_indent) {
			key_indent = line.data[0] == '[' ? SIZE_MAX : indent;
			is_for_pip |= cursor_is(import_trim(line), "[global]");
			setting = is_direct(line) ? PIP_DIRECT : take_pip_key(&line);
		}
		is_for_pip |= setting != PIP_OTHER;
		replaces_pypi |= setting == PIP_INDEX || (setting == PIP_NO_INDEX && !is_off(line));
		if (setting == PIP_INDEX || setting == PIP_EXTRA)
			read_pip_urls(import, place, line);
		else if (setting == PIP_PROXY)
			import_note(import, place, IMPORT_PROXY_NOTE);
		else if (setting == PIP_INCLUDE)
			import_lose(import, place, "this names another file; import that file too");
		else if (setting == PIP_DIRECT && indent == key_indent)
			import_lose(
				import, place,
				"this package comes from a URL of its own; allow that host by hand");
	}
	/* PyPI's files are on a second host, which no setting names. */
	if ((is_for_pip && !replaces_pypi) || has_rule_for(import, "pypi.org"))
		import->preset = "python";
	return 0;
}
