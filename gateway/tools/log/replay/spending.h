/* What one task would have spent of the budgets in other terms. Zeroed is nothing. */
#pragma once

#include "base/map.h"
#include "gateway/tools/log/replay/rejudge.h"

struct spending {
	int64_t started; /* 0 if the log does not say */
	uint64_t sent, logged_bytes, open_flows;
	int64_t next_connect; /* when its connections so far would have ended at `limit rate` */
	struct map names, allowances;
};

/* For an attempt that the rules allow: denied if a limit would have been reached by then. */
struct outcome spending_admit(struct spending *spending, const struct retrial *retrial);

/* Charges what a `close` record says was sent: denied if a budget would have cut the flow. */
struct outcome spending_close(struct spending *spending, const struct retrial *retrial);

/* Draws the bytes of one flow from the upload budgets. spending_close() does this itself. */
struct outcome spending_upload(struct spending *spending, const struct judge *judge,
			       const struct destination *to, uint64_t sent);
void spending_free(struct spending *spending);
