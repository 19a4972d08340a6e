#include "policy/analysis/probe.h"

#include "policy/push.h"
#include "policy/ruling.h"
#include "policy/sigv4.h"

static bool denies_requests(const struct judge *judge, const struct destination *to)
{
	for (size_t layer = 0; layer <= judge->ceiling_count; layer++)
		if (ruling_for(judge_policy_of(judge, layer), to).request_deny)
			return true;
	return false;
}

bool probe_any_request(const struct judge *judge, const struct destination *to)
{
	const struct judged_request push = { cursor_of_text("POST"),
					     cursor_of_text("/git-receive-pack") };

	return probe_any_path(judge, to,
			      &(struct judged_request){ cursor_of_text("OUTGATEPROBE") }) &&
	       !push_judge(judge, to, &push, NULL).narrowed && !sigv4_is_required(judge, to) &&
	       !denies_requests(judge, to);
}

bool probe_any_path(const struct judge *judge, const struct destination *to,
		    const struct judged_request *request)
{
	struct judged_request probe = *request;

	probe.path = cursor_of_text("/../outgate-probe");
	return !judge_request(judge, to, &probe).reason;
}

bool probe_denies_addresses(const struct policy *policy)
{
	for (size_t i = 0; i < policy->count; i++)
		if (policy->statements[i]->kind == STATEMENT_DENY &&
		    policy->statements[i]->shape == PATTERN_RANGE)
			return true;
	return false;
}

void probe_list_slots(const struct policy *policy, struct strings *slots)
{
	for (size_t i = 0; i < policy->count; i++)
		if (policy->statements[i]->header)
			strings_add(slots, policy->statements[i]->header);
}
