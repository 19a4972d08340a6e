/* A flow's way from its destination to its connection, and the verdicts on that way. */
#include "base/units.h"
#include "dns/resolver/resolver.h"
#include "gateway/worker/io/linger.h"
#include "gateway/worker/io/socket_memory.h"
#include "gateway/worker/io/source_ports.h"
#include "gateway/worker/upstream/dial.h"
#include "gateway/worker/upstream/flow.h"
#include "gateway/worker/upstream/pending_denial.h"
#include "gateway/worker/upstream/question.h"
#include "gateway/worker/upstream/upstream_proxy.h"
#include "gateway/worker/upstream/warm.h"
#include "gateway/worker/verdict/hint.h"
#include "policy/terms/address_class.h"

static void describe_connect(const struct flow *flow, struct record *record,
			     const struct ip *addresses, size_t count)
{
	*record = (struct record){ "connect", flow->id };
	record_text(record, "via", flow->via_proxy ? "proxy" : "transparent");
	record_destination(record, flow->to);
	record_ips(record, "addresses", addresses, count);
}

static void deny(struct flow *flow, struct denial denial, const struct answer *answer)
{
	auto_record struct record record = { 0 };

	describe_connect(flow, &record, answer->addresses, answer->address_count);
	record.process = flow_process(flow);
	flow->pending_denial = pending_denial_new(&record, &denial);
	flow->denial = denial;
	flow->state = FLOW_DENIED;
}

void flow_log_denial(struct flow *flow, struct cursor sent)
{
	pending_denial_log(take_pointer(&flow->pending_denial), flow->proxy, flow->to, sent);
}

static void fail(struct flow *flow, const char *error, const char *detail)
{
	flow->error = error;
	flow->denial.detail = detail;
	flow->state = FLOW_FAILED;
}

static void take_verdict(struct flow *flow, const struct verdict *verdict)
{
	flow->check = verdict->check;
	flow->inspect = verdict->inspect;
	budget_bind(flow->proxy, &flow->budgets, verdict);
}

static bool address_is_allowed(const struct flow *flow, const struct ip *address)
{
	return !flow->to->name.size || !address->family ||
	       !judge_address(&flow->proxy->judge, flow->to, address, &flow->proxy->own).reason;
}

static void become_open(struct flow *flow, int fd, const struct ip *address)
{
	union ip_socket source = { 0 };
	socklen_t size = sizeof(source);

	peer_open(&flow->server, flow->proxy->base, fd, flow->wake, flow->owner);
	flow->server.dialled = true;
	if (getsockname(fd, &source.any, &size) == 0)
		flow->source = ip_from_socket(&source, &flow->source_port);
	flow->reached = *address;
	flow->state = FLOW_OPEN;
	/* The policy may have changed while we dialled. */
	if (!address_is_allowed(flow, address))
		fail(flow, "revoked", "the policy has changed");
}

static void on_dialled(void *context, int fd, const struct ip *address, int error)
{
	struct flow *flow = context;

	flow->dial = NULL;
	if (fd >= 0)
		become_open(flow, fd, address);
	else if (error == ECONNREFUSED || error == ECONNRESET)
		fail(flow, error == ECONNREFUSED ? "refused" : "reset",
		     "the server refused the connection");
	else if (error == ECANCELED)
		fail(flow, "ended", "the log has stopped");
	else if (error == ETIMEDOUT)
		fail(flow, "timeout", "the server did not answer");
	else if (error == EMFILE || error == ENFILE)
		fail(flow, "limit", "the worker is out of descriptors");
	else
		fail(flow, "unreachable", "there is no way to the server");
	flow->wake(-1, 0, flow->owner);
}

static void on_tunnelled(void *context, int fd, const struct ip *address, const char *problem)
{
	struct flow *flow = context;

	flow->upstream_proxy = NULL;
	if (fd >= 0)
		become_open(flow, fd, address);
	else
		fail(flow, "upstream_proxy", problem);
	flow->wake(-1, 0, flow->owner);
}

/* Private and host addresses are dialled directly, even with an upstream proxy. */
static void dial(struct flow *flow, const struct vetted *vetted)
{
	struct proxy *proxy = flow->proxy;
	struct ip direct[RESOLVER_ADDRESSES_MAX];
	struct dial_order order = {
		direct,		0,
		flow->to->port, flow->check == CHECK_TLS || flow->check == CHECK_HTTP,
		on_dialled,	flow
	};

	for (size_t i = 0; i < vetted->count; i++)
		if (!proxy->upstream_proxy ||
		    address_classify(&vetted->addresses[i], &proxy->own) != ADDRESS_PUBLIC)
			direct[order.count++] = vetted->addresses[i];
	warm_make_way(proxy);
	flow->state = FLOW_DIALLING;
	if (order.count)
		flow->dial = dial_start(proxy, &order);
	else
		flow->upstream_proxy = upstream_proxy_start(proxy, flow->to, vetted->addresses,
							    vetted->count, on_tunnelled, flow);
}

/* The policy may have changed since its addresses were vetted. */
void flow_dial(struct flow *flow)
{
	struct vetted still = { .count = 0 };

	for (size_t i = 0; i < flow->vetted->count; i++)
		if (address_is_allowed(flow, &flow->vetted->addresses[i]))
			still.addresses[still.count++] = flow->vetted->addresses[i];
	if (flow->vetted->count && !still.count)
		fail(flow, "revoked", "the policy has changed");
	else
		dial(flow, &still);
}

static void become_ready(struct flow *flow, const struct vetted *vetted)
{
	free(flow->vetted);
	flow->vetted = memcpy(mem_alloc(sizeof(*vetted)), vetted, sizeof(*vetted));
	flow->state = FLOW_READY;
}

void flow_hang_up(struct flow *flow)
{
	peer_close(&flow->server, true);
	flow->offered_http2 = false;
	flow->redialled = true;
	become_ready(flow, &(struct vetted){ { flow->reached }, flow->reached.family != 0 });
}

/* Which warm connection will do, if any, depends on what the client is going to say. */
static void dial_unless_warm(struct flow *flow, const struct vetted *vetted)
{
	if (!flow->may_be_warm || !flow->inspect || !warm_exists(flow, vetted))
		dial(flow, vetted);
	else
		become_ready(flow, vetted);
}

static void allow(struct flow *flow, const struct verdict *verdict, const struct vetted *vetted,
		  const struct answer *answer, bool unvetted)
{
	auto_record struct record record = { 0 };
	struct proxy *proxy = flow->proxy;
	struct denial denial;

	describe_connect(flow, &record, vetted->addresses, vetted->count);
	record_flag(&record, "unvetted", unvetted);
	record.process =
		owner_of_client(&proxy->owners, OWNER_FIRST_FLOW, flow->to, flow->client->fd);
	denial = attempt_allow(proxy, &record, verdict);
	if (denial.reason) {
		deny(flow, denial, &names_no_answer);
		return;
	}
	flow->logged = true;
	rate_charge(&proxy->connecting, 1);
	proxy->tally.flows++;
	proxy->flow_count++;
	if (proxy->cut)
		fail(flow, "ended", "the task has ended");
	else if (!vetted->count && !unvetted)
		fail(flow, "unreachable", hint_why_unresolved(answer));
	else
		dial_unless_warm(flow, vetted);
}

struct denial flow_check_limits(const struct flow *flow)
{
	const struct proxy *proxy = flow->proxy;

	if (proxy->flow_count >= proxy->limits[LIMIT_CONNECTIONS] ||
	    proxy->conn_count > proxy->conns_max)
		return denial_at_limit(judge_limit_name(LIMIT_CONNECTIONS));
	if (!flow->inbound && !rate_left(&flow->proxy->connecting))
		return denial_at_limit(judge_limit_name(LIMIT_CONNECTION_RATE));
	if (!ports_have_room(proxy->flow_count + linger_dialled()))
		return denial_at_limit("ports");
	if (socket_memory_is_full())
		return denial_at_limit("socket_memory");
	if (!budget_left(proxy, &flow->budgets))
		return denial_at_limit(judge_limit_name(LIMIT_UPLOAD));
	return (struct denial){ REASON_NONE };
}

/* For a flow that is past its question, if it had one. */
static struct verdict judge_with_approval(const struct flow *flow)
{
	struct verdict verdict =
		judge_destination(&flow->proxy->judge, flow->to, &flow->proxy->own);

	if (!verdict.reason && verdict.asks && !question_is_approved(flow))
		verdict.reason = REASON_NOT_APPROVED;
	return verdict;
}

/* Says why the destination is denied, or else takes the verdict. */
static struct denial admit(struct flow *flow, const struct verdict *verdict)
{
	if (verdict->reason)
		return denial_of(*verdict);
	take_verdict(flow, verdict);
	return flow_check_limits(flow);
}

static void vet(struct flow *flow, const struct verdict *verdict, const struct answer *answer,
		bool unvetted)
{
	struct vetted vetted;
	struct denial denial = names_vet(flow->proxy, flow->to, answer, &vetted);

	if (denial.reason)
		deny(flow, denial, answer);
	else
		allow(flow, verdict, &vetted, answer, unvetted);
}

/* Judges once more, since the policy and the counts may have changed during the look-up. */
static void take_answer(struct flow *flow, const struct answer *answer)
{
	struct verdict verdict = judge_with_approval(flow);
	struct denial denial = admit(flow, &verdict);

	flow->lookup = NULL;
	if (denial.reason)
		deny(flow, denial, &names_no_answer);
	else
		vet(flow, &verdict, answer, false);
}

static void on_answer(void *context, const struct answer *answer)
{
	struct flow *flow = context;

	take_answer(flow, answer);
	flow->wake(-1, 0, flow->owner);
}

static void resolve(struct flow *flow, const struct verdict *verdict)
{
	struct proxy *proxy = flow->proxy;
	const struct answer *answer;
	struct ip standin;
	struct denial denial = names_admit(proxy, &flow->to->name, &standin);
	bool unvetted;

	if (denial.reason) {
		deny(flow, denial, &names_no_answer);
		return;
	}
	answer = names_known(proxy, &flow->to->name, verdict, &unvetted);
	if (answer) {
		vet(flow, verdict, answer, unvetted);
		return;
	}
	flow->state = FLOW_RESOLVING;
	flow->lookup =
		resolver_lookup(proxy->resolver, &flow->to->name, DNS_ADDRESSES, on_answer, flow);
	if (!flow->lookup)
		deny(flow, denial_at_limit("lookups"), &names_no_answer);
}

static void begin(struct flow *flow)
{
	const struct destination *to = flow->to;
	struct verdict verdict = judge_destination(&flow->proxy->judge, to, &flow->proxy->own);
	struct denial denial = admit(flow, &verdict);

	flow->opened_ms = units_now_ms();
	if (!denial.reason && verdict.asks)
		denial = question_admit(flow, &verdict);
	if (denial.reason)
		deny(flow, denial, &names_no_answer);
	else if (flow->question)
		flow->state = FLOW_HELD;
	else if (to->name.size)
		resolve(flow, &verdict);
	else
		allow(flow, &verdict, &(struct vetted){ { to->address }, 1 }, &names_no_answer,
		      false);
}

void flow_open(struct flow *flow, const struct destination *to, unsigned int options)
{
	flow_aim(flow, to);
	flow->once = options & FLOW_ONCE;
	flow->may_be_warm = options & FLOW_MAY_BE_WARM;
	flow->id = ++flow->proxy->last_flow;
	flow->via_proxy = options & FLOW_VIA_PROXY;
	begin(flow);
}

void flow_resume(struct flow *flow, struct denial denial)
{
	if (denial.reason)
		deny(flow, denial, &names_no_answer);
	else
		begin(flow);
}

void flow_accept(struct flow *flow, int fd, const union ip_socket *from, uint16_t port)
{
	struct proxy *proxy = flow->proxy;
	struct verdict verdict = judge_inbound(&proxy->judge, port);
	struct denial denial;
	auto_record struct record record = { "inbound", ++proxy->last_flow };
	auto_record struct record whole = { "inbound", record.flow };
	uint16_t source_port;

	flow_aim(flow, &(struct destination){ .address = ip_from_socket(from, &source_port),
					      .port = port });
	peer_open(&flow->server, proxy->base, fd, flow->wake, flow->owner);
	flow->inbound = true;
	denial = verdict.reason ? denial_of(verdict) : flow_check_limits(flow);
	flow->id = record.flow;
	flow->opened_ms = units_now_ms();
	record_text(&record, "via", "inbound");
	record_destination(&record, flow->to);
	/* A denial has no port of the client's, or its repeats would never fold. */
	record_members(&whole, &record);
	record_number(&whole, "source_port", source_port);
	if (!denial.reason)
		denial = attempt_allow(proxy, &whole, &verdict);
	flow->state = denial.reason ? FLOW_DENIED : FLOW_OPEN;
	flow->logged = !denial.reason;
	proxy->tally.flows += flow->logged;
	proxy->flow_count += flow->logged;
	if (denial.reason)
		attempt_deny_inbound(proxy, &record, &denial, flow->to);
}

bool flow_judge_again(struct flow *flow)
{
	struct verdict verdict;

	if (flow->inbound)
		return !judge_inbound(&flow->proxy->judge, flow->to->port).reason;
	if (flow->state != FLOW_READY && flow->state != FLOW_DIALLING && flow->state != FLOW_OPEN)
		return true;
	verdict = judge_with_approval(flow);
	/* A check that was not made at the start cannot be made in mid-stream. */
	if (verdict.reason || !address_is_allowed(flow, &flow->reached) ||
	    verdict.inspect > flow->inspect ||
	    (verdict.check != flow->check && verdict.check != CHECK_NONE &&
	     (verdict.check != CHECK_SNIFF || flow->check == CHECK_NONE)))
		return false;
	budget_bind(flow->proxy, &flow->budgets, &verdict);
	return true;
}

void flow_conclude(struct flow *flow)
{
	if (flow->question)
		flow_resume(flow, question_leave(flow));
	/* An attempt that ends during its look-up still gets its verdict. */
	if (flow->lookup) {
		resolver_cancel(flow->lookup);
		take_answer(flow, &names_no_answer);
	}
	flow_log_denial(flow, cursor_of(NULL, 0));
}
