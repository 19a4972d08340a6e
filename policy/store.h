/* What a policy holds. For policy/ only. */
#pragma once

#include "policy/index.h"

struct policy {
	struct statement **statements; /* all but `expect` lines */
	size_t count;
	struct statement **expects;
	size_t expect_count;
	struct statement **inbound; /* those of `statements` that are of that kind */
	size_t inbound_count;

	struct strings files, roots;
	struct strings sources; /* each file and preset that was read, so that it is read once */

	policy_open_fn *opener;
	void *opener_context;
	policy_fault_fn *report;
	void *report_context;
	size_t fault_count;
	bool plain_rules_tie; /* see policy_let_plain_rules_tie() */

	/* Once sealed: */
	struct index index;
	struct strings secret_names;
	uint64_t limits[LIMIT_COUNT];
	int64_t time; /* see expiry.h */
	int64_t last_end, next_end; /* of the rules' ends, the nearest on either side of that */
};

/* Takes the statement. */
must_check int policy_keep(struct policy *policy, struct statement *statement, struct error *err);

/*
 * For a fault whose message err holds. Puts the origin before it and returns -1; or, under
 * policy_report_faults(), reports it and returns 0.
 */
must_check int policy_fault(struct policy *policy, enum policy_fault fault, const char *origin,
			    struct error *err);
