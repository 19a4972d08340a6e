#include "base/text.h"

#include "base/memory.h"

bool text_next_character(struct cursor *from, uint32_t *character)
{
	static const uint32_t least[] = { 0, 0x80, 0x800, 0x10000 };
	struct cursor rest = *from;
	unsigned int following;
	uint32_t value;
	uint8_t byte;

	if (!cursor_u8(&rest, &byte) || (byte >= 0x80 && byte < 0xc0) || byte >= 0xf8)
		return false;
	following = (byte >= 0xc0) + (byte >= 0xe0) + (byte >= 0xf0);
	value = following ? byte & (0x3fU >> following) : byte;
	for (unsigned int i = 0; i < following; i++) {
		if (!cursor_u8(&rest, &byte) || (byte & 0xc0) != 0x80)
			return false;
		value = value << 6 | (byte & 0x3f);
	}
	if (value < least[following] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
		return false;
	*character = value;
	*from = rest;
	return true;
}

/* Controls, zero-width characters, line separators and changes of direction. */
static bool is_invisible(uint32_t c)
{
	return c < 0x20 || (c >= 0x7f && c <= 0x9f) || c == 0x61c || (c >= 0x200b && c <= 0x200f) ||
	       (c >= 0x2028 && c <= 0x202e) || (c >= 0x2060 && c <= 0x2069) || c == 0xfeff;
}

static bool is_plain(uint8_t byte)
{
	return byte >= 0x20 && byte < 0x7f && byte != '"' && byte != '\\';
}

static void add_escaped(struct buffer *out, struct cursor bytes, bool json)
{
	for (;;) {
		struct cursor before;
		uint32_t c;
		uint8_t byte;

		buffer_add_cursor(out, cursor_span(&bytes, is_plain));
		before = bytes;
		if (!text_next_character(&bytes, &c)) {
			if (!cursor_u8(&bytes, &byte))
				return;
			buffer_printf(out, json ? "\\\\x%02x" : "\\x%02x", byte);
		} else if (is_invisible(c)) {
			buffer_printf(out, json || c >= 0x80 ? "\\u%04x" : "\\x%02x", c);
		} else {
			buffer_add_text(out, json && c < 0x80 ? "\\" : "");
			buffer_add(out, before.data, before.size - bytes.size);
		}
	}
}

void text_add_printable(struct buffer *out, struct cursor bytes)
{
	add_escaped(out, bytes, false);
}

char *text_printable(const char *text)
{
	auto_buffer struct buffer out = { 0 };

	text_add_printable(&out, cursor_of_text(text));
	return mem_strdup(buffer_text(&out));
}

void text_add_json(struct buffer *out, struct cursor bytes)
{
	buffer_add_text(out, "\"");
	add_escaped(out, bytes, true);
	buffer_add_text(out, "\"");
}

void text_add_hex(struct buffer *out, struct cursor bytes)
{
	static const char digits[] = "0123456789abcdef";
	uint8_t *to = buffer_reserve(out, bytes.size * 2);

	for (size_t i = 0; i < bytes.size; i++) {
		*to++ = (uint8_t)digits[bytes.data[i] >> 4];
		*to++ = (uint8_t)digits[bytes.data[i] & 15];
	}
	out->size += bytes.size * 2;
}

void text_add_shell_word(struct buffer *out, const char *word)
{
	static const char plain[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-./:,@";
	const char *quote = *word && !word[strspn(word, plain)] ? "" : "'";

	buffer_printf(out, " %s", quote);
	for (; *word; word++)
		buffer_add(out, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
	buffer_add_text(out, quote);
}
