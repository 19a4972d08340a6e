#include "policy/analysis/requests.h"

#include <sys/param.h>

#include "policy/push.h"

size_t requests_count(const struct statement *rule, bool opaque)
{
	if (rule->expired)
		return 0;
	return MAX(rule->methods.count, 1) * MAX(rule->paths.count, 1) *
	       (opaque || rule->websocket ? 2 : 1);
}

struct requests requests_at(const struct statement *rule, size_t index, bool opaque)
{
	size_t methods = MAX(rule->methods.count, 1), paths = MAX(rule->paths.count, 1);

	return (struct requests){
		.method = rule->methods.count ? rule->methods.items[index % methods] : NULL,
		.path = rule->paths.count ? rule->paths.items[index / methods % paths] : NULL,
		.websocket = (opaque || rule->websocket) && index >= methods * paths,
	};
}

bool requests_within_rule(const struct requests *set, const struct statement *rule, bool opaque)
{
	bool method =
		!rule->methods.count || (set->method && strings_have(&rule->methods, set->method));
	bool path = !rule->paths.count || (set->path && path_any_covers(&rule->paths, set->path));

	return method && path && !rule->expired && (!set->websocket || opaque || rule->websocket);
}

bool requests_within_ruling(const struct requests *set, const struct ruling *ruling, bool opaque)
{
	for (const struct statement *tie = ruling->allow; tie; tie = ruling_next_tie(ruling, tie))
		if (requests_within_rule(set, tie, opaque))
			return true;
	return false;
}

const struct statement *requests_find_deny(const struct requests *set, const struct policy *policy,
					   const struct place *place, unsigned int port)
{
	struct walk walk = index_walk(&policy->index, place);
	const struct statement *rule;

	while ((rule = index_next_live(&walk, STATEMENT_DENY, port)))
		if (statement_denies_requests(rule) && requests_within_rule(set, rule, true))
			break;
	return rule;
}

bool requests_push_within(const struct requests *set, const char *refs, const struct ruling *ruling)
{
	for (const struct statement *tie = ruling->allow; tie; tie = ruling_next_tie(ruling, tie))
		if (requests_within_rule(set, tie, false) && path_any_covers(&tie->push, refs))
			return true;
	return !ruling_first_push(ruling);
}

bool requests_may_push(const struct requests *set)
{
	struct cursor path = cursor_of_text(set->path ? set->path : "*");

	return !set->websocket && (!set->method || strcmp(set->method, "POST") == 0) &&
	       (cursor_ends_with(path, "*") || push_is_path(path));
}

bool requests_intersect(const struct requests *a, struct requests b, struct requests *common)
{
	bool a_is_wider = !a->path || (b.path && path_covers(a->path, b.path));

	*common = (struct requests){ a->method ? a->method : b.method,
				     a_is_wider ? b.path : a->path, b.websocket };
	return a->websocket == b.websocket &&
	       (!a->method || !b.method || strcmp(a->method, b.method) == 0) &&
	       (a_is_wider || !b.path || path_covers(b.path, a->path));
}

void requests_format(const struct requests *set, struct buffer *out)
{
	if (set->websocket)
		buffer_add_text(out, "WebSocket upgrades of ");
	if (!set->method && !set->path)
		buffer_add_text(out, "any request");
	else
		buffer_printf(out, "%s on %s", set->method ? set->method : "any method",
			      set->path ? set->path : "any path");
}
