/* Reads a TLS ClientHello, however it is cut into records. Does no I/O. */
#pragma once

#include "policy/terms/name.h"

#define HELLO_SIZE_MAX 65536 /* the handshake message */
#define HELLO_WIRE_MAX (HELLO_SIZE_MAX + 4096) /* with the headers of its records */

struct hello {
	enum {
		HELLO_NO_SNI,
		HELLO_SNI, /* in `sni` */
		HELLO_BAD_SNI, /* not a valid name; `raw` has its first bytes */
	} kind;
	struct name sni;
	uint8_t raw[255];
	size_t raw_size;
	bool ech;
	size_t need; /* after PARSE_MORE: asking again with fewer bytes than this is of no use */
};

/* `wire` is all that the client has sent. Bytes after the hello's last record are not looked at. */
must_check enum parse hello_parse(struct cursor wire, struct hello *hello);

/* Whether a stream opens like a TLS handshake. Decides within three bytes. */
must_check enum parse hello_sniff(struct cursor wire);
