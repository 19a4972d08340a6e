#include "gateway/shared/approvals.h"

#include "base/memory.h"
#include "base/units.h"

#define YEAR_MS (UINT64_C(365) * 24 * 3600 * 1000)

static bool holds(const struct approval *approval)
{
	return approval->until_ms == APPROVAL_FOREVER || units_now_ms() < approval->until_ms;
}

struct approval *approvals_find(const struct approvals *approvals, const struct destination *to)
{
	for (size_t i = 0; i < approvals->count; i++) {
		struct approval *each = &approvals->items[i];

		if (each->to.port == to->port && destination_same_host(&each->to, to) &&
		    holds(each))
			return each;
	}
	return NULL;
}

bool approvals_put(struct approvals *approvals, const struct approval *approval)
{
	struct approval *place = approvals_find(approvals, &approval->to);

	for (size_t i = 0; !place && i < approvals->count; i++)
		if (!holds(&approvals->items[i]))
			place = &approvals->items[i];
	if (!place && approvals->count == APPROVALS_MAX)
		return false;
	if (!place) {
		approvals->items = mem_grow(approvals->items, approvals->count, sizeof(*place));
		place = &approvals->items[approvals->count++];
	}
	*place = *approval;
	return true;
}

bool approvals_grant_name(const struct approvals *approvals, const struct name *name)
{
	for (size_t i = 0; i < approvals->count; i++) {
		const struct approval *each = &approvals->items[i];

		if (each->kind == APPROVAL_GRANTED && name_equal(&each->to.name, name) &&
		    holds(each))
			return true;
	}
	return false;
}

bool approval_opens(const struct approval *approval)
{
	return approval->kind != APPROVAL_REFUSED && holds(approval);
}

int approval_parse_time(const char *text, uint64_t *ms, struct error *err)
{
	if (units_parse_duration(cursor_of_text(text), ms, err) < 0)
		return -1;
	return *ms && *ms <= YEAR_MS ? 0
				     : error_set(err, "it must be above zero, and at most 365d");
}
