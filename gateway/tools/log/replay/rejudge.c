/*
 * A record is put to the same judge functions, in the same order, as the worker used. Where the
 * worker knew more than it logged (the host's own addresses, the header that held a secret), the
 * logged verdict under the logged terms says what that may have been.
 */
#include "gateway/tools/log/replay/rejudge.h"

#include "policy/analysis/probe.h"
#include "policy/decision.h"
#include "policy/sigv4.h"

static const struct outcome allowed = { REASON_NONE };

static struct outcome denied(enum reason reason)
{
	return (struct outcome){ reason };
}

static struct outcome unknown(const char *lack)
{
	return (struct outcome){ .unknown = lack };
}

static struct outcome as_logged(const struct retrial *retrial)
{
	return denied(history_reason(retrial->entry));
}

static struct verdict judge_target(const struct terms *terms, const struct retrial *retrial)
{
	struct name host;

	if (retrial->entry->event == RECORD_DNS)
		return terms_judge_question(terms, &retrial->to.name, &host);
	return judge_destination(&terms->judge, &retrial->to, NULL);
}

struct destination rejudge_host(const struct terms *terms, const struct retrial *retrial)
{
	struct destination host = retrial->to;

	if (retrial->entry->event == RECORD_DNS && host.name.size)
		terms_judge_question(terms, &retrial->to.name, &host.name);
	return host;
}

/* A refused address that the logged terms let pass can only have been one of the host's own. */
static bool was_own(const struct retrial *retrial, const struct ip *address)
{
	const struct parsed_record *entry = retrial->entry;
	struct destination host = rejudge_host(retrial->logged, retrial);
	enum reason reason = history_reason(entry);

	if (!entry->denied || reason == REASON_LIMIT)
		return false;
	return reason == REASON_HOST_ADDRESS ||
	       !judge_address(&retrial->logged->judge, &host, address, NULL).reason;
}

static struct outcome rejudge_addresses(const struct retrial *retrial)
{
	struct cursor list = parsed_record_list(retrial->entry, FIELD_ADDRESSES);
	struct destination host = rejudge_host(retrial->proposed, retrial);
	enum reason first = REASON_NONE;
	struct ip address;

	while (history_next_address(&list, &address)) {
		const struct ip_list own = { &address, was_own(retrial, &address) };
		enum reason reason =
			judge_address(&retrial->proposed->judge, &host, &address, &own).reason;

		if (!reason)
			return allowed;
		if (!first || reason == REASON_METADATA)
			first = reason;
	}
	if (first)
		return denied(first);
	if ((retrial->proposed->policy.denies_addresses ||
	     retrial->proposed->ceilings.denies_addresses) &&
	    (retrial->entry->denied || retrial->entry->text[FIELD_UNVETTED]))
		return unknown("the name was not resolved, and an address may be denied");
	return allowed;
}

static uint64_t least_allowance(const struct terms *terms, const struct retrial *retrial)
{
	struct verdict verdict = judge_target(terms, retrial);

	return judge_least_allowance(&verdict);
}

struct outcome rejudge_limit(const struct retrial *retrial)
{
	/* A `close` need not name its limit: only an upload budget cuts a flow. */
	const char *name = retrial->entry->text[FIELD_LIMIT] ? retrial->entry->text[FIELD_LIMIT]
							     : judge_limit_name(LIMIT_UPLOAD);

	for (enum limit limit = 0; limit < LIMIT_COUNT; limit++) {
		uint64_t now = judge_limit(&retrial->proposed->judge, limit);
		uint64_t before = judge_limit(&retrial->logged->judge, limit);

		if (strcmp(name, judge_limit_name(limit)) != 0)
			continue;
		/* Any other limit that no statement set was a default, of unknown size. */
		if (now > before ||
		    (limit == LIMIT_UPLOAD ? least_allowance(retrial->proposed, retrial) >
						     least_allowance(retrial->logged, retrial)
					   : before == JUDGE_NO_LIMIT && now != before))
			return unknown("a limit stopped it, so what it needed was not seen");
	}
	return denied(REASON_LIMIT);
}

struct header_counts {
	unsigned int possible, passing;
};

static bool may_send(const struct terms *terms, struct decision_request request,
		     const struct secret_use *use)
{
	request.verified_tls = true;
	request.secrets = use;
	request.secret_count = 1;
	return !decision_make(&terms->judge, &request).misused;
}

static void count_header(const struct retrial *retrial, const struct decision_request *request,
			 const char *secret, const char *header, struct header_counts *counts)
{
	const struct secret_use use = { secret, .header = cursor_of_text(header) };

	if (may_send(retrial->logged, *request, &use) != retrial->entry->allowed)
		return;
	counts->possible++;
	counts->passing += may_send(retrial->proposed, *request, &use);
}

/* The log does not say which header held a secret, so each that fits its verdict is tried. */
static struct header_counts count_headers(const struct retrial *retrial,
					  const struct decision_request *request,
					  const char *secret)
{
	const struct wording *wordings[] = { &retrial->logged->policy, &retrial->logged->ceilings,
					     &retrial->proposed->policy,
					     &retrial->proposed->ceilings };
	struct header_counts counts = { 0 };

	count_header(retrial, request, secret, PROBE_HEADER, &counts);
	for (size_t i = 0; i < ARRAY_SIZE(wordings); i++)
		for (size_t j = 0; j < wordings[i]->headers.count; j++)
			count_header(retrial, request, secret, wordings[i]->headers.items[j],
				     &counts);
	return counts;
}

/* What the logged terms let the keys sign, and was refused all the same, was so for its content. */
static struct outcome rejudge_signature(const struct retrial *retrial,
					const struct decision_request *request, const char *secret)
{
	const struct secret_use use = { secret, .scope = retrial->entry->text[FIELD_SIGV4] };

	if (!may_send(retrial->proposed, *request, &use))
		return denied(REASON_SECRET_MISUSE);
	return may_send(retrial->logged, *request, &use) ? as_logged(retrial) : allowed;
}

static struct outcome rejudge_secrets(const struct retrial *retrial,
				      const struct decision_request *request)
{
	struct cursor list = parsed_record_list(retrial->entry, FIELD_SECRETS), item;
	bool misused = history_reason(retrial->entry) == REASON_SECRET_MISUSE;
	struct outcome outcome = misused ? as_logged(retrial) : allowed;

	while (parsed_record_list_next(&list, &item)) {
		auto_free char *secret = mem_strndup(item.data, item.size);
		struct header_counts counts;

		if (retrial->entry->text[FIELD_SIGV4] &&
		    sigv4_is_secret(retrial->logged->judge.policy, secret)) {
			outcome = rejudge_signature(retrial, request, secret);
			if (outcome.reason)
				return outcome;
			continue;
		}
		counts = count_headers(retrial, request, secret);
		if (retrial->entry->allowed && !counts.passing)
			return denied(REASON_SECRET_MISUSE);
		if (misused ? counts.passing
			    : retrial->entry->allowed && counts.passing < counts.possible)
			outcome = unknown("the header that held the secret is not logged");
	}
	return outcome;
}

/* In a log of 1.0, only the detail tells that a header such as X-HTTP-Method-Override was denied.
 */
static bool was_overridden(const struct parsed_record *entry)
{
	enum reason reason = history_reason(entry);

	return entry->text[FIELD_DETAIL] && !entry->text[FIELD_REFUSED_AS] &&
	       (reason == REASON_REQUEST_NOT_LISTED || reason == REASON_CEILING);
}

/* The framer gives this reason too, whatever the policy says. Its denials have a detail. */
static bool was_malformed(const struct retrial *retrial, const struct decision_request *request)
{
	const struct parsed_record *entry = retrial->entry;

	if (history_reason(entry) != REASON_BAD_REQUEST)
		return false;
	return (entry->text[FIELD_DETAIL] && !request->overrides.methods.count &&
		!request->overrides.paths.count) ||
	       decision_make(&retrial->logged->judge, request).verdict.reason != REASON_BAD_REQUEST;
}

/* For a push that the proposed terms narrow, and allow as far as its refs are logged. */
static struct outcome rejudge_push(const struct retrial *retrial,
				   const struct decision_request *request)
{
	const struct parsed_record *entry = retrial->entry;

	if (history_reason(entry) == REASON_REF_NOT_LISTED && entry->text[FIELD_DETAIL])
		return as_logged(retrial);
	if (entry->text[FIELD_REF_COUNT] ||
	    (!request->refs->count &&
	     !(entry->allowed && decision_make(&retrial->logged->judge, request).needs_refs)))
		return unknown("the refs of the push are not all logged");
	return rejudge_secrets(retrial, request);
}

static struct outcome rejudge_request(const struct retrial *retrial)
{
	const struct judge *judge = &retrial->proposed->judge;
	auto_overrides struct overrides overrides = { 0 };
	auto_with(strings_free) struct strings refs = { 0 };
	struct decision_request request = { &retrial->to, .refs = &refs,
					    .not_signed = retrial->entry->text[FIELD_SIGV4]
								  ? NULL
								  : "not by the task's keys" };
	struct decision decision;

	if (!history_request(retrial->entry, &request.sent))
		return as_logged(retrial);
	history_overrides(retrial->entry, &overrides);
	request.overrides = overrides;
	history_refs(retrial->entry, &refs);
	if (was_malformed(retrial, &request))
		return as_logged(retrial);
	if ((history_path_is_inexact(retrial->entry) ||
	     history_overrides_are_inexact(&overrides)) &&
	    !probe_any_path(judge, &retrial->to, &request.sent))
		return unknown("the path is not logged in full");
	/* Where the host is inspected, such an offer is dropped and the request goes on. */
	if (retrial->entry->allowed && request.sent.upgrade == UPGRADE_OTHER)
		request.sent.upgrade = UPGRADE_NONE;
	decision = decision_make(judge, &request);
	if (decision.verdict.reason)
		return denied(decision.verdict.reason);
	if (decision.needs_refs)
		return rejudge_push(retrial, &request);
	if (was_overridden(retrial->entry) && !probe_any_request(judge, &retrial->to))
		return unknown("a header overrode the method or the path, and is not logged");
	return rejudge_secrets(retrial, &request);
}

/* A flow that opened with the wrong bytes. */
static struct outcome rejudge_bytes(const struct retrial *retrial, const struct verdict *verdict)
{
	enum check before = judge_target(retrial->logged, retrial).check;

	if (verdict->check == before)
		return as_logged(retrial);
	if (verdict->check == CHECK_NONE)
		return allowed;
	if (history_reason(retrial->entry) == REASON_NAME_MISMATCH)
		return as_logged(retrial);
	return unknown("the client's first bytes are not logged");
}

static bool is_opposite(enum check a, enum check b)
{
	return (a == CHECK_TLS && b == CHECK_HTTP) || (a == CHECK_HTTP && b == CHECK_TLS);
}

/* No policy changes these. */
static bool is_fixed(const struct retrial *retrial, enum reason reason)
{
	bool has_request = retrial->entry->event == RECORD_HTTP;

	return reason == REASON_METADATA || reason == REASON_PROTOCOL_NOT_ALLOWED ||
	       reason == REASON_BAD_NAME || reason == REASON_BAD_PACKET || reason == REASON_COUNT ||
	       (reason == REASON_BAD_REQUEST && !has_request) ||
	       (reason == REASON_HOST_ADDRESS && !retrial->to.name.size) ||
	       (retrial->entry->event == RECORD_DNS ? !retrial->to.name.size : !retrial->to.port);
}

/* What --publish implied, it would imply under any policy. */
static struct outcome rejudge_inbound(const struct retrial *retrial)
{
	const char *rule = retrial->entry->text[FIELD_RULE];
	struct judge judge = retrial->proposed->judge;
	enum reason reason;

	if (rule && !strncmp(rule, "--publish:", strlen("--publish:")))
		judge.policy = retrial->logged->judge.policy;
	reason = judge_inbound(&judge, retrial->to.port).reason;
	if (reason)
		return denied(reason);
	return history_reason(retrial->entry) == REASON_LIMIT ? rejudge_limit(retrial) : allowed;
}

struct outcome rejudge(const struct retrial *retrial)
{
	enum reason reason = history_reason(retrial->entry);
	struct verdict verdict;

	if (retrial->entry->event == RECORD_INBOUND)
		return rejudge_inbound(retrial);
	if (is_fixed(retrial, reason))
		return as_logged(retrial);
	verdict = judge_target(retrial->proposed, retrial);
	if (verdict.reason)
		return denied(verdict.reason);
	/* The answers are taken to be those that were given. */
	if (verdict.asks && !retrial->entry->text[FIELD_APPROVED])
		return denied(REASON_NOT_APPROVED);
	if (reason == REASON_LIMIT)
		return rejudge_limit(retrial);
	if (reason == REASON_NAME_MISMATCH || reason == REASON_WRONG_PROTOCOL)
		return rejudge_bytes(retrial, &verdict);
	if (retrial->entry->event == RECORD_HTTP)
		return rejudge_request(retrial);
	if (retrial->entry->event == RECORD_TLS)
		return as_logged(retrial);
	if (retrial->entry->allowed &&
	    is_opposite(verdict.check, judge_target(retrial->logged, retrial).check))
		return denied(REASON_WRONG_PROTOCOL);
	return retrial->to.name.size ? rejudge_addresses(retrial) : allowed;
}

struct doubt rejudge_doubt(const struct retrial *retrial)
{
	struct verdict now = judge_target(retrial->proposed, retrial);
	struct verdict before = judge_target(retrial->logged, retrial);
	bool ran = retrial->entry->allowed;
	bool was_checked = before.check != CHECK_NONE && before.check != CHECK_SNIFF;
	bool is_looser =
		now.check == CHECK_NONE || now.check == before.check ||
		(was_checked && (now.check == CHECK_SNIFF || now.check == CHECK_TLS_OR_HTTP));

	return (struct doubt){
		.requests = now.inspect &&
			    !(ran && (before.inspect || before.check == CHECK_HTTP)) &&
			    !probe_any_request(&retrial->proposed->judge, &retrial->to),
		.protocol = ran && !is_looser,
		.check = now.check,
	};
}
