#include "gateway/worker/secrets/unescape.h"

#include <ctype.h>

#include "base/ascii.h"
#include "base/cleanup.h"
#include "gateway/http/syntax.h"

#define ENTITY_NAME_MAX 6
#define ENTITY_DIGITS_MAX 7
#define UNICODE_LAST 0x10ffff

/* The HTML Standard, 13.5: the names that ASCII's punctuation has. */
static const struct {
	const char *name;
	uint8_t byte;
} entities[] = {
	{ "amp", '&' },	   { "lt", '<' },     { "gt", '>' },	 { "quot", '"' },
	{ "apos", '\'' },  { "sol", '/' },    { "plus", '+' },	 { "equals", '=' },
	{ "excl", '!' },   { "num", '#' },    { "dollar", '$' }, { "percnt", '%' },
	{ "lpar", '(' },   { "rpar", ')' },   { "ast", '*' },	 { "comma", ',' },
	{ "period", '.' }, { "colon", ':' },  { "semi", ';' },	 { "quest", '?' },
	{ "commat", '@' }, { "lbrack", '[' }, { "lsqb", '[' },	 { "bsol", '\\' },
	{ "rbrack", ']' }, { "rsqb", ']' },   { "Hat", '^' },	 { "lowbar", '_' },
	{ "grave", '`' },  { "lbrace", '{' }, { "lcub", '{' },	 { "vert", '|' },
	{ "rbrace", '}' }, { "rcub", '}' },   { "Tab", '\t' },
};

/* The text of an escape, which may itself be escaped. */
struct source {
	struct cursor text;
	struct layers layers;
	bool ran_out;
};

static bool read_escape(struct source *from, enum escaping escaping, struct unescaped *out);

/* Takes one escape of `escaping` if *out, which has just been read from `from`, begins one. */
static void undo(struct source *from, enum escaping escaping, struct unescaped *out)
{
	struct cursor literal = from->text;

	if (escaping && out->bytes[0] == escaping && !read_escape(from, escaping, out))
		from->text = literal;
}

static struct unescaped read_unit(struct source *from)
{
	struct source plain = { from->text };
	struct unescaped unit = { .size = 1 };

	plain.ran_out = !cursor_u8(&plain.text, unit.bytes);
	undo(&plain, from->layers.outer, &unit);
	from->text = plain.text;
	from->ran_out |= plain.ran_out;
	return unit;
}

/* 0 at the end, which no escape holds. */
static uint8_t read_byte(struct source *from)
{
	uint8_t byte;

	if (!from->layers.outer && cursor_u8(&from->text, &byte))
		return byte;
	return read_unit(from).bytes[0];
}

static bool is_byte(uint32_t byte, struct unescaped *out)
{
	*out = (struct unescaped){ { (uint8_t)byte }, 1 };
	return true;
}

/* RFC 3629 3 */
static bool is_character(uint32_t character, struct unescaped *out)
{
	if (character < 0x80)
		return is_byte(character, out);
	if (character > UNICODE_LAST)
		return false;
	out->size = character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
	for (size_t i = out->size - 1; i; i--, character >>= 6)
		out->bytes[i] = 0x80 | (character & 0x3f);
	out->bytes[0] = (uint8_t)(0xf00 >> out->size | character);
	return true;
}

static bool read_hex(struct source *from, int digits, uint32_t *number)
{
	for (*number = 0; digits; digits--) {
		int digit = ascii_hex_value(read_byte(from));

		if (digit < 0)
			return false;
		*number = *number << 4 | (uint32_t)digit;
	}
	return true;
}

/* RFC 8259 7: a character beyond U+FFFF is a pair of surrogates. */
static bool read_utf16(struct source *from, struct unescaped *out)
{
	uint32_t high, low;

	if (!read_hex(from, 4, &high))
		return false;
	if (high >> 10 != 0xd800 >> 10)
		return is_character(high, out);
	if (read_byte(from) != '\\')
		return false;
	return read_byte(from) == 'u' && read_hex(from, 4, &low) &&
	       is_character(0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff)), out);
}

static bool read_backslash(struct source *from, struct unescaped *out)
{
	uint8_t kind = read_byte(from);
	uint32_t byte;

	if (kind == 'u')
		return read_utf16(from, out);
	if (kind == 'x')
		return read_hex(from, 2, &byte) && is_byte(byte, out);
	if (kind == 't')
		return is_byte('\t', out);
	return (ispunct(kind) || kind == ' ') && is_byte(kind, out);
}

/* What follows "&#". */
static bool read_numbered_entity(struct source *from, struct unescaped *out)
{
	uint8_t byte = read_byte(from);
	int base = tolower(byte) == 'x' ? 16 : 10, digits = 0;
	uint32_t number = 0;

	for (byte = base == 16 ? read_byte(from) : byte; byte != ';'; byte = read_byte(from)) {
		int digit = ascii_hex_value(byte);

		if (digit < 0 || digit >= base || ++digits > ENTITY_DIGITS_MAX)
			return false;
		number = number * base + digit;
	}
	return digits && is_character(number, out);
}

static bool read_entity(struct source *from, struct unescaped *out)
{
	char name[ENTITY_NAME_MAX + 1] = "";
	uint8_t byte = read_byte(from);

	if (byte == '#')
		return read_numbered_entity(from, out);
	for (size_t size = 0; size < ENTITY_NAME_MAX && isalpha(byte); byte = read_byte(from))
		name[size++] = (char)byte;
	for (size_t i = 0; i < ARRAY_SIZE(entities) && byte == ';'; i++)
		if (strcmp(name, entities[i].name) == 0)
			return is_byte(entities[i].byte, out);
	return false;
}

/* What follows the character that begins an escape. Leaves *out alone if it is none. */
static bool read_escape(struct source *from, enum escaping escaping, struct unescaped *out)
{
	uint32_t byte;

	if (escaping == ESCAPING_BACKSLASH)
		return read_backslash(from, out);
	if (escaping == ESCAPING_HTML)
		return read_entity(from, out);
	return read_hex(from, 2, &byte) && is_byte(byte, out);
}

bool unescape_next(struct cursor *text, struct layers layers, struct unescaped *out)
{
	struct source from = { *text, layers };

	*out = read_unit(&from);
	undo(&from, layers.inner, out);
	*text = from.text;
	return !from.ran_out;
}
