/* Reads logs, and hands over each record with the policy and the ceilings that held at the time. */
#pragma once

#include "gateway/tools/log/read/filter.h"
#include "gateway/tools/log/read/read.h"
#include "policy/overrides.h"

/* What statements tell that no verdict does. */
struct wording {
	struct buffer text; /* all of them: equal texts judge alike */
	struct strings headers; /* those that a `secret` names */
	bool denies_addresses;
};

/* A copy borrows from the original. */
struct terms {
	struct judge judge;
	struct wording policy, ceilings;
	bool lacks_services; /* logged by 1.0, where a host's rule did not cover its service names
			      */
};

/* Fills in the rest from terms->judge, again if need be. */
void terms_describe(struct terms *terms);
bool terms_equal(const struct terms *a, const struct terms *b);
/* A DNS question, as the worker judged it. *host is the name whose addresses it then vetted. */
struct verdict terms_judge_question(const struct terms *terms, const struct name *name,
				    struct name *host);
void terms_free(struct terms *terms);

struct history_task {
	const char *key;
	struct terms logged; /* judge.policy is NULL if the log lacks the `start` record */
	int64_t started;
	bool narrow_wins; /* as `start` says; see policy_let_plain_rules_tie() */
	void *state; /* the caller's */
};

struct history {
	/* A `start` or `policy` record comes after task->logged has taken it in. */
	void (*on_entry)(void *context, struct history_task *task,
			 const struct parsed_record *record);
	/* After a task's last record, whether or not that is `end`. */
	void (*on_task_end)(void *context, struct history_task *task);
	void *context;
	/* Once task->state is set, its reloads and the ends of its flows come whether or not
	 * chosen. */
	struct filter *filter;
	struct log_tally tally;
};

/* Fails if a file cannot be read, if no record is there or chosen, or if a logged policy does not
 * load. */
must_check int history_read(struct history *history, const struct strings *paths,
			    struct error *err);

/* What a record was aimed at; the port is 0 if it has none. False if it names no valid host. */
must_check bool history_destination(const struct parsed_record *record,
				    struct destination *destination);

/* False unless it is an `http` record with a method, other than CONNECT. Points into the entry. */
must_check bool history_request(const struct parsed_record *record, struct judged_request *request);

/* The same, but the reading that the rules refused, if a header made it another. */
must_check bool history_refused_request(const struct parsed_record *record,
					struct judged_request *request);

/* Adds what headers offered in place of the method and the path. */
void history_overrides(const struct parsed_record *record, struct overrides *overrides);

/* Whether the logged path may differ from the one sent: it was cut, or it was not UTF-8. */
bool history_path_is_inexact(const struct parsed_record *record);

bool history_overrides_are_inexact(const struct overrides *overrides);

/* Consumes the next address of an parsed_record_list(). */
must_check bool history_next_address(struct cursor *list, struct ip *address);

/* REASON_NONE for a record with no reason, and REASON_COUNT for one from a later version. */
enum reason history_reason(const struct parsed_record *record);

/* Adds the refs of a push, as far as they are logged. */
void history_refs(const struct parsed_record *record, struct strings *refs);
