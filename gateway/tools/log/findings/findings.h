/* What in one task's records deserves a responder's attention. Each kind is raised once a task. */
#pragma once

#include "gateway/tools/log/findings/evidence.h"

#define FINDINGS_LARGE_UPLOAD 10000000

/* The gravest first. */
enum finding_kind {
	FINDING_METADATA,
	FINDING_UPLOAD_AFTER_DENIAL,
	FINDING_DNS_TUNNEL,
	FINDING_SECRET_MISUSE,
	FINDING_NAME_MISMATCH,
	FINDING_PORT_SCAN,
	FINDING_ADDRESS_SCAN,
	FINDING_LARGE_UPLOAD,
	FINDING_GAP,
	FINDING_MISSING_END,
	FINDING_FAILURE,
	FINDING_KIND_COUNT,
};

struct finding_spec {
	const char *name, *title, *severity;
};

extern const struct finding_spec finding_specs[FINDING_KIND_COUNT];

struct finding {
	enum finding_kind kind;
	const char *task, *task_id;
	struct watch_place place;
	const char *outcome; /* "blocked", "got_out" or "unknown" */
	char *evidence, *threshold; /* not escaped */
};

struct findings {
	struct finding *items;
	size_t count;
	uint64_t large_upload; /* bytes */
};

/* Raises what the watch has seen. The names must outlive the findings. */
void findings_add(struct findings *findings, const struct watch *watch, const char *task,
		  const char *task_id);

/* How many findings_add() would raise if every record had been chosen. */
size_t findings_count_all(const struct findings *findings, const struct watch *watch);

void findings_add_missing_end(struct findings *findings, const char *task, const char *task_id,
			      struct watch_place last);

/* `unplaced` bytes were sent by flows that have no record of them. */
void findings_add_failure(struct findings *findings, const char *task, const char *task_id,
			  struct watch_place end, uint64_t unplaced);

/* By severity, and then by time. */
void findings_sort(struct findings *findings);
void findings_free(struct findings *findings);
