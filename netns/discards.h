/* What UDP and TCP throw away behind the ruleset, by the statistics of the fence's namespace. */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct discards {
	int v4, v6; /* the kernel's tables; -1 if closed, or without IPv6 */
	uint64_t unsound; /* a wrong checksum, or a wrong UDP length */
	uint64_t overflowed; /* datagrams for which their socket had no room */
};

/* For the caller's network namespace. */
must_check int discards_open(struct discards *discards, struct error *err);
void discards_close(struct discards *discards);

/* Updates the counts. Neither is ever too high, and neither ever falls. */
must_check int discards_read(struct discards *discards, struct error *err);
