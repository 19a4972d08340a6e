#include "dns/wire/wire.h"

#include <assert.h>
#include <ldns/ldns.h>

#include "base/cleanup.h"
#include "dns/wire/answer.h"

const char *dns_rcode_name(enum dns_rcode rcode)
{
	static const char *const names[] = {
		[DNS_NOERROR] = "NOERROR",   [DNS_FORMERR] = "FORMERR", [DNS_SERVFAIL] = "SERVFAIL",
		[DNS_NXDOMAIN] = "NXDOMAIN", [DNS_NOTIMP] = "NOTIMP",
	};

	assert(rcode < ARRAY_SIZE(names));
	return names[rcode];
}

struct dns_type_text dns_type_name(uint16_t type)
{
	auto_free char *text = ldns_rr_type2str(type);
	struct dns_type_text out;

	/* ldns calls type 0 by the name of a type that it is not. */
	if (text && type)
		snprintf(out.text, sizeof(out.text), "%s", text);
	else
		snprintf(out.text, sizeof(out.text), "TYPE%u", type);
	return out;
}

bool dns_wire_read_header(struct cursor *from, struct dns_header *header)
{
	struct cursor bytes;

	return cursor_take(from, DNS_HEADER_SIZE, &bytes) && cursor_u16(&bytes, &header->id) &&
	       cursor_u16(&bytes, &header->flags) && cursor_u16(&bytes, &header->questions) &&
	       cursor_u16(&bytes, &header->answers) && cursor_u16(&bytes, &header->authorities) &&
	       cursor_u16(&bytes, &header->additionals);
}

bool dns_wire_read_fields(struct cursor *from, struct dns_fields *fields)
{
	return cursor_u16(from, &fields->type) && cursor_u16(from, &fields->class) &&
	       cursor_number(from, 4, &fields->ttl) && cursor_vector(from, 2, &fields->data);
}

/* RFC 1035, 2.3.4. A compression pointer reads as a label that is too long. */
static bool add_label(struct dns_labels *labels, struct cursor label)
{
	size_t at = labels->size ? labels->size + 1u : 0;

	if (label.size > DNS_LABEL_SIZE_MAX || at + label.size > NAME_SIZE_MAX)
		return false;
	if (at)
		labels->bytes[at - 1] = '.';
	memcpy(labels->bytes + at, label.data, label.size);
	labels->size = (uint8_t)(at + label.size);
	return true;
}

bool dns_wire_read_name(struct cursor *from, struct dns_labels *labels, struct name *name)
{
	bool dotted = false;
	struct cursor label;

	labels->size = 0;
	for (;;) {
		if (!cursor_vector(from, 1, &label))
			return false;
		if (!label.size)
			break;
		if (!add_label(labels, label))
			return false;
		/* As text, the one label "a.b" would pass for two. */
		dotted |= memchr(label.data, '.', label.size) != NULL;
	}
	if (dotted || !name_parse(cursor_of(labels->bytes, labels->size), name))
		*name = (struct name){ 0 };
	return true;
}

static void add_u8(struct buffer *out, size_t value)
{
	uint8_t byte = (uint8_t)value;

	buffer_add_cursor(out, cursor_of(&byte, 1));
}

void dns_wire_add_u16(struct buffer *out, unsigned int value)
{
	uint16_t wire = htons((uint16_t)value);

	buffer_add_cursor(out, cursor_of(&wire, sizeof(wire)));
}

void dns_wire_add_header(struct buffer *out, const struct dns_header *header)
{
	dns_wire_add_u16(out, header->id);
	dns_wire_add_u16(out, header->flags);
	dns_wire_add_u16(out, header->questions);
	dns_wire_add_u16(out, header->answers);
	dns_wire_add_u16(out, header->authorities);
	dns_wire_add_u16(out, header->additionals);
}

void dns_wire_add_name(struct buffer *out, const struct name *name)
{
	struct cursor rest = cursor_of(name->text, name->size), label;

	while (cursor_split(&rest, '.', &label)) {
		add_u8(out, label.size);
		buffer_add_cursor(out, label);
	}
	add_u8(out, 0);
}

void dns_wire_add_fields(struct buffer *out, const struct dns_fields *fields)
{
	dns_wire_add_u16(out, fields->type);
	dns_wire_add_u16(out, fields->class);
	dns_wire_add_u16(out, fields->ttl >> 16);
	dns_wire_add_u16(out, fields->ttl);
	dns_wire_add_u16(out, (unsigned int)fields->data.size);
	buffer_add_cursor(out, fields->data);
}

/* RFC 6891, 6.1.2 and 6.1.3 */
void dns_wire_add_opt(struct buffer *out, uint16_t udp_size, unsigned int rcode, uint16_t flags)
{
	struct dns_fields opt = { LDNS_RR_TYPE_OPT, .class = udp_size,
				  .ttl = rcode >> 4 << 24 | flags };

	add_u8(out, 0);
	dns_wire_add_fields(out, &opt);
}

void dns_wire_add_framed(struct buffer *out, struct cursor message)
{
	dns_wire_add_u16(out, (unsigned int)message.size);
	buffer_add_cursor(out, message);
}
