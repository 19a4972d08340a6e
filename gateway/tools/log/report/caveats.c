/* What a filter has done to a summary's figures, in words. */
#include <inttypes.h>

#include "base/units.h"
#include "gateway/tools/log/report/summary.h"

static void add_left_out(const struct summary *summary, struct strings *caveats)
{
	const struct summary_counts *rest = &summary->left_out;

	strings_take(
		caveats,
		mem_printf(
			"Only the records that match are counted. In the same tasks, the filters "
			"left out %zu finding%s, %" PRIu64 " allowed, %" PRIu64
			" denied, %s sent and %s received.",
			summary->findings.left_out, log_plural(summary->findings.left_out),
			rest->allowed, rest->denied + rest->undescribed,
			units_format_size(rest->sent).text,
			units_format_size(rest->received).text));
	if (summary->findings.raised.count)
		strings_add(caveats,
			    "A finding's evidence is drawn from all of its task's records.");
}

void summary_caveats(const struct summary *summary, struct strings *caveats)
{
	if (summary->partial && summary->task_count)
		add_left_out(summary, caveats);
	if (summary->doubtful_bytes)
		strings_take(
			caveats,
			mem_printf(
				"Up to %s of these bytes may have moved just outside the "
				"chosen time or labels, in flows that were open across the edge.",
				units_format_size(summary->doubtful_bytes).text));
	filter_caveats(summary->filter, caveats);
}
