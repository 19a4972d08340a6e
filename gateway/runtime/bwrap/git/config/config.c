#include "gateway/runtime/bwrap/git/config/config.h"

#include <ctype.h>

#include "base/ascii.h"
#include "base/memory.h"

#define KEY_MAX 1024 /* each setting has a copy of its header */
#define SETTINGS_MAX 65536
#define END (-1)

/* Narrower than isspace(), as in git. */
static bool is_space(int c)
{
	return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

static bool is_name_part(uint8_t c)
{
	return isalnum(c) || c == '-';
}

static bool is_section_part(uint8_t c)
{
	return is_name_part(c) || c == '.';
}

/* The next character of the line, or END once its LF or CRLF has been consumed. */
static int next(struct cursor *rest)
{
	uint8_t c;

	return cursor_accept(rest, "\r\n") || !cursor_u8(rest, &c) || c == '\n' ? END : c;
}

static void skip_line(struct cursor *rest)
{
	while (next(rest) != END)
		continue;
}

static void add_character(struct buffer *out, int c)
{
	buffer_add(out, &(uint8_t){ (uint8_t)c }, 1);
}

static void add_lower(struct buffer *out, struct cursor word)
{
	for (size_t i = 0; i < word.size; i++)
		add_character(out, tolower(word.data[i]));
}

/* After the `[`. */
static bool read_stem(struct cursor *rest, struct buffer *stem)
{
	int c;

	add_lower(stem, cursor_span(rest, is_section_part));
	c = next(rest);
	if (c == ']')
		return stem->size > 0;
	if (!is_space(c))
		return false;
	while (is_space(c))
		c = next(rest);
	if (c != '"')
		return false;
	add_character(stem, '.');
	while ((c = next(rest)) != '"') {
		if (c == '\\')
			c = next(rest);
		if (c == END)
			return false;
		add_character(stem, c);
	}
	return next(rest) == ']';
}

static const char escape_letters[] = "tbn\\\"", escaped[] = "\t\b\n\\\"";

/* After the backslash. At the end of a line, it joins the next. */
static bool read_escape(struct cursor *rest, struct buffer *value)
{
	int c = next(rest);
	const char *letter = c == END ? NULL : strchr(escape_letters, c);

	if (letter)
		add_character(value, escaped[letter - escape_letters]);
	return letter || c == END;
}

/* After the `=`. Spaces at either end do not count, unless they are quoted. */
static bool read_value(struct cursor *rest, struct buffer *value)
{
	bool quoted = false;
	size_t kept = 0;

	for (int c; (c = next(rest)) != END;) {
		if (!quoted && (c == '#' || c == ';')) {
			skip_line(rest);
			break;
		}
		if (!quoted && is_space(c)) {
			if (value->size)
				add_character(value, c);
			continue;
		}
		if (c == '"')
			quoted = !quoted;
		else if (c != '\\')
			add_character(value, c);
		else if (!read_escape(rest, value))
			return false;
		kept = value->size;
	}
	value->size = kept;
	return !quoted;
}

static size_t offset(const struct git_config *config, const struct cursor *rest)
{
	return config->text.size - rest->size;
}

static bool read_header(struct git_config *config, struct cursor *rest)
{
	auto_buffer struct buffer stem = { 0 };
	size_t start = offset(config, rest);

	if (!cursor_accept(rest, "[") || !read_stem(rest, &stem) || stem.size > KEY_MAX)
		return false;
	config->headers = mem_grow(config->headers, config->header_count, sizeof(*config->headers));
	config->headers[config->header_count++] = (struct git_header){
		.stem = mem_strdup(buffer_text(&stem)),
		.start = start,
		.end = offset(config, rest),
	};
	return true;
}

/* `[a.b "c"]` and `[a "b.c"]` are one section: the first dot of the stem divides it. */
static void name_setting(struct git_setting *setting, const char *stem, const char *name)
{
	size_t size = strcspn(stem, ".");

	setting->key = mem_printf("%s.%s", stem, name);
	setting->section = mem_strndup(stem, size);
	setting->subsection = stem[size] ? mem_strdup(stem + size + 1) : NULL;
	setting->name = mem_strdup(name);
}

static bool read_setting(struct git_config *config, struct cursor *rest)
{
	auto_buffer struct buffer name = { 0 }, value = { 0 };
	struct git_setting setting = { .start = offset(config, rest) };
	int c;

	if (!config->header_count || !isalpha(rest->data[0]))
		return false;
	add_lower(&name, cursor_span(rest, is_name_part));
	cursor_span(rest, ascii_is_blank);
	c = next(rest);
	if (name.size > KEY_MAX || (c != END && (c != '=' || !read_value(rest, &value))))
		return false;
	setting.header = config->header_count - 1;
	name_setting(&setting, config->headers[setting.header].stem, buffer_text(&name));
	setting.value = c == END ? NULL : mem_strdup(buffer_text(&value));
	setting.end = offset(config, rest);
	config->settings = mem_grow(config->settings, config->count, sizeof(*config->settings));
	config->settings[config->count++] = setting;
	return true;
}

static bool read_item(struct git_config *config, struct cursor *rest)
{
	uint8_t first = rest->data[0];

	if (is_space(first))
		return cursor_skip(rest, 1);
	if (first == '#' || first == ';') {
		skip_line(rest);
		return true;
	}
	return first == '[' ? read_header(config, rest) : read_setting(config, rest);
}

static size_t line_at(struct cursor text, size_t place)
{
	size_t line = 1;

	for (size_t i = 0; i < place; i++)
		line += text.data[i] == '\n';
	return line;
}

int git_config_parse(struct git_config *config, struct cursor text, struct error *err)
{
	struct cursor rest = text;

	*config = (struct git_config){ 0 };
	if (!text.size)
		return 0;
	if (memchr(text.data, '\0', text.size))
		return error_set(err, "it holds a NUL");
	buffer_add_cursor(&config->text, text);
	cursor_skip_bom(&rest);
	while (rest.size) {
		size_t place = offset(config, &rest);

		if (!read_item(config, &rest))
			return error_set(err, "line %zu is not in git's syntax",
					 line_at(text, place));
		if (config->count > SETTINGS_MAX)
			return error_set(err, "it has more than %d settings", SETTINGS_MAX);
	}
	return 0;
}

void git_config_free(struct git_config *config)
{
	git_config_each(setting, config) {
		free(setting->key);
		free(setting->section);
		free(setting->subsection);
		free(setting->name);
		free(setting->value);
	}
	for (size_t i = 0; i < config->header_count; i++)
		free(config->headers[i].stem);
	free(config->settings);
	free(config->headers);
	buffer_free(&config->text);
	*config = (struct git_config){ 0 };
}

const char *git_config_value(const struct git_config *config, const char *key)
{
	for (size_t i = config->count; i--;)
		if (strcmp(config->settings[i].key, key) == 0)
			return config->settings[i].value;
	return NULL;
}

bool git_same_value(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

void git_config_write_header(struct buffer *out, const struct git_setting *setting)
{
	buffer_printf(out, "[%s%s", setting->section, setting->subsection ? " \"" : "");
	for (const char *c = setting->subsection; c && *c; c++)
		buffer_printf(out, "%s%c", *c == '"' || *c == '\\' ? "\\" : "", *c);
	buffer_add_text(out, setting->subsection ? "\"]\n" : "]\n");
}

static bool needs_quotes(const char *value)
{
	return value[0] &&
	       (value[0] == ' ' || value[strlen(value) - 1] == ' ' || strpbrk(value, "#;\r"));
}

void git_config_write_value(struct buffer *out, const char *name, const char *value)
{
	const char *quote = value && needs_quotes(value) ? "\"" : "";

	buffer_printf(out, "\t%s%s%s", name, value ? " = " : "", quote);
	for (const char *c = value; c && *c; c++) {
		const char *special = strchr(escaped, *c);

		if (special)
			add_character(out, '\\');
		add_character(out, special ? escape_letters[special - escaped] : *c);
	}
	buffer_printf(out, "%s\n", quote);
}

void git_config_write(struct buffer *out, const struct git_setting *setting, const char *value)
{
	git_config_write_header(out, setting);
	git_config_write_value(out, setting->name, value);
}
