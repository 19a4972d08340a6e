#include "policy/terms/name.h"

#include <ctype.h>
#include <idn2.h>

#include "base/ascii.h"
#include "base/cleanup.h"
#include "base/memory.h"

#define LABEL_SIZE_MAX 63 /* RFC 1035, 2.3.4 */

static bool is_label_byte(uint8_t byte)
{
	return isalnum(byte) || byte == '-' || byte == '_';
}

static bool is_ascii(uint8_t byte)
{
	return byte < 0x80;
}

/* What inet_aton() and browsers would read as the end of an address: 127.1, 0x7f000001. */
static bool is_numeric(struct cursor label)
{
	bool hex = cursor_accept(&label, "0x") || cursor_accept(&label, "0X");

	cursor_span(&label, hex ? ascii_is_hex : ascii_is_digit);
	return !label.size;
}

/* Why this text, which has lost its final dot, is no name; NULL if it is one. */
static const char *find_fault(struct cursor text)
{
	struct cursor label;

	if (text.size > NAME_SIZE_MAX)
		return "it is longer than 253 bytes";
	do {
		label = cursor_span(&text, is_label_byte);
		if (text.size && text.data[0] != '.')
			return "only letters, digits, hyphens, underscores and dots may stand in one";
		if (!label.size)
			return "it has an empty label";
		if (label.size > LABEL_SIZE_MAX)
			return "it has a label of more than 63 bytes";
	} while (cursor_accept(&text, "."));
	return is_numeric(label) ? "it ends in a number, but is no IP address in the usual form"
				 : NULL;
}

static const char *fill_name(struct cursor text, struct name *name)
{
	const char *fault;

	if (text.size && text.data[text.size - 1] == '.')
		text.size--;
	fault = find_fault(text);
	if (fault)
		return fault;
	*name = (struct name){ .size = (uint8_t)text.size };
	for (size_t i = 0; i < text.size; i++)
		name->text[i] = (char)tolower(text.data[i]);
	return NULL;
}

bool name_parse(struct cursor text, struct name *name)
{
	return !fill_name(text, name);
}

static const char *fill_international_name(struct cursor text, struct name *name)
{
	auto_free char *unicode = mem_strndup(text.data, text.size);
	auto_free char *ascii = NULL;
	int result;

	if (strlen(unicode) != text.size)
		return "it holds a NUL byte";
	result = idn2_lookup_u8((const uint8_t *)unicode, (uint8_t **)&ascii,
				IDN2_NONTRANSITIONAL | IDN2_NFC_INPUT);
	return result == IDN2_OK ? fill_name(cursor_of_text(ascii), name) : idn2_strerror(result);
}

int name_parse_unicode(struct cursor text, struct name *name, struct error *err)
{
	struct cursor rest = text;
	const char *fault;

	cursor_span(&rest, is_ascii);
	fault = rest.size ? fill_international_name(text, name) : fill_name(text, name);
	if (!fault)
		return 0;
	return error_set(err, "\"%.*s\" is not a host name: %s",
			 (int)(text.size > NAME_SIZE_MAX ? NAME_SIZE_MAX : text.size),
			 text.size ? (const char *)text.data : "", fault);
}

/* RFC 3986, 3.2.2: brackets hold IPv6, and nothing else. */
static bool take_host(struct cursor *text, struct destination *destination)
{
	struct cursor host;

	if (cursor_accept(text, "["))
		return cursor_until(text, ']', &host) && ip_parse(host, &destination->address) &&
		       destination->address.family == AF_INET6;
	host = cursor_before(text, ":");
	return name_parse(host, &destination->name) || ip_parse(host, &destination->address);
}

bool destination_parse(struct cursor text, uint16_t default_port, struct destination *destination)
{
	struct destination parsed = { 0 };
	uint64_t port = default_port;

	if (!take_host(&text, &parsed))
		return false;
	if (cursor_accept(&text, ":") && (!cursor_decimal(&text, UINT16_MAX, &port) || !port))
		return false;
	if (text.size)
		return false;
	parsed.port = (uint16_t)port;
	*destination = parsed;
	return true;
}

struct destination_text destination_format(const struct destination *destination)
{
	struct destination_text out;

	if (!destination->port)
		snprintf(out.text, sizeof(out.text), "%s",
			 destination->name.size ? destination->name.text
						: ip_format(&destination->address).text);
	else if (destination->name.size)
		snprintf(out.text, sizeof(out.text), "%s:%u", destination->name.text,
			 destination->port);
	else
		snprintf(out.text, sizeof(out.text), "%s",
			 ip_format_port(&destination->address, destination->port).text);
	return out;
}

bool destination_same_host(const struct destination *a, const struct destination *b)
{
	return name_equal(&a->name, &b->name) &&
	       (a->name.size || ip_equal(&a->address, &b->address));
}
