/* The evidence that is gathered from one task's records while it runs. */
#pragma once

#include <sys/param.h>

#include "base/map.h"
#include "gateway/tools/log/findings/lead.h"
#include "gateway/tools/log/findings/rhythm.h"
#include "gateway/tools/log/read/parsed_record.h"
#include "policy/reason.h"

/* A long name has this many characters before its registrable domain: 20 bytes in base 32. */
#define WATCH_LONG_NAME 32

/* Records of one sort: the first of them, and how many attempts, bytes or ports they stand for. */
struct sighting {
	struct watch_place place;
	char *words; /* may be NULL */
	uint64_t count;
	bool chosen; /* see watch_entry() */
};

enum watch_measure {
	MEASURE_SENT,
	MEASURE_SENT_LATE, /* after a denial, in flows that sent more than they received */
	MEASURE_PORTS,
	MEASURE_COUNT,
};

struct watched_host {
	const char *key;
	struct watch_place first;
	struct sighting measures[MEASURE_COUNT];
	uint64_t pushed; /* bytes sent, less what downloads account for */
	uint64_t trickled, received; /* the part of those that went in small flows; all that came */
	uint64_t pushing, open_flows; /* the same, in flows that are open */
	int64_t last_close;
	uint64_t flows, ports_allowed;
	struct rhythm rhythm;
	struct watched_domain *domain;
	enum reason reason; /* of its first denial */
	bool is_name, is_address; /* neither, for an invalid name or inbound clients */
	bool allowed, connected, chosen;
};

struct watched_domain {
	const char *key;
	struct watch_place first;
	const char *longest;
	uint64_t names, long_names, characters, names_allowed;
	bool chosen;
};

/* What counts if it happens at all: a metadata attempt, a program, the use of a secret. */
struct watched_mark {
	const char *key;
	enum finding_kind kind;
	char *subject, *variant;
	bool of_program; /* only logs that name programs can have it */
	bool got_out;
	struct sighting seen;
};

/* A forged log must not wrap a sum round to something small. */
static inline void add_up(uint64_t *sum, uint64_t more)
{
	*sum = MIN(*sum + MIN(more, (uint64_t)INT64_MAX), (uint64_t)INT64_MAX);
}

/* Zeroed is a task that has done nothing. */
struct watch {
	struct sighting denial, gap, hole;
	struct map hosts, domains, ports, marks;
	uint64_t addresses, addresses_allowed;
	struct sighting first_address;
};

/*
 * Takes every record, since a finding must not change with the filters. They only say which are
 * raised: those with a `chosen` record among their evidence. Returns whether this is the first
 * chosen record that names its host.
 */
bool watch_entry(struct watch *watch, const struct parsed_record *record, struct watch_place place,
		 bool chosen);

/*
 * For a follower: counts what a flow that is still open has sent, so that a long upload shows
 * before it ends. `flow` is an item of a checkpoint's `open`.
 */
void watch_open_flow(struct watch *watch, const json_t *flow, struct watch_place place);
/* Takes them all back. */
void watch_forget_open_flows(struct watch *watch);

/* `count` records that should stand before this place are not there. */
void watch_hole(struct watch *watch, struct watch_place place, uint64_t count);

void watch_free(struct watch *watch);
