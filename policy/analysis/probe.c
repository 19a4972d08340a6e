#include "policy/analysis/probe.h"

bool probe_any_request(const struct judge *judge, const struct destination *to)
{
	return probe_any_path(judge, to,
			      &(struct judged_request){ cursor_of_text("OUTGATEPROBE") });
}

bool probe_any_path(const struct judge *judge, const struct destination *to,
		    const struct judged_request *request)
{
	struct judged_request probe = *request;

	probe.path = cursor_of_text("/../outgate-probe");
	return !judge_request(judge, to, &probe).reason;
}
