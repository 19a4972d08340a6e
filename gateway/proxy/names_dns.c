/* The gateway's side of dns/: it answers the sandbox's questions, and logs what goes upstream. */
#include "gateway/proxy/names.h"

/* A question that waits for upstream. */
struct asking {
	LIST_ENTRY(asking) link;
	struct proxy *proxy;
	struct dns_question *question;
	struct lookup *lookup;
};

/* The look-up is itself egress, so it is logged before it leaves. */
static bool announce(void *context, const struct name *sent, const struct name *asked)
{
	auto_record struct record record = { "resolve" };
	struct proxy *proxy = context;
	struct verdict verdict = judge_name(&proxy->judge, asked);

	if (proxy->cut)
		return false;
	record_text(&record, "host", sent->text);
	record_text(&record, "rule", verdict.reason ? NULL : verdict.rule);
	record_flag(&record, "audit", verdict.audit);
	log_add(proxy->log, &record);
	return log_commit(proxy->log);
}

static void describe_server(struct record *record, const struct ip *server)
{
	struct ip_text text = ip_format(server);

	if (strcmp(text.text, FENCE_GATEWAY_V4) != 0 && strcmp(text.text, FENCE_GATEWAY_V6) != 0)
		record_text(record, "server", text.text);
}

static void describe(struct record *record, const struct dns_question *question,
		     const struct answer *answer, enum dns_rcode rcode)
{
	if (question->name.size)
		record_text(record, "host", question->name.text);
	else
		attempt_add_raw(record, question->raw);
	record_text(record, "type", dns_type_name(question->type).text);
	record_text(record, "rcode", dns_rcode_name(rcode));
	record_ips(record, "addresses", answer->addresses, answer->address_count);
	record_texts(record, "cnames", answer->cnames, answer->cname_count);
	describe_server(record, &question->server);
}

/*
 * NXDOMAIN, never REFUSED: musl stops at REFUSED, and would not try its next search domain. Only a
 * name that could not be looked up gets SERVFAIL, which the client will not cache.
 */
static void deny(struct proxy *proxy, struct dns_question *question, const struct answer *answer,
		 struct denial denial)
{
	enum dns_rcode rcode = answer->rcode == DNS_SERVFAIL ? DNS_SERVFAIL : DNS_NXDOMAIN;
	auto_record struct record record = { "dns" };

	describe(&record, question, answer, rcode);
	attempt_deny(proxy, &record, &denial, &(struct destination){ question->name }, NULL);
	dns_server_reply(question, rcode, NULL);
}

static void reply(struct proxy *proxy, struct dns_question *question, const struct verdict *verdict,
		  const struct answer *answer, bool unvetted)
{
	auto_record struct record record = { "dns" };
	struct vetted vetted;
	struct denial denial =
		names_vet(proxy, &(struct destination){ question->name }, answer, &vetted);
	struct ip standin;
	bool give = question->type == DNS_TYPE_A && (vetted.count || unvetted) &&
		    standin_find(proxy->standins, &question->name, &standin);

	if (denial.reason) {
		deny(proxy, question, answer, denial);
		return;
	}
	describe(&record, question, answer, answer->rcode);
	if (give)
		record_ip(&record, "standin", &standin);
	record_flag(&record, "unvetted", unvetted);
	denial = attempt_allow(proxy, &record, verdict);
	if (denial.reason)
		deny(proxy, question, &names_no_answer, denial);
	else
		dns_server_reply(question, answer->rcode, give ? &standin : NULL);
}

static void on_answer(void *context, const struct answer *answer)
{
	auto_free struct asking *asking = context;
	/* The policy may have changed meanwhile. */
	struct verdict verdict = judge_name(&asking->proxy->judge, &asking->question->name);

	LIST_REMOVE(asking, link);
	if (verdict.reason)
		deny(asking->proxy, asking->question, &names_no_address, denial_of(verdict));
	else
		reply(asking->proxy, asking->question, &verdict, answer, false);
}

static void ask_upstream(struct proxy *proxy, struct dns_question *question)
{
	struct asking *asking = mem_alloc(sizeof(*asking));

	*asking = (struct asking){ .proxy = proxy, .question = question };
	asking->lookup = resolver_lookup(proxy->resolver, &question->name, on_answer, asking);
	if (asking->lookup) {
		LIST_INSERT_HEAD(&proxy->questions, asking, link);
		return;
	}
	free(asking);
	deny(proxy, question, &names_no_answer, denial_at_limit("lookups"));
}

static void on_question(void *context, struct dns_question *question)
{
	struct proxy *proxy = context;
	struct verdict verdict = { REASON_BAD_NAME };
	const struct answer *answer;
	struct denial denial;
	struct ip standin;
	bool unvetted;

	if (question->name.size)
		verdict = judge_name(&proxy->judge, &question->name);
	denial =
		verdict.reason ? denial_of(verdict) : names_admit(proxy, &question->name, &standin);
	if (denial.reason) {
		deny(proxy, question, &names_no_address, denial);
		return;
	}
	answer = names_known(proxy, &question->name, &verdict, &unvetted);
	if (answer)
		reply(proxy, question, &verdict, answer, unvetted);
	else
		ask_upstream(proxy, question);
}

static void deny_unread(struct proxy *proxy, const struct ip *server, struct denial denial)
{
	auto_record struct record record = { "dns" };

	describe_server(&record, server);
	attempt_deny(proxy, &record, &denial,
		     &(struct destination){ .address = *server, .port = 53 }, NULL);
}

static void on_malformed(void *context, const struct ip *server, bool tcp)
{
	deny_unread(context, server,
		    (struct denial){ REASON_BAD_REQUEST, .detail = "not a DNS query" });
}

static void on_overloaded(void *context, const struct ip *server)
{
	deny_unread(context, server, denial_at_limit("dns_clients"));
}

void names_init(struct proxy *proxy)
{
	const struct dns_server_events events = { on_question, on_malformed, on_overloaded, proxy };

	LIST_INIT(&proxy->questions);
	proxy->resolver = resolver_new(proxy->base, announce, proxy);
	proxy->dns = dns_server_new(proxy->base, &events);
}

void names_start(struct proxy *proxy, const int sockets[FENCE_SOCKET_COUNT])
{
	for (int family = 0; family < 2; family++) {
		if (sockets[FENCE_DNS_UDP_V4 + family] >= 0)
			dns_server_add_udp(proxy->dns, sockets[FENCE_DNS_UDP_V4 + family]);
		if (sockets[FENCE_DNS_TCP_V4 + family] >= 0)
			dns_server_add_tcp(proxy->dns, sockets[FENCE_DNS_TCP_V4 + family]);
	}
}

void names_cut(struct proxy *proxy)
{
	while (!LIST_EMPTY(&proxy->questions)) {
		struct asking *asking = LIST_FIRST(&proxy->questions);

		resolver_cancel(asking->lookup);
		on_answer(asking, &names_no_answer);
	}
	resolver_abandon(proxy->resolver);
}
