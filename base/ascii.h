/* Classes of bytes, as cursor_span() and cursor_trim() take them. */
#pragma once

#include <ctype.h>
#include <stdbool.h>
#include <stdint.h>

static inline bool ascii_is_blank(uint8_t byte)
{
	return byte == ' ' || byte == '\t';
}

/* A blank, or a byte that ends a line or a page. */
static inline bool ascii_is_space(uint8_t byte)
{
	return isspace(byte);
}

static inline bool ascii_is_digit(uint8_t byte)
{
	return byte >= '0' && byte <= '9';
}

static inline bool ascii_is_hex(uint8_t byte)
{
	return isxdigit(byte);
}

static inline bool ascii_is_letter(uint8_t byte)
{
	return isalpha(byte);
}

/* What the name of a variable of the environment is made of. */
static inline bool ascii_is_variable_byte(uint8_t byte)
{
	return isalnum(byte) || byte == '_';
}

/* POSIX's portable file name character set. */
static inline bool ascii_is_name_byte(uint8_t byte)
{
	return isalnum(byte) || byte == '.' || byte == '_' || byte == '-';
}

/* -1 for a byte that is no hex digit. */
static inline int ascii_hex_value(uint8_t byte)
{
	if (!isxdigit(byte))
		return -1;
	return ascii_is_digit(byte) ? byte - '0' : (byte | 0x20) - 'a' + 10;
}
