/* What logs show was used, looked up and denied: the input of `policy suggest`. */
#pragma once

#include "base/map.h"
#include "gateway/tools/log/replay/history.h"
#include "policy/analysis/suggest.h"

/* Of each of the three lists. More destinations are an error; more of the others are counted. */
#define TRAFFIC_ITEMS_MAX 200000

struct traffic_use {
	const char *key;
	struct usage usage;
	bool resolved;
};

struct traffic_lookup {
	const char *key;
	struct name name;
	uint64_t count;
	bool connected; /* so it needs no rule of its own */
	bool private;
};

struct traffic_denial {
	const char *key;
	char *target; /* host[:port], and a request's method and path; printable */
	char *rule; /* what follows `allow` in one that would lift it, or NULL */
	enum reason reason;
	uint64_t count;
};

/* Zeroed is empty. Each list is sorted by name, from the last label to the first. */
struct traffic {
	struct filter *filter; /* the caller sets it */
	struct map uses, lookups, denials;
	uint64_t tasks;
	uint64_t unlisted; /* look-ups and denials past the limit, or in `gap` records */
	uint64_t limits[LIMIT_COUNT]; /* the widest that any logged policy had */
	struct log_tally tally;
};

must_check int traffic_read(struct traffic *survey, const struct strings *paths, struct error *err);
void traffic_free(struct traffic *survey);
