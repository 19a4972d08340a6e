/*
 * The worker's side of dns/: it answers the sandbox's questions, and logs what goes upstream.
 *
 * Every question is first about a host: it is judged, resolved and vetted, so that no type tells of
 * a name that the guard keeps closed. A question for other records then has a look-up of its own.
 */
#include "dns/server/hosts_file.h"
#include "dns/server/localhost.h"
#include "gateway/shared/worker_plan.h"
#include "gateway/worker/verdict/names.h"

#include "gateway/worker/verdict/hint.h"

#include "dns/resolver/resolver.h"
#include "gateway/worker/io/uplink.h"
#include "policy/service.h"

/* A question on its way to a reply. It is on the heap while it waits for upstream. */
struct asking {
	LIST_ENTRY(asking) link;
	struct proxy *proxy;
	struct dns_question *question;
	struct destination to; /* the host that it is about */
	enum service service;
	struct verdict verdict; /* valid until the next wait */
	uint16_t type; /* of the look-up */
	struct lookup *lookup;
};

/* The look-up is itself egress, so it is logged before it leaves. */
static bool announce(void *context, const struct name *sent, const struct name *asked,
		     uint16_t type)
{
	auto_record struct record record = { "resolve" };
	struct proxy *proxy = context;
	enum service service;
	struct name host;
	struct verdict verdict = service_judge(&proxy->judge, asked, &host, &service);

	if (proxy->cut)
		return false;
	record_text(&record, "host", sent->text);
	if (type != DNS_ADDRESSES)
		record_text(&record, "type", dns_type_name(type).text);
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
static void deny(const struct asking *asking, const struct answer *answer, struct denial denial)
{
	enum dns_rcode rcode = answer->rcode == DNS_SERVFAIL ? DNS_SERVFAIL : DNS_NXDOMAIN;
	auto_record struct record record = { "dns" };

	describe(&record, asking->question, answer, rcode);
	record.process = owner_of_question(&asking->proxy->owners, asking->question);
	attempt_deny(asking->proxy, &record, &denial, &asking->to, NULL);
	dns_server_reply(asking->question, rcode, (struct dns_records){ 0 });
}

/* Takes the record of an allowed question, and replies unless the log has no room for it. */
static void allow(const struct asking *asking, const struct record *record, enum dns_rcode rcode,
		  struct dns_records records)
{
	struct denial denial = attempt_allow(asking->proxy, record, &asking->verdict);

	if (denial.reason)
		deny(asking, &names_no_answer, denial);
	else
		dns_server_reply(asking->question, rcode, records);
}

static void give_records(const struct asking *asking, const struct answer *answer)
{
	auto_with(strings_free) struct strings targets = { 0 };
	auto_record struct record record = { "dns" };

	describe(&record, asking->question, answer, answer->rcode);
	if (answer->records.count)
		record_number(&record, "answers", answer->records.count);
	dns_records_targets(&answer->records, &targets);
	record_texts(&record, "targets", (const char *const *)targets.items, targets.count);
	allow(asking, &record, answer->rcode, answer->records);
}

/* Only an A question gets an address, so only its record has those that the stand-in stands for. */
static void give_standin(const struct asking *asking, struct answer answer, bool unvetted)
{
	const struct dns_question *question = asking->question;
	auto_record struct record record = { "dns" };
	auto_buffer struct buffer wire = { 0 };
	struct ip standin;
	bool give = question->type == DNS_TYPE_A && !asking->service &&
		    (answer.address_count || unvetted) &&
		    standin_find(asking->proxy->standins, &question->name, &standin);

	if (question->type == DNS_TYPE_A && !asking->service && !give && !asking->proxy->cut)
		hint_unresolved(asking->proxy, &question->name, &answer);
	if (answer.address_count)
		short_names_note_found(&asking->proxy->short_names, &question->name);
	if (!give)
		answer.address_count = 0;
	describe(&record, question, &answer, answer.rcode);
	if (give) {
		record_ip(&record, "standin", &standin);
		dns_records_add_address(&wire, DNS_TTL_MAX_S, &standin);
	}
	record_flag(&record, "unvetted", unvetted);
	allow(asking, &record, answer.rcode, (struct dns_records){ buffer_view(&wire), give });
}

static void on_answer(void *context, const struct answer *answer);

static void ask_upstream(const struct asking *asking, const struct name *name, uint16_t type)
{
	struct proxy *proxy = asking->proxy;
	struct asking *waiting = mem_alloc(sizeof(*waiting));

	*waiting = *asking;
	waiting->type = type;
	waiting->lookup = resolver_lookup(proxy->resolver, name, type, on_answer, waiting);
	if (waiting->lookup) {
		LIST_INSERT_HEAD(&proxy->questions, waiting, link);
		return;
	}
	free(waiting);
	deny(asking, &names_no_answer, denial_at_limit("lookups"));
}

static void find_records(const struct asking *asking)
{
	const struct dns_question *question = asking->question;
	const struct answer *answer =
		resolver_known(asking->proxy->resolver, &question->name, question->type);

	if (answer || asking->proxy->cut)
		give_records(asking, answer ? answer : &names_no_answer);
	else
		ask_upstream(asking, &question->name, question->type);
}

static bool wants_records(const struct asking *asking)
{
	return dns_records_layout(asking->question->type) && asking->service != SERVICE_PORT &&
	       strcmp(asking->to.name.text, NAME_OF_HOST) != 0;
}

/* A host may have services and no address, so only a failure to vet it stands in the way. */
static void take_addresses(const struct asking *asking, const struct answer *answer, bool unvetted)
{
	struct vetted vetted;
	struct denial denial = names_vet(asking->proxy, &asking->to, answer, &vetted);

	if (denial.reason)
		deny(asking, answer, denial);
	else if (wants_records(asking) && !unvetted && answer->rcode != DNS_SERVFAIL)
		find_records(asking);
	else
		give_standin(asking, *answer, unvetted);
}

/*
 * A resolver gives up within seconds, so it is not the question that waits for an approval but the
 * connection that follows. Nothing is looked up: the stand-in is all that the client needs.
 */
static void lend_standin(const struct asking *asking)
{
	const struct dns_question *question = asking->question;
	bool give = question->type == DNS_TYPE_A && !asking->service;
	auto_record struct record record = { "dns" };
	auto_buffer struct buffer wire = { 0 };
	struct denial denial = { REASON_NONE };
	struct ip standin = { 0 };

	if (give)
		denial = names_lend(asking->proxy, &question->name, &standin);
	record_text(&record, "verdict", "ask");
	describe(&record, question, &names_no_address, DNS_NOERROR);
	record_ip(&record, "standin", &standin);
	record_text(&record, "rule", asking->verdict.rule);
	if (!denial.reason && !log_add(asking->proxy->log, &record))
		denial = denial_at_limit(judge_limit_name(LIMIT_LOG));
	if (denial.reason) {
		deny(asking, &names_no_address, denial);
		return;
	}
	if (give)
		dns_records_add_address(&wire, DNS_TTL_MAX_S, &standin);
	dns_server_reply(asking->question, DNS_NOERROR,
			 (struct dns_records){ buffer_view(&wire), give });
}

/* Replies unless it may go upstream. */
static bool judge_question(struct asking *asking)
{
	const struct name *name = &asking->question->name;

	asking->verdict = name->size ? service_judge(&asking->proxy->judge, name, &asking->to.name,
						     &asking->service)
				     : (struct verdict){ REASON_BAD_NAME };
	if (asking->verdict.reason)
		deny(asking, &names_no_address, denial_of(asking->verdict));
	else if (asking->verdict.asks &&
		 !approvals_grant_name(&asking->proxy->approvals, &asking->to.name))
		lend_standin(asking);
	else
		return true;
	return false;
}

static void on_answer(void *context, const struct answer *answer)
{
	auto_free struct asking *asking = context;

	LIST_REMOVE(asking, link);
	/* The policy may have changed meanwhile. */
	if (!judge_question(asking))
		return;
	if (asking->type == DNS_ADDRESSES)
		take_addresses(asking, answer, false);
	else
		give_records(asking, answer);
}

/* Replies if the question is only a step on a resolver's way through its search list. */
static bool sift_question(struct asking *asking)
{
	struct proxy *proxy = asking->proxy;
	struct dns_question *question = asking->question;
	struct name stem;
	enum sifting sifting =
		short_names_sift(&proxy->short_names, &proxy->judge, &question->name, &stem);

	if (sifting == SIFTED_STEP)
		dns_server_reply(question, DNS_NXDOMAIN, (struct dns_records){ 0 });
	if (sifting == SIFTED_DENIED)
		question->name = stem;
	return sifting != SIFTED_STEP;
}

static bool answer_from_hosts(int fd, struct dns_question *question)
{
	auto_free uint8_t *text = fd < 0 ? NULL : mem_resize(NULL, HOSTS_SIZE_MAX, 1);
	ssize_t size = text ? pread(fd, text, HOSTS_SIZE_MAX, 0) : 0;

	return size > 0 && dns_hosts_reply(question, cursor_of(text, (size_t)size));
}

static void on_question(void *context, struct dns_question *question)
{
	struct asking asking = { .proxy = context, .question = question };
	const struct answer *answer;
	struct denial denial;
	struct ip standin;
	bool unvetted;

	if (answer_from_hosts(asking.proxy->hosts, question) ||
	    dns_localhost_reply(question, asking.proxy->host_name) || !sift_question(&asking) ||
	    !judge_question(&asking))
		return;
	denial = names_admit(asking.proxy, &asking.to.name, &standin);
	if (denial.reason) {
		deny(&asking, &names_no_address, denial);
		return;
	}
	answer = names_known(asking.proxy, &asking.to.name, &asking.verdict, &unvetted);
	if (answer)
		take_addresses(&asking, answer, unvetted);
	else
		ask_upstream(&asking, &asking.to.name, DNS_ADDRESSES);
}

static void deny_unread(struct proxy *proxy, const struct dns_question *unread,
			struct denial denial)
{
	auto_record struct record record = { "dns" };

	describe_server(&record, &unread->server);
	record.process = owner_of_question(&proxy->owners, unread);
	attempt_deny(proxy, &record, &denial,
		     &(struct destination){ .address = unread->server, .port = 53 }, NULL);
}

static void on_malformed(void *context, const struct dns_question *unread)
{
	deny_unread(context, unread,
		    (struct denial){ REASON_BAD_REQUEST, .detail = "not a DNS query" });
}

static void on_overloaded(void *context, const struct dns_question *unread)
{
	deny_unread(context, unread, denial_at_limit("dns_clients"));
}

void names_init(struct proxy *proxy)
{
	const struct dns_server_events events = { on_question, on_malformed, on_overloaded, proxy };

	LIST_INIT(&proxy->questions);
	proxy->resolver = resolver_new(proxy->base, uplink_for_dns(proxy->uplink), announce, proxy);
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
