/* The one canonical name, and the destination made of it, that rules, DNS, the proxy and the log
 * share. */
#pragma once

#include "base/ip.h"

#define NAME_SIZE_MAX 253
#define NAME_OF_HOST "host.outgate.internal"

/*
 * Lower-case ASCII with no final dot: labels of 1 to 63 letters, digits, hyphens or underscores,
 * the last of which is not numeric (decimal or 0x...). Only this module fills one.
 */
struct name {
	uint8_t size;
	char text[NAME_SIZE_MAX + 1];
};

/* A name if name.size is not 0, and otherwise an address. */
struct destination {
	struct name name;
	struct ip address;
	uint16_t port;
};

struct destination_text {
	char text[NAME_SIZE_MAX + sizeof(":65535")];
};

/* From the sandbox: ASCII only, in any case, with or without one final dot. */
must_check bool name_parse(struct cursor text, struct name *name);

/* From a person: Unicode spellings too (IDNA 2008 with TR46 mapping). */
must_check int name_parse_unicode(struct cursor text, struct name *name, struct error *err);

/*
 * An authority from the sandbox: NAME, IPv4 or [IPv6], then perhaps :PORT (1 to 65535). Without one
 * the port is default_port, which may be 0.
 */
must_check bool destination_parse(struct cursor text, uint16_t default_port,
				  struct destination *destination);

/* host:port, with brackets around IPv6; with port 0, the bare host. */
struct destination_text destination_format(const struct destination *destination);

/* Whether both have the same name, or the same address. Ports do not count. */
bool destination_same_host(const struct destination *a, const struct destination *b);

static inline bool name_equal(const struct name *a, const struct name *b)
{
	return a->size == b->size && memcmp(a->text, b->text, a->size) == 0;
}
