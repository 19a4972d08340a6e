#include "gateway/tools/log/replay/spending.h"

#include <sys/param.h>

struct account {
	const char *key;
	uint64_t spent;
};

static struct outcome at_limit(enum limit limit)
{
	return (struct outcome){ REASON_LIMIT, .limit = judge_limit_name(limit) };
}

/* As the worker's bucket, which holds a second's worth. Times are in microseconds. */
static bool is_too_soon(struct spending *spending, const struct judge *judge, int64_t now)
{
	int64_t each = (int64_t)(1000000 / judge_limit(judge, LIMIT_CONNECTION_RATE));
	int64_t next = MAX(spending->next_connect, now) + each;

	if (each && next - now > 1000000)
		return true;
	spending->next_connect = next;
	return false;
}

struct outcome spending_admit(struct spending *spending, const struct retrial *retrial)
{
	const struct judge *judge = &retrial->proposed->judge;
	const struct destination host = rejudge_host(retrial->proposed, retrial);
	const char *name = host.name.text;
	int64_t age_ms = (retrial->entry->time - spending->started) / 1000;

	if (spending->started && age_ms > 0 &&
	    (uint64_t)age_ms > judge_limit(judge, LIMIT_LIFETIME))
		return at_limit(LIMIT_LIFETIME);
	if (spending->logged_bytes > judge_limit(judge, LIMIT_LOG))
		return at_limit(LIMIT_LOG);
	if ((retrial->entry->event == RECORD_CONNECT || retrial->entry->event == RECORD_INBOUND) &&
	    spending->open_flows >= judge_limit(judge, LIMIT_CONNECTIONS))
		return at_limit(LIMIT_CONNECTIONS);
	if (retrial->entry->event == RECORD_CONNECT &&
	    is_too_soon(spending, judge, retrial->entry->time))
		return at_limit(LIMIT_CONNECTION_RATE);
	if (*name && judge_limit(judge, LIMIT_NAMES) != JUDGE_NO_LIMIT &&
	    !map_find(&spending->names, name)) {
		if (spending->names.count >= judge_limit(judge, LIMIT_NAMES))
			return at_limit(LIMIT_NAMES);
		map_add(&spending->names, name);
	}
	return (struct outcome){ REASON_NONE };
}

/* A flow's bytes are logged as it closes, so of flows that overlap, the last to close is blamed. */
struct outcome spending_upload(struct spending *spending, const struct judge *judge,
			       const struct destination *to, uint64_t sent)
{
	struct verdict verdict = judge_destination(judge, to, NULL);
	bool over;

	spending->sent += sent;
	over = spending->sent > judge_limit(judge, LIMIT_UPLOAD);
	for (size_t i = 0; i < verdict.allowance_count; i++) {
		const struct allowance *allowance = &verdict.allowances[i];
		auto_free char *key = mem_printf("%u %s", allowance->layer, allowance->pattern);
		struct account *account = map_get(&spending->allowances, key, sizeof(*account));

		account->spent += sent;
		over |= account->spent > allowance->bytes;
	}
	return over && sent ? at_limit(LIMIT_UPLOAD) : (struct outcome){ REASON_NONE };
}

struct outcome spending_close(struct spending *spending, const struct retrial *retrial)
{
	const struct judge *judge = &retrial->proposed->judge;
	uint64_t idle = judge_limit(judge, LIMIT_IDLE);
	struct outcome outcome =
		spending_upload(spending, judge, &retrial->to, retrial->entry->number[FIELD_SENT]);

	if (!outcome.reason && retrial->entry->number[FIELD_DURATION_MS] > idle &&
	    idle < judge_limit(&retrial->logged->judge, LIMIT_IDLE))
		return (struct outcome){ .unknown = "a flow's pauses are not logged" };
	return outcome;
}

void spending_free(struct spending *spending)
{
	map_free(&spending->names);
	map_free(&spending->allowances);
}
