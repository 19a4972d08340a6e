/*
 * A packet from the worker to the dialler. The functions that would open a socket are replaced
 * here, and assert that they are asked only for what the policy below opens.
 */
#include "gateway/dialler/dialler.h"
#include "policy/terms/address_class.h"
#include "tests/fuzz/fuzz.h"

#define RESOLVER "169.254.169.254" /* as on Google Cloud */
#define OWN "10.0.0.9"

static const char *const policy[] = { "allow ok.test:443", "allow db.test:5432 private",
				      "allow " NAME_OF_HOST ":11434", "deny 10.1.0.0/16" };
static struct dialler dialler;
static size_t carried_out;

static bool is_in(const struct ip *address, const char *text)
{
	struct ip_range range;

	fuzz_must(ip_parse_range(cursor_of_text(text), &range));
	return ip_in_range(address, &range);
}

static bool is_resolver(const union ip_socket *to)
{
	uint16_t port;
	struct ip address = ip_from_socket(to, &port);

	return port == 53 && is_in(&address, RESOLVER);
}

int dialler_connect(const struct dialler_order *order, const union ip_socket *to, int *fd)
{
	uint16_t port;
	struct ip address = ip_from_socket(to, &port), inner = address_unwrap(&address);
	enum address_class class = address_classify(&address, &dialler.own);

	assert(!is_in(&inner, "10.1.0.0/16") && !is_in(&inner, OWN));
	assert(is_resolver(to) || (class == ADDRESS_PUBLIC && port == 443) ||
	       (class >= ADDRESS_PRIVATE && port == 5432) ||
	       (port == 11434 && (is_in(&address, "127.0.0.0/8") || is_in(&address, "::1"))));
	carried_out++;
	*fd = memfd_create("socket", MFD_CLOEXEC);
	return 0;
}

int dialler_call_pod(const struct dialler_inward *inward, const struct dialler_order *order,
		     int *fd)
{
	abort();
}

int dialler_query(struct dialler *unused, const struct dialler_order *order,
		  const union ip_socket *to)
{
	assert(is_resolver(to) && order->size <= sizeof(order->bytes));
	carried_out++;
	return 0;
}

void dialler_forget(struct dialler *unused, uint32_t query)
{
	carried_out++;
}

static void set_up(void)
{
	static struct ip own, resolver;
	struct judge judge = { policy_new() };
	struct error err;

	for (size_t i = 0; i < ARRAY_SIZE(policy); i++)
		fuzz_must(policy_add_statement(judge.policy, "policy", policy[i], &err) == 0);
	fuzz_must(policy_seal(judge.policy, &err) == 0 && ip_parse(cursor_of_text(OWN), &own) &&
		  ip_parse(cursor_of_text(RESOLVER), &resolver));
	dialler = (struct dialler){ .reach = reach_new(&judge), .own = { &own, 1 } };
	ip_to_socket(&resolver, 53, &dialler.resolvers.items[dialler.resolvers.count++]);
}

static void fuzz(struct cursor input)
{
	int ends[2], lowest_free;

	if (!dialler.reach)
		set_up();
	fuzz_must(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
	fuzz_must(send(ends[0], input.data, input.size, MSG_DONTWAIT) == (ssize_t)input.size);
	close(lowest_free = dup(ends[0]));
	dialler.worker = ends[1];
	carried_out = 0;
	if (!dialler_serve(&dialler))
		assert(!carried_out);
	assert(carried_out * sizeof(struct dialler_order) <= input.size);
	fuzz_must(dup(ends[0]) == lowest_free); /* it kept no socket */
	close(lowest_free);
	close(ends[0]);
	close(ends[1]);
}
