/* What one task did that may deserve attention. Leads with one cause make one finding. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum finding_kind {
	FINDING_TAMPERING,
	FINDING_MISSING_END,
	FINDING_METADATA,
	FINDING_UPLOAD_AFTER_DENIAL,
	FINDING_DNS_TUNNEL,
	FINDING_SECRET_MISUSE,
	FINDING_OTHER_CREDENTIALS,
	FINDING_NAME_MISMATCH,
	FINDING_PORT_SCAN,
	FINDING_ADDRESS_SCAN,
	FINDING_NAME_SCAN,
	FINDING_LARGE_UPLOAD,
	FINDING_BEACON,
	FINDING_SPREADING_DESTINATION,
	FINDING_NEW_DESTINATION,
	FINDING_NEW_PROGRAM,
	FINDING_NEW_SECRET_USE,
	FINDING_GAP,
	FINDING_FAILURE,
	FINDING_KIND_COUNT,
};

enum severity {
	SEVERITY_HIGH,
	SEVERITY_MEDIUM,
	SEVERITY_LOW,
	SEVERITY_COUNT,
};

struct finding_spec {
	const char *name, *title;
	enum severity severity; /* without a baseline */
	bool at_subject; /* its records are those at its subject, a destination */
	const char *filter; /* and those that this chooses: "reason=metadata"; may be NULL */
};

extern const struct finding_spec finding_specs[FINDING_KIND_COUNT];
extern const char *const severity_names[SEVERITY_COUNT];

/* A record to start reading at. Its path must outlive the findings. Zeroed is none. */
struct watch_place {
	const char *path;
	uint64_t line;
	int64_t time;
};

/* It owns its `char *`s, which are not escaped. */
struct lead {
	enum finding_kind kind;
	enum severity severity;
	double score; /* orders the leads of one severity */
	struct profile *task; /* NULL for a file that has none */
	struct watch_place place;
	const char *outcome; /* "blocked", "got_out" or "unknown" */
	bool chosen; /* a filter chose a record behind it */
	bool familiar; /* see struct suspicion */
	char *subject, *variant; /* with the kind, they are its cause; the variant may be NULL */
	char *evidence, *threshold;
	char *denied; /* before an upload: destinations, each with a space after it; may be NULL */
	char *usual; /* NULL where no baseline was asked */
	const char *peers; /* the same */
};

struct lead lead_copy(const struct lead *lead);
void lead_free(struct lead *lead);

/* Zeroed is empty. */
struct leads {
	struct lead *items;
	size_t count;
};

/* Takes its strings. The result is valid until the next call. */
struct lead *leads_add(struct leads *leads, struct lead lead);
/* Frees all but the first `count`. */
void leads_cut(struct leads *leads, size_t count);
void leads_free(struct leads *leads);

static inline const char *lead_outcome(bool got_out)
{
	return got_out ? "got_out" : "blocked";
}

/* Any denial with the reason of the same name. */
static inline bool finding_is_attempt(enum finding_kind kind)
{
	return kind == FINDING_METADATA ||
	       (kind >= FINDING_SECRET_MISUSE && kind <= FINDING_NAME_MISMATCH);
}

static inline bool finding_is_tampering(enum finding_kind kind)
{
	return kind <= FINDING_MISSING_END;
}
