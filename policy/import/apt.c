/* Both styles of sources.list(5), and the lists of apt-transport-mirror(1). */
#include "base/ascii.h"
#include "policy/import/reader.h"

static void read_uri(struct import *import, struct import_place place, struct cursor uri)
{
	if (cursor_accept(&uri, "mirror+") || cursor_accept(&uri, "mirror:"))
		import_lose(import, place, "this names a list of mirrors; import that list too");
	else
		import_url(import, place, import_trim(uri));
}

/* What follows `deb`: [ OPTIONS ] URI SUITE ... */
static void read_source(struct import *import, struct import_place place, struct cursor line)
{
	struct cursor options, uri;

	cursor_span(&line, ascii_is_blank);
	if ((cursor_accept(&line, "[") && !cursor_until(&line, ']', &options)) ||
	    !import_next_word(&line, &uri))
		import_lose(import, place, "this source has no URI");
	else
		read_uri(import, place, uri);
}

/* Whether the deb822 stanza that starts the text has `Enabled: no`. */
static bool is_disabled(struct cursor text)
{
	static const char *const refusals[] = { "no", "false", "off", "without", "disable", "0" };
	struct cursor line, field;

	while (cursor_split(&text, '\n', &line) && import_trim(line).size)
		if (cursor_until(&line, ':', &field) && cursor_is_nocase(field, "Enabled"))
			for (size_t i = 0; i < ARRAY_SIZE(refusals); i++)
				if (cursor_is_nocase(import_trim(line), refusals[i]))
					return true;
	return false;
}

static bool is_url(struct cursor word)
{
	return cursor_accept(&word, "http://") || cursor_accept(&word, "https://");
}

struct stanza {
	bool started, disabled;
	struct cursor field; /* the one that an indented line continues */
};

static void read_line(struct import *import, struct import_place place, struct cursor line,
		      struct stanza *stanza)
{
	bool continues = ascii_is_blank(line.data[0]) && stanza->field.size;
	struct cursor rest = line, word;

	if (!import_next_word(&rest, &word))
		return;
	if (!continues && (cursor_is(word, "deb") || cursor_is(word, "deb-src"))) {
		read_source(import, place, rest);
	} else if (!continues && is_url(word)) {
		read_uri(import, place, word);
	} else if (!continues &&
		   !(cursor_find(word, ":") && cursor_until(&line, ':', &stanza->field))) {
		import_lose(import, place, "this is neither a `deb` line nor a field of a source");
	} else if (!stanza->disabled && cursor_is_nocase(import_trim(stanza->field), "URIs")) {
		while (import_next_word(&line, &word))
			read_uri(import, place, word);
	}
}

int import_apt(struct import *import, struct import_place place, struct cursor text,
	       struct error *err)
{
	struct stanza stanza = { 0 };
	struct cursor line;

	for (struct cursor from = text; import_next_line(&text, &place, &line); from = text) {
		if (!import_trim(line).size) {
			stanza = (struct stanza){ 0 };
			continue;
		}
		if (!stanza.started)
			stanza = (struct stanza){ true, is_disabled(from) };
		read_line(import, place, line, &stanza);
	}
	return 0;
}
