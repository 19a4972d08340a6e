/* Why an attempt is denied: the same word in the log, in a 403 and in `policy explain`. */
#pragma once

#include "base/cursor.h"

enum reason {
	REASON_NONE, /* allowed */
	REASON_NOT_LISTED,
	REASON_PORT_NOT_LISTED,
	REASON_REQUEST_NOT_LISTED,
	REASON_DENIED_BY_RULE,
	REASON_CEILING,
	REASON_LIMIT,
	REASON_SECRET_MISUSE,
	REASON_METADATA,
	REASON_HOST_ADDRESS,
	REASON_PRIVATE_ADDRESS,
	REASON_DIRECT_ADDRESS,
	REASON_PROTOCOL_NOT_ALLOWED,
	REASON_NAME_MISMATCH,
	REASON_WRONG_PROTOCOL,
	REASON_BAD_NAME,
	REASON_BAD_REQUEST,
	REASON_BAD_PACKET,
	REASON_REF_NOT_LISTED,
	REASON_OTHER_CREDENTIALS,
	REASON_NOT_APPROVED,
	REASON_EXPIRED,
	REASON_COUNT,
};

/* "not_listed"; NULL for REASON_NONE. */
const char *reason_name(enum reason reason);

/* A phrase for people: "no rule allows this name". */
const char *reason_meaning(enum reason reason);

must_check bool reason_parse(const char *name, enum reason *reason);
