#include "gateway/worker/verdict/hint.h"

#include <sys/param.h>

#include "base/text.h"
#include "gateway/shared/secret.h"
#include "gateway/shared/upstream_proxy_url.h"
#include "policy/cure/cure.h"

/* So that the whole tally fits in one message to the monitor. */
#define HINT_SIZE_MAX 1024

#define UNCHECKED_CURE "mend the server, or give it a rule with as=tcp and no inspection"
#define ROOT_CURE "if its root is one of yours, give that with --upstream-ca FILE"

/* The first row fits whose `error` is the record's, and whose `part` is in its `detail`. */
static const struct failure {
	const char *error, *part;
	const char *cause; /* NULL if the detail says it all */
	const char *cure;
} failures[] = {
	{ "reset", "task's CA",
	  "the client broke off TLS, as one does that does not trust the task's CA",
	  HINT_TRUST_CURE },
	{ "reset", "not sound HTTP", NULL, UNCHECKED_CURE },
	{ "reset", "malformed", NULL, UNCHECKED_CURE },
	{ "reset", "not asked for", NULL, UNCHECKED_CURE },
	{ "reset", "request's body", NULL, "see the server's answer for why it did not wait" },
	{ "reset", "", NULL, "try again; no rule is the cause" },
	{ "unreachable", "sandbox", NULL,
	  "check that it has its address, and lets the gateway in" },
	{ "unreachable", "does not exist", NULL,
	  "check its spelling, or give a DNS server that knows it with --resolver" },
	{ "unreachable", "has no address", NULL,
	  "check the name, or give a DNS server that knows it with --resolver" },
	{ "unreachable", "resolver", NULL,
	  "check the host's DNS, or give a server that works with --resolver" },
	{ "unreachable", "", NULL,
	  "check the host's routes; if it needs a proxy, use --upstream-proxy" },
	{ "refused", "", NULL, "check the port, and that the server runs" },
	{ "timeout", "", NULL,
	  "check that the server runs; if the host needs a proxy, use --upstream-proxy" },
	{ "upstream_tls", "issuer", "the gateway does not trust the server's certificate",
	  ROOT_CURE },
	{ "upstream_tls", "self", "the gateway does not trust the server's certificate",
	  ROOT_CURE },
	{ "upstream_tls", "mismatch", "the server's certificate is for another name",
	  "use a name that it holds" },
	{ "upstream_tls", "expired", "the server's certificate has expired",
	  "its owner must renew it, unless the host's clock is wrong" },
	{ "upstream_tls", "handshake", "TLS to the server failed",
	  "check that this port speaks TLS 1.2 or later" },
	{ "upstream_tls", "set up", "the gateway failed", "check the host's free memory" },
	{ "upstream_tls", "", "TLS to the server failed", "its owner must mend its certificate" },
	{ "upstream_proxy", "407", NULL, "correct the user and password in --upstream-proxy" },
	{ "upstream_proxy", "destination", NULL, "check the name, and that proxy's own rules" },
	{ "upstream_proxy", "", NULL, "check the address in --upstream-proxy" },
	{ "uncheckable", "", NULL,
	  "a host that is sent secrets could repeat them there; fetch this in a task without one" },
	{ "idle", "", "it was silent for longer than 'limit idle'", "raise that limit" },
	{ "revoked", "", "a reload, a refusal or an approval's end closed it",
	  "connect again, if the new policy allows it" },
	{ "limit", "descriptors", NULL, "raise `ulimit -Hn`, or open fewer connections at once" },
};

static const struct failure *find_failure(const char *error, const char *detail)
{
	for (const struct failure *row = failures; row < failures + ARRAY_SIZE(failures); row++)
		if (strcmp(row->error, error) == 0 && strstr(detail ? detail : "", row->part))
			return row;
	return NULL;
}

char *hint_describe_failure(const char *error, const char *detail)
{
	const struct failure *row = find_failure(error, detail);

	if (!row)
		return mem_strdup(detail ? detail : error);
	if (row->cause && detail && strcmp(error, "upstream_tls") == 0)
		return mem_printf("%s (%s); %s", row->cause, detail, row->cure);
	return mem_printf("%s; %s", row->cause ? row->cause : detail ? detail : error, row->cure);
}

/* Where only a proxy has a way out, the host's resolver often knows no public name. */
static char *describe_unresolved(const struct proxy *proxy, const char *detail)
{
	auto_free char *text = hint_describe_failure("unreachable", detail);

	return mem_printf(
		"%s%s", text,
		proxy->upstream_proxy && !proxy->upstream_proxy->resolves
			? "; if only the upstream proxy can look it up, add --upstream-resolves"
			: "");
}

char *hint_describe_close(const struct proxy *proxy, const char *error, const char *detail)
{
	if (detail && strcmp(error, "unreachable") == 0 && strstr(detail, "the name"))
		return describe_unresolved(proxy, detail);
	return hint_describe_failure(error, detail ? detail : "it broke off before any answer");
}

const char *hint_why_unresolved(const struct answer *answer)
{
	if (answer->rcode == DNS_NXDOMAIN)
		return "the name does not exist";
	return answer->rcode == DNS_NOERROR ? "the name has no address"
					    : "the resolver gave no answer for the name";
}

void hint_unresolved(struct proxy *proxy, const struct name *name, const struct answer *answer)
{
	tally_unresolved(&proxy->tally, name->text,
			 describe_unresolved(proxy, hint_why_unresolved(answer)));
}

static void find_cure(struct cure *cure, const struct proxy *proxy, const struct denial *denial,
		      struct refusal refusal)
{
	refusal.reason = denial->reason;
	refusal.rule = denial->rule;
	refusal.limit = denial->limit;
	if (proxy->secrets->count == 1)
		refusal.secret = proxy->secrets->items[0].name;
	cure_find(cure, &proxy->judge, &refusal);
}

/* Within single quotes, for a shell. */
static void add_option(const char *rule, struct buffer *out)
{
	struct cursor rest = cursor_of_text(rule), before;

	buffer_add_text(out, "--allow '");
	while (cursor_until(&rest, '\'', &before))
		buffer_printf(out, "%.*s'\\''", (int)before.size, (const char *)before.data);
	buffer_printf(out, "%.*s' ", (int)rest.size, (const char *)rest.data);
}

static void describe_denial(struct tally_denied *entry, const struct denial *denial,
			    struct cure *cure)
{
	auto_buffer struct buffer text = { 0 };

	if (denial->detail)
		buffer_printf(&text, "%s; ", denial->detail);
	if (cure->remedy.rule.size && !cure->remedy.conflicts) {
		add_option(buffer_text(&cure->remedy.rule), &text);
		for (size_t i = 0; i < cure->remedy.kept.count; i++)
			add_option(cure->remedy.kept.items[i], &text);
		buffer_add_text(&text, cure->advice.size ? "would allow it; " : "would allow it");
		if (text.size < HINT_SIZE_MAX)
			entry->missing = mem_strdup(buffer_text(&cure->remedy.rule));
	}
	buffer_add_text(&text, buffer_text(&cure->advice));
	entry->cure =
		mem_strdup(text.size < HINT_SIZE_MAX ? buffer_text(&text)
						     : "`outgate policy explain` gives the rule");
}

/* Denials of one target need different cures if this differs. */
static char *name_variant(const struct denial *denial, const struct judged_request *request)
{
	if (!request ||
	    (denial->reason != REASON_REQUEST_NOT_LISTED && denial->reason != REASON_CEILING))
		return mem_strdup(denial->limit ? denial->limit : "");
	return mem_printf("%.*s %.*s", (int)MIN(request->method.size, HINT_SIZE_MAX),
			  (const char *)request->method.data,
			  (int)MIN(request->path.size, HINT_SIZE_MAX),
			  (const char *)request->path.data);
}

void hint_denial(struct proxy *proxy, const struct denial *denial, const struct destination *to,
		 const struct judged_request *request, uint64_t count)
{
	auto_free char *variant = name_variant(denial, request);
	auto_with(cure_free) struct cure cure = { 0 };
	struct tally_denied *entry =
		tally_deny(&proxy->tally, attempt_target(to).text, denial->reason, variant, count);

	if (!entry)
		return;
	find_cure(&cure, proxy, denial,
		  (struct refusal){ .to = to, .request = request, .name_files = true });
	describe_denial(entry, denial, &cure);
}

struct destination_text hint_inbound_target(uint16_t port)
{
	struct destination_text target;

	snprintf(target.text, sizeof(target.text), "clients of port %u", port);
	return target;
}

void hint_inbound_denial(struct proxy *proxy, const struct denial *denial, uint16_t port)
{
	struct tally_denied *entry =
		tally_deny(&proxy->tally, hint_inbound_target(port).text, denial->reason,
			   denial->limit ? denial->limit : "", 1);
	auto_with(cure_free) struct cure cure = { 0 };

	if (!entry)
		return;
	if (denial->reason == REASON_LIMIT)
		find_cure(&cure, proxy, denial, (struct refusal){ .name_files = true });
	else
		buffer_printf(&cure.advice, "the policy and each ceiling need `inbound %u`", port);
	describe_denial(entry, denial, &cure);
}

static void add_line(struct buffer *body, const char *lead, const char *text)
{
	buffer_add_text(body, lead);
	text_add_printable(body, cursor_of_text(text));
	buffer_add_text(body, "\n");
}

void hint_answer_denial(struct proxy *proxy, const struct destination *to,
			const struct denial *denial, const struct judged_request *request,
			struct buffer *body)
{
	auto_with(cure_free) struct cure cure = { 0 };

	find_cure(&cure, proxy, denial, (struct refusal){ .to = to, .request = request });
	if (!cure.remedy.rule.size) {
		add_line(body, "Hint: ", buffer_text(&cure.advice));
		return;
	}
	add_line(body, "This rule would allow it: allow ", buffer_text(&cure.remedy.rule));
	if (cure.remedy.caveat)
		add_line(body, "", cure.remedy.caveat);
}

void hint_answer_failure(const char *error, const char *detail, struct buffer *body)
{
	const struct failure *row = find_failure(error, detail);

	if (row)
		add_line(body, "Hint: ", row->cure);
}
