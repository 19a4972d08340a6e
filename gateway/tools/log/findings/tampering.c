#include "gateway/tools/log/findings/tampering.h"

struct lead tampering_lead(enum verify_status status, struct profile *task,
			   struct watch_place place, const char *evidence)
{
	bool no_end = status == VERIFY_CUT && task;

	return (struct lead){
		no_end ? FINDING_MISSING_END : FINDING_TAMPERING,
		SEVERITY_HIGH,
		VERIFY_STATUS_COUNT - status,
		task,
		place,
		"unknown",
		true,
		.subject = mem_strdup(verify_status_names[status]),
		.evidence = mem_printf("%s: %s", verify_status_names[status], evidence),
		.threshold = mem_strdup(no_end ? "a task that has no end and does not run"
					       : "any log that `outgate log verify` fails"),
	};
}

void tampering_gather(const struct verifier *verifier, const struct fleet *fleet,
		      struct leads *leads)
{
	for (size_t i = 0; i < verifier->pieces.count; i++) {
		const struct verify_piece *piece = verifier->pieces.items[i];
		struct profile *task;
		struct lead *lead;

		if (piece->status <= (piece->task ? VERIFY_CUT : VERIFY_RUNNING))
			continue;
		task = piece->task ? map_find(&fleet->profiles, piece->task->key) : NULL;
		lead = leads_add(leads,
				 tampering_lead(piece->status, task,
						(struct watch_place){ piece->path, piece->bad_line,
								      task ? task->start : 0 },
						piece->detail));
		lead->variant = task ? NULL : mem_strdup(piece->path);
	}
}
