/* The evidence that findings.c weighs, gathered from one task's records. */
#pragma once

#include "base/map.h"
#include "gateway/tools/log/read/parsed_record.h"

/* A long name has this many characters before its registrable domain: 20 bytes in base 32. */
#define WATCH_LONG_NAME 32

/* A record to start reading at. Its path must outlive the findings. Zeroed is none. */
struct watch_place {
	const char *path;
	uint64_t line;
	int64_t time;
};

struct watched_host {
	const char *key;
	struct watch_place first, first_sent, first_sent_late;
	uint64_t sent, sent_late; /* late: after a denial */
	uint64_t ports, ports_allowed;
	struct watched_domain *domain;
	bool allowed;
	bool chosen, chosen_sent, chosen_late; /* see watch_entry() */
};

struct watched_domain {
	const char *key;
	struct watch_place first;
	const char *longest;
	uint64_t names, long_names, characters, names_allowed;
	bool chosen;
};

/* Records of one sort: the first of them, and how many attempts they all stand for. */
struct sighting {
	struct watch_place place;
	char *words;
	uint64_t count;
	bool chosen;
};

/* Zeroed is a task that has done nothing. */
struct watch {
	struct sighting metadata, mismatch, misuse, denial, gap, hole;
	struct map hosts, domains, ports;
	uint64_t addresses, addresses_allowed;
	struct sighting first_address;
	bool weighs_all; /* findings are raised whether or not their evidence was chosen */
};

/*
 * Takes every record, since a finding must not change with the filters. They only say which are
 * raised: those with a `chosen` record among their evidence. Returns whether this is the first
 * chosen record that names its host.
 */
bool watch_entry(struct watch *watch, const struct parsed_record *record, struct watch_place place,
		 bool chosen);

/* `count` records that should stand before this place are not there. */
void watch_hole(struct watch *watch, struct watch_place place, uint64_t count);

void watch_free(struct watch *watch);
