/*
 * The start of a git push (gitprotocol-pack(5), "Reference Update Request and Packfile Transfer"),
 * and the report that refuses it. Does no I/O.
 *
 *	*shallow ( 1*command | push-cert ) flush [ *push-option flush ] [ PACK ]
 *
 * It takes only what every server reads alike, and refuses the rest.
 */
#pragma once

#include "base/buffer.h"
#include "base/memory.h"

#define RECEIVE_PACK_MAX (2 << 20) /* bytes before the pack */

/* Zeroed, it awaits the first line. */
struct receive_pack {
	struct strings refs; /* as policy/push.h names them */
	bool reports, side_band, has_options; /* what the client asked for */
	bool asks_to_merge; /* an option has the server change a ref that no command names */
	uint8_t state;
	size_t size;
};

/* Consumes whole lines. PARSE_DONE once only the pack is left. */
must_check enum parse receive_pack_read(struct receive_pack *push, struct cursor *in);

/*
 * Appends the body of an answer that refuses every ref: `refused` for `why`, and the others for its
 * sake, or all for `why` if that is NULL. git shows the lines of `message` after "remote:".
 */
void receive_pack_refuse(const struct receive_pack *push, const char *refused, const char *why,
			 struct cursor message, struct buffer *out);

void receive_pack_free(struct receive_pack *push);
