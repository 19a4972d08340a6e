/* Names, addresses and URLs as advisories print them: the file of --indicators. */
#pragma once

#include "base/ip.h"
#include "base/map.h"
#include "base/memory.h"

#define INDICATORS_FILE_MAX 64000000

/* Zeroed is empty. */
struct indicators {
	struct map hosts; /* by canonical name, address or range */
	bool prefixes[2][129]; /* of the ranges, for IPv4 and IPv6 */
	size_t added;
	struct strings remarks; /* on the lines that gave nothing */
};

/* A file without any is an error. */
must_check int indicators_read(struct indicators *indicators, const char *path, struct error *err);
void indicators_free(struct indicators *indicators);

/*
 * `host` is a name, perhaps with a port, or an address. `path` is NULL where it is not visible, and
 * then any URL on that host matches; with "", none does.
 */
bool indicators_match(const struct indicators *indicators, struct cursor host, const char *path);
