#include "gateway/worker/upstream/flow_hint.h"

#include "gateway/worker/verdict/hint.h"

/* Of a flow that carried nothing, and whose record gives no cause. */
static char *describe_silence(const struct flow *flow, const char *error)
{
	if (flow->state == FLOW_DIALLING)
		return hint_describe_failure("timeout",
					     "the server had not answered when the client left");
	/* Some clients check the certificate only after the handshake. */
	if (flow->inspect && flow->has_sni)
		return mem_strdup(
			"the client left TLS without a request, as when it does not trust "
			"the task's CA; " HINT_TRUST_CURE);
	if (error && strcmp(error, "timeout") == 0)
		return mem_strdup(
			"the client sent nothing in time; if the server must speak first, "
			"add as=tcp to its rule");
	return mem_strdup("the connection was closed unused");
}

static bool is_any(const char *error, const char *one, const char *other)
{
	return error && (strcmp(error, one) == 0 || strcmp(error, other) == 0);
}

/* A reset that has no detail, after an answer, may be just how a client leaves. */
static bool has_failed(const struct flow *flow, const char *error, const char *detail)
{
	return error && (detail || is_any(error, "idle", "revoked") ||
			 (flow->sent && !flow->received && strcmp(error, "ended") != 0));
}

void hint_close(const struct flow *flow, const char *error, const char *detail)
{
	struct tally_reached *entry = tally_reach(
		&flow->proxy->tally,
		(flow->inbound ? hint_inbound_target(flow->to->port) : destination_format(flow->to))
			.text,
		flow->sent, flow->received, flow->received ? NULL : error);

	/* A client from outside may leave as it likes. */
	if (flow->inbound && !detail)
		return;
	/* A denial has a line of its own. */
	if (!entry || (!detail && is_any(error, "denied", "limit")))
		return;
	if (has_failed(flow, error, detail)) {
		if (!entry->failed++)
			tally_explain(entry, hint_describe_close(flow->proxy, error, detail));
	} else if (!entry->cause && !flow->sent && !flow->received && !flow->had_request) {
		tally_explain(entry, describe_silence(flow, error));
	}
}
