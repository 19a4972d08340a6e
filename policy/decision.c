#include "policy/decision.h"

#include "policy/push.h"
#include "policy/sigv4.h"

static struct decision apply_rules(const struct judge *judge,
				   const struct decision_request *request)
{
	struct decision decision = { judge_request(judge, request->to, &request->sent),
				     request->sent };
	struct judged_request reading;

	if (decision.verdict.reason || !decision.verdict.inspect)
		return decision;
	for (size_t i = 1; overrides_reading(&request->overrides, &request->sent, i, &reading);
	     i++) {
		struct verdict other = judge_request(judge, request->to, &reading);

		if (other.reason)
			return (struct decision){ other, reading, true,
						  "a header overrides the method or the path" };
	}
	if (overrides_are_too_many(&request->overrides)) {
		decision.verdict = (struct verdict){ REASON_BAD_REQUEST };
		decision.detail = "headers override the method or the path in more than 8 ways";
	}
	return decision;
}

static void apply_push(const struct judge *judge, const struct decision_request *request,
		       struct decision *decision)
{
	struct judged_request reading;

	for (size_t i = 0; !decision->verdict.reason && decision->verdict.inspect &&
			   overrides_reading(&request->overrides, &request->sent, i, &reading);
	     i++) {
		struct push_verdict push = push_judge(judge, request->to, &reading, request->refs);

		decision->needs_refs |= push.narrowed;
		if (push.reason) {
			decision->verdict = (struct verdict){ push.reason, push.rule };
			decision->refused_ref = request->refs->items[push.refused];
		} else if (push.rule) {
			decision->verdict.rule = push.rule;
		}
	}
}

/* The reply to TRACE is the request (RFC 9110 9.3.8). TRACK is IIS's name for it. */
static bool is_trace(struct cursor method)
{
	return cursor_is_nocase(method, "TRACE") || cursor_is_nocase(method, "TRACK");
}

static bool may_be_trace(const struct decision_request *request)
{
	const struct strings *methods = &request->overrides.methods;
	bool trace = is_trace(request->sent.method);

	for (size_t i = 0; i < methods->count; i++)
		trace |= is_trace(cursor_of_text(methods->items[i]));
	return trace || overrides_are_too_many(&request->overrides);
}

/* A secret in an override would change the readings after they were judged. */
static bool may_send(const struct judge *judge, const struct decision_request *request,
		     const struct secret_use *use)
{
	if (use->scope)
		return request->verified_tls && !may_be_trace(request) &&
		       sigv4_may_sign(judge, request->to, use->name, use->scope);
	return request->verified_tls && use->header.size && !overrides_is_field(use->header) &&
	       !may_be_trace(request) && judge_secret(judge, use->name, request->to, use->header);
}

struct decision decision_make(const struct judge *judge, const struct decision_request *request)
{
	struct decision decision = apply_rules(judge, request);

	apply_push(judge, request, &decision);
	if (!decision.verdict.reason && request->not_signed &&
	    sigv4_is_required(judge, request->to)) {
		decision.verdict = (struct verdict){ REASON_OTHER_CREDENTIALS };
		decision.detail = request->not_signed;
	}
	for (size_t i = 0; i < request->secret_count; i++)
		if (!may_send(judge, request, &request->secrets[i]))
			decision.misused |= UINT32_C(1) << request->secrets[i].number;
	if (decision.misused && !decision.verdict.reason)
		decision.verdict = (struct verdict){ REASON_SECRET_MISUSE };
	return decision;
}
