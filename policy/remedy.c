/* The rule that would lift a denial. It is built from a sandbox's bytes, and people paste it. */
#include "policy/guard.h"
#include "policy/index.h"
#include "policy/words.h"

/* A path is offered only if it means itself both in a policy and between a shell's quotes. */
static bool can_list(const struct judged_request *request)
{
	return request->upgrade != UPGRADE_OTHER && path_is_method(request->method) &&
	       request->path.size < POLICY_LINE_MAX / 2 && !path_pattern_fault(request->path) &&
	       !words_hold(request->path, "*'\"`$\\");
}

static bool can_lift(enum reason reason, const struct destination *destination,
		     const struct judged_request *request)
{
	switch (reason) {
	case REASON_NOT_LISTED:
	case REASON_PORT_NOT_LISTED:
	case REASON_PRIVATE_ADDRESS:
	case REASON_DIRECT_ADDRESS:
		if (!destination->name.size)
			return guard_classify(&destination->address, NULL) >= GUARD_PRIVATE;
		return destination->port || strcmp(destination->name.text, NAME_OF_HOST) != 0;
	case REASON_REQUEST_NOT_LISTED:
		return request && can_list(request);
	default:
		return false;
	}
}

bool judge_suggest_rule(enum reason reason, const struct destination *destination,
			const struct judged_request *request, struct buffer *rule)
{
	struct place place = place_of_destination(destination);

	if (!can_lift(reason, destination, request))
		return false;
	buffer_add_text(rule, place_format(&place).text);
	if (destination->port)
		buffer_printf(rule, ":%u", destination->port);
	if (reason == REASON_PRIVATE_ADDRESS)
		buffer_add_text(rule, " private");
	if (reason != REASON_REQUEST_NOT_LISTED)
		return true;
	buffer_add_text(rule, " methods=");
	buffer_add_cursor(rule, request->method);
	buffer_add_text(rule, " paths=");
	buffer_add_cursor(rule, request->path);
	if (request->upgrade == UPGRADE_WEBSOCKET)
		buffer_add_text(rule, " websocket");
	return true;
}
