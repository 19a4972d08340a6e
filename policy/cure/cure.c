#include "policy/cure/cure.h"

#include "base/units.h"
#include "policy/push.h"
#include "policy/ruling.h"
#include "policy/sigv4.h"

static bool is_host(const struct destination *to)
{
	return strcmp(to->name.text, NAME_OF_HOST) == 0;
}

/* Of a line that must be changed. */
static void add_origin(const struct refusal *refusal, const char *origin, struct buffer *out)
{
	if (!origin || !refusal->name_files)
		return;
	buffer_printf(out, " (%s%s)", origin,
		      strncmp(origin, "preset:", strlen("preset:")) == 0
			      ? "; write the preset's lines in its place"
			      : "");
}

/*
 * A name that was only looked up may be meant for any port, unless a label begins with an
 * underscore: nothing connects to such a name (RFC 8552).
 */
static bool needs_unknown_port(const struct refusal *refusal)
{
	const char *name = refusal->to->name.text;

	return !refusal->to->port && refusal->reason != REASON_PRIVATE_ADDRESS && name[0] != '_' &&
	       !strstr(name, "._");
}

static bool find_remedy(struct missing_rule *remedy, const struct policy *policy,
			const struct refusal *refusal)
{
	if (!missing_rule_find(remedy, policy, refusal->reason, refusal->to, refusal->request))
		return false;
	if (needs_unknown_port(refusal))
		buffer_add_text(&remedy->rule, ":*");
	return true;
}

/* Appends "'allow A' and 'allow B'". */
static void add_statements(const struct missing_rule *remedy, struct buffer *out)
{
	buffer_printf(out, "'allow %.*s'", (int)remedy->rule.size,
		      (const char *)buffer_view(&remedy->rule).data);
	for (size_t i = 0; i < remedy->kept.count; i++)
		buffer_printf(out, " and 'allow %s'", remedy->kept.items[i]);
}

static struct verdict judge_refused(const struct judge *judge, const struct refusal *refusal)
{
	return refusal->request && refusal->to->port
		       ? judge_request(judge, refusal->to, refusal->request)
		       : judge_destination(judge, refusal->to, NULL);
}

static const struct statement *find_rule(const struct policy *policy, const char *origin)
{
	for (size_t i = 0; origin && i < policy->count; i++)
		if (strcmp(policy->statements[i]->origin, origin) == 0)
			return policy->statements[i];
	return NULL;
}

/* What one ceiling has against the attempt. The address is not at hand, but its verdict is. */
static struct refusal ask_ceiling(struct policy *ceiling, const struct refusal *refusal)
{
	struct verdict verdict = judge_refused(&(struct judge){ ceiling }, refusal);
	const struct statement *rule = NULL;
	struct refusal own = *refusal;

	own.reason = verdict.reason;
	own.rule = verdict.rule;
	if (verdict.reason)
		return own;
	if (refusal->reason == REASON_CEILING && !refusal->request)
		rule = find_rule(ceiling, refusal->rule);
	if (rule && rule->kind == STATEMENT_DENY) {
		own.reason = REASON_DENIED_BY_RULE;
		own.rule = rule->origin;
	} else if ((rule || refusal->reason == REASON_PRIVATE_ADDRESS) && refusal->to->name.size &&
		   !verdict.private_allowed) {
		own.reason = REASON_PRIVATE_ADDRESS;
	}
	return own;
}

static void advise_ceiling(const struct policy *ceiling, const struct refusal *own,
			   struct buffer *out)
{
	auto_with(missing_rule_free) struct missing_rule remedy = { 0 };
	const struct strings *files = policy_files(ceiling);

	if (own->name_files && files->count)
		buffer_printf(out, "the ceiling %s", files->items[0]);
	else
		buffer_add_text(out, "a ceiling");
	if (own->reason == REASON_DENIED_BY_RULE) {
		buffer_add_text(out, " needs its deny removed");
		add_origin(own, own->rule, out);
	} else if (own->reason == REASON_EXPIRED) {
		buffer_add_text(out, " needs a later until= on its rule, which has expired");
		add_origin(own, own->rule, out);
	} else if (!find_remedy(&remedy, ceiling, own)) {
		buffer_printf(out, " must change, since there %s", reason_meaning(own->reason));
	} else if (remedy.conflicts) {
		buffer_add_text(out, " needs private on its rule");
	} else {
		buffer_add_text(out, " needs ");
		add_statements(&remedy, out);
	}
}

/* Appends what each ceiling in the way needs. False if there is none. */
static bool advise_ceilings(const struct judge *judge, const struct refusal *refusal,
			    struct buffer *out)
{
	for (size_t i = 0; i < judge->ceiling_count; i++) {
		struct refusal own = ask_ceiling(judge->ceilings[i], refusal);

		if (!own.reason)
			continue;
		buffer_add_text(out, out->size ? ", and " : "");
		advise_ceiling(judge->ceilings[i], &own, out);
	}
	return out->size;
}

static void advise_unlistable(const struct refusal *refusal, struct buffer *out)
{
	if (refusal->reason != REASON_REQUEST_NOT_LISTED)
		buffer_add_text(out, is_host(refusal->to) ? "allow " NAME_OF_HOST
							    ":PORT, with the service's port"
							  : "no rule can allow this address");
	else if (refusal->request && refusal->request->upgrade == UPGRADE_OTHER)
		buffer_add_text(out, "this upgrade passes only where no methods=, paths=, inspect "
				     "or secret applies");
	else
		buffer_add_text(out, "add its method, and a path ending in *, to the host's rule");
}

static void cure_unlisted(struct cure *cure, const struct judge *judge,
			  const struct refusal *refusal)
{
	struct buffer *out = &cure->advice;

	if (!find_remedy(&cure->remedy, judge->policy, refusal)) {
		advise_unlistable(refusal, out);
	} else if (advise_ceilings(judge, refusal, out)) {
		buffer_add_text(out, ", and the policy needs ");
		if (cure->remedy.conflicts)
			buffer_add_text(out, "private on its rule");
		else
			add_statements(&cure->remedy, out);
		cure->above_ceiling = true;
		missing_rule_free(&cure->remedy);
	} else if (cure->remedy.conflicts) {
		buffer_add_text(out, "adding private to its rule would allow it");
		add_origin(refusal, refusal->rule, out);
	} else if (needs_unknown_port(refusal)) {
		buffer_add_text(out, "only a look-up was seen, so narrow * to the client's port, "
				     "such as 443 for HTTPS or 22 for ssh");
	}
}

static void cure_ceiling(struct cure *cure, const struct judge *judge,
			 const struct refusal *refusal)
{
	if (advise_ceilings(judge, refusal, &cure->advice))
		return;
	if (refusal->request && push_is_path(refusal->request->path))
		buffer_add_text(&cure->advice, "push to a ref that each ceiling's push= names");
	else
		buffer_add_text(&cure->advice,
				"a ceiling allows it only on other ports, or with another as=");
}

static void cure_deny(struct cure *cure, const struct judge *judge, const struct refusal *refusal)
{
	struct ruling ruling = ruling_for(judge->policy, refusal->to);
	auto_with(missing_rule_free) struct missing_rule remedy = { 0 };
	struct refusal unlisted = { REASON_NOT_LISTED, .to = refusal->to };

	buffer_add_text(&cure->advice, "a deny wins over any allow, so remove it");
	add_origin(refusal, refusal->rule, &cure->advice);
	if ((refusal->to->port ? !ruling.allow : !ruling.listed) &&
	    find_remedy(&remedy, judge->policy, &unlisted)) {
		buffer_add_text(&cure->advice, " and add ");
		add_statements(&remedy, &cure->advice);
	}
}

static void cure_expired(struct cure *cure, const struct judge *judge,
			 const struct refusal *refusal)
{
	const struct statement *rule = find_rule(judge->policy, refusal->rule);

	buffer_add_text(&cure->advice, "its rule has expired");
	if (rule && rule->until)
		buffer_printf(&cure->advice, " (until=%s)", until_format(rule->until).text);
	buffer_add_text(&cure->advice, "; if it is still needed, move the date");
	add_origin(refusal, refusal->rule, &cure->advice);
}

static void cure_check(struct cure *cure, const struct judge *judge, const struct refusal *refusal)
{
	struct verdict verdict = judge_destination(judge, refusal->to, NULL);
	auto_with(missing_rule_free) struct missing_rule remedy = { 0 };
	struct buffer *out = &cure->advice;

	buffer_add_text(out, refusal->reason == REASON_NAME_MISMATCH
				     ? "have the client send the name that it dials"
				     : "check the URL's scheme and port");
	if (verdict.inspect || !refusal->to->port) {
		buffer_add_text(out, "; the check stays while the host is inspected");
		return;
	}
	if (missing_rule_find_unchecked(&remedy, judge->policy, refusal->to)) {
		buffer_printf(out, ", or lift the check with --allow '%s'",
			      buffer_text(&remedy.rule));
	} else {
		buffer_add_text(out, ", or lift the check with as=tcp on its rule");
		add_origin(refusal, verdict.rule, out);
	}
	if (judge->ceiling_count)
		buffer_add_text(out, ", which each ceiling must say too");
}

static void cure_secret(struct cure *cure, const struct judge *judge, const struct refusal *refusal)
{
	const char *name = refusal->secret ? refusal->secret : "NAME";
	struct place place = place_of_destination(refusal->to);
	struct buffer *out = &cure->advice;

	if (judge_destination(judge, refusal->to, NULL).check == CHECK_HTTP)
		buffer_add_text(out, "a secret is sent only over TLS, so use https");
	else if (sigv4_is_required(judge, refusal->to))
		buffer_add_text(
			out, "AWS keys sign only for a SERVICE/REGION in the sigv4= of the policy "
			     "and each ceiling, and never a call that answers with credentials");
	else if (judge_secret_anywhere(judge, name, refusal->to))
		buffer_add_text(out,
				"a secret is sent only over TLS, in a header that its `secret` "
				"line allows, or in the parameter that its query= names");
	else
		buffer_printf(out,
			      "if the secret belongs there, add 'secret %s %s:%u' to the policy%s",
			      name, place_format(&place).text, refusal->to->port,
			      judge->ceiling_count ? " and each ceiling" : "");
}

/* Appends each `limit` line that sets the amount in force. */
static void advise_limit_lines(const struct judge *judge, const struct refusal *refusal,
			       enum limit limit, struct buffer *out)
{
	uint64_t amount = judge_limit(judge, limit);

	for (size_t layer = 0; layer <= judge->ceiling_count; layer++) {
		const struct policy *policy = judge_policy_of(judge, layer);

		for (size_t i = 0; amount != JUDGE_NO_LIMIT && i < policy->count; i++) {
			const struct statement *line = policy->statements[i];

			if (line->kind != STATEMENT_LIMIT || line->limit != limit ||
			    line->amount != amount)
				continue;
			buffer_add_text(out, out->size ? " and '" : "raise '");
			statement_format(line, out);
			buffer_add_text(out, "'");
			add_origin(refusal, line->origin, out);
			break;
		}
	}
}

static void advise_allowances(const struct judge *judge, const struct refusal *refusal,
			      struct buffer *out)
{
	struct verdict verdict = judge_destination(judge, refusal->to, NULL);

	for (size_t i = 0; i < verdict.allowance_count; i++) {
		const struct allowance *allowance = &verdict.allowances[i];

		buffer_printf(out, "%s 'upload=%s' on %s rule for %s", out->size ? " and" : "raise",
			      units_exact_size(allowance->bytes).text,
			      allowance->layer ? "a ceiling's" : "the", allowance->pattern);
	}
}

static void cure_limit(struct cure *cure, const struct judge *judge, const struct refusal *refusal)
{
	struct buffer *out = &cure->advice;
	enum limit limit = judge_limit_named(cursor_of_text(refusal->limit ?: ""));

	if (limit < LIMIT_COUNT)
		advise_limit_lines(judge, refusal, limit, out);
	if (limit == LIMIT_UPLOAD && refusal->to)
		advise_allowances(judge, refusal, out);
	if (out->size)
		return;
	if (limit == LIMIT_LOG)
		buffer_add_text(out, "the log is full; set a larger 'limit log'");
	else
		buffer_printf(out,
			      "outgate's own bound on %s was reached, which no rule raises; %s",
			      refusal->limit ? refusal->limit : "waiting connections",
			      limit == LIMIT_NAMES ? "split the work over several tasks"
						   : "have the client do less at once");
}

static void cure_host(struct cure *cure, const struct judge *judge, const struct refusal *refusal)
{
	if (judge->is_pod) {
		buffer_add_text(
			&cure->advice,
			"a pod reaches its own node only by address, under an address rule");
		return;
	}
	buffer_add_text(&cure->advice, "the host is reached only on its loopback, as " NAME_OF_HOST
				       "; use that name, with --allow '" NAME_OF_HOST ":");
	if (refusal->to->port)
		buffer_printf(&cure->advice, "%u'", refusal->to->port);
	else
		buffer_add_text(&cure->advice, "PORT' and the service's port");
}

/* `find` needs a destination, except for a limit. `advice` is for all else. */
static const struct {
	void (*find)(struct cure *cure, const struct judge *judge, const struct refusal *refusal);
	const char *advice;
} cures[REASON_COUNT] = {
	[REASON_NOT_LISTED] = { cure_unlisted },
	[REASON_PORT_NOT_LISTED] = { cure_unlisted },
	[REASON_REQUEST_NOT_LISTED] = { cure_unlisted },
	[REASON_PRIVATE_ADDRESS] = { cure_unlisted },
	[REASON_DIRECT_ADDRESS] = { cure_unlisted },
	[REASON_NOT_APPROVED] = { cure_unlisted },
	[REASON_DENIED_BY_RULE] = { cure_deny },
	[REASON_EXPIRED] = { cure_expired },
	[REASON_CEILING] = { cure_ceiling },
	[REASON_LIMIT] = { cure_limit },
	[REASON_SECRET_MISUSE] = { cure_secret },
	[REASON_HOST_ADDRESS] = { cure_host },
	[REASON_NAME_MISMATCH] = { cure_check },
	[REASON_WRONG_PROTOCOL] = { cure_check },
	[REASON_METADATA] = { NULL, "no rule can allow a cloud metadata address; if the task needs "
				    "a credential, give it with --secret" },
	[REASON_PROTOCOL_NOT_ALLOWED] = { NULL,
					  "no rule can allow UDP or ICMP; have the client use TCP" },
	[REASON_BAD_NAME] = { NULL, "no rule can allow what is not a valid host name; correct it" },
	[REASON_BAD_REQUEST] = { NULL,
				 "a malformed or ambiguous request must be mended in the client" },
	[REASON_BAD_PACKET] = { NULL,
				"no rule can allow a malformed or forged packet, or a fragment" },
	[REASON_REF_NOT_LISTED] = { NULL, "push to a ref that the rule's push= names, or add the "
					  "ref there; no push= allows a deletion" },
	[REASON_OTHER_CREDENTIALS] = { NULL,
				       "have the client sign with SigV4 over https, with the "
				       "keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY" },
};

void cure_find(struct cure *cure, const struct judge *judge, const struct refusal *given)
{
	struct refusal refusal = *given;

	if (refusal.to && !refusal.to->name.size && !refusal.to->address.family)
		refusal.to = NULL;
	if (cures[refusal.reason].advice)
		buffer_add_text(&cure->advice, cures[refusal.reason].advice);
	else if (refusal.to || refusal.reason == REASON_LIMIT)
		cures[refusal.reason].find(cure, judge, &refusal);
	else
		buffer_add_text(&cure->advice, reason_meaning(refusal.reason));
}

void cure_free(struct cure *cure)
{
	missing_rule_free(&cure->remedy);
	buffer_free(&cure->advice);
}
