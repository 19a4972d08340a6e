#include <sys/param.h>

#include "base/map.h"
#include "policy/analysis/diff.h"
#include "policy/expiry.h"

struct passes {
	struct map seen; /* each change is reported once, with the time at which it begins */
	int64_t from;
	diff_report_fn *report;
	void *context;
};

static void report_if_new(void *context, const struct diff_change *change)
{
	struct passes *passes = context;
	auto_free char *key = mem_printf("%s %s %s:%s %s", change->effect, change->aspect,
					 change->pattern ? change->pattern : "",
					 change->ports ? change->ports : "", change->detail);
	struct diff_change dated = *change;

	if (!map_add(&passes->seen, key))
		return;
	dated.from = passes->from;
	passes->report(passes->context, &dated);
}

size_t diff_over_time(struct policy *old, struct policy *new, int64_t time, diff_report_fn *report,
		      void *context)
{
	struct passes passes = { .report = report, .context = context };
	size_t count;

	while (time != UNTIL_NEVER) {
		expiry_set_time(old, time);
		expiry_set_time(new, time);
		diff_policies(old, new, report_if_new, &passes);
		passes.from = time = MIN(expiry_next(old), expiry_next(new));
	}
	count = passes.seen.count;
	map_free(&passes.seen);
	return count;
}
