/* The cause and the cure of what went wrong, for the closing lines and for our own answers. */
#pragma once

#include "gateway/worker/upstream/flow.h"

/* Counts a denial in the tally. `to` and `request` may be NULL. */
void hint_denial(struct proxy *proxy, const struct denial *denial, const struct destination *to,
		 const struct judged_request *request, uint64_t count);

/* Counts a flow that is closing. `error` and `detail` are those of its `close` record. */
void hint_close(const struct flow *flow, const char *error, const char *detail);

/* Notes an allowed name whose look-up gave no address, so that no connection will follow. */
void hint_unresolved(struct proxy *proxy, const struct name *name, const struct answer *answer);

/* The `detail` for such an answer. */
const char *hint_why_unresolved(const struct answer *answer);

/* These append whole lines to the body of a 403, and of a 502 or 504. */
void hint_answer_denial(const struct flow *flow, const struct denial *denial,
			const struct judged_request *request, struct buffer *body);
void hint_answer_failure(const char *error, const char *detail, struct buffer *body);
