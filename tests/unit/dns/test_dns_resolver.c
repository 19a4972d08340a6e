#include <sys/param.h>

#include "dns/resolver/channel.h"
#include "gateway/dialler/dialler.h"
#include "gateway/worker/io/uplink.h"
#include "tests/unit/dns_mock.h"

#define BOTH "NOERROR 192.0.2.1 2001:db8::1"
#define ONLY_V4 "NOERROR 192.0.2.1"

static struct world {
	struct event_base *base;
	struct resolver *resolver;
	struct mock mocks[RESOLVER_SERVERS_MAX];
	union ip_socket servers[RESOLVER_SERVERS_MAX];
	size_t count, answers;
	char answer[4096];
	struct buffer announced;
	struct dialler dialler;
	struct event *orders;
	struct uplink *uplink;
	struct policy *policy;
	size_t servers_set;
	const char *forbidden;
	struct asked held;
	int descriptors;
} world;

static bool announce(void *context, const struct name *sent, const struct name *asked,
		     uint16_t type)
{
	(void)context;
	buffer_printf(&world.announced, "%s<%s ", sent->text, asked->text);
	return !world.forbidden || strcmp(sent->text, world.forbidden) != 0;
}

static void on_orders(evutil_socket_t fd, short what, void *context)
{
	assert_true(dialler_serve(&world.dialler));
}

/* The real one, on the test's own loop. */
static void start_dialler(void)
{
	struct judge judge = { policy_new() };
	int ends[2], room = 4 << 20;
	struct error err;

	assert_int_equal(policy_seal(judge.policy, &err), 0);
	assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends), 0);
	setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &room, sizeof(room));
	world.policy = judge.policy;
	world.dialler = (struct dialler){ world.base, ends[0], reach_new(&judge) };
	world.orders = event_new(world.base, ends[0], EV_READ | EV_PERSIST, on_orders, NULL);
	event_add(world.orders, NULL);
	world.uplink = uplink_new(world.base, ends[1]);
}

/* Until every order has been served. */
static void settle(void)
{
	for (int i = 0; i < 100; i++)
		event_base_loop(world.base, EVLOOP_NONBLOCK);
}

static void stop_dialler(void)
{
	settle();
	uplink_free(world.uplink);
	event_free(world.orders);
	close(world.dialler.worker);
	free(world.dialler.queries);
	free(world.dialler.reach);
	policy_free(world.policy);
}

static void set_servers(const union ip_socket *servers, size_t count)
{
	/* Those before stay, as for a dialler that has not heard the news. */
	for (size_t i = 0; i < count; i++)
		world.dialler.resolvers.items[world.servers_set++ % RESOLVER_SERVERS_MAX] =
			servers[i];
	world.dialler.resolvers.count = MIN(world.servers_set, RESOLVER_SERVERS_MAX);
	resolver_set_servers(world.resolver, servers, count);
}

static int set_up(void **state)
{
	(void)state;
	world = (struct world){ .descriptors = open_descriptors() };
	world.base = event_base_new();
	start_dialler();
	world.resolver = resolver_new(world.base, uplink_for_dns(world.uplink), announce, NULL);
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	resolver_free(world.resolver);
	stop_dialler();
	for (size_t i = 0; i < world.count; i++)
		mock_stop(&world.mocks[i]);
	event_base_free(world.base);
	buffer_free(&world.announced);
	return open_descriptors() != world.descriptors;
}

/* Every second one is on IPv6. */
static struct mock *serve(script_fn *script)
{
	struct mock *mock = &world.mocks[world.count];

	mock_start(mock, world.base, world.count % 2 ? "::1" : "127.0.0.1", script);
	world.servers[world.count++] = mock->address;
	set_servers(world.servers, world.count);
	return mock;
}

/* If there is a context, it is a look-up to cancel. */
static void on_answer(void *context, const struct answer *answer)
{
	if (context)
		resolver_cancel(*(struct lookup **)context);
	snprintf(world.answer, sizeof(world.answer), "%s", describe(answer));
	world.answers++;
}

static struct lookup *start(const char *text, struct lookup **to_cancel)
{
	struct name name = name_of(text);

	return resolver_lookup(world.resolver, &name, DNS_ADDRESSES, on_answer, to_cancel);
}

static const char *resolve(const char *text)
{
	world.answers = 0;
	assert_non_null(start(text, NULL));
	assert_int_equal(world.answers, 0);
	run_until(world.base, world.answers);
	return world.answer;
}

static const char *known(const char *text)
{
	struct name name = name_of(text);

	return describe(resolver_known(world.resolver, &name, DNS_ADDRESSES));
}

static bool is(const struct asked *asked, const char *name)
{
	return strcmp(asked->name, name) == 0;
}

static bool silent(struct asked *asked)
{
	(void)asked;
	return false;
}

static bool failing(struct asked *asked)
{
	set_flags(asked, DNS_SERVFAIL);
	return true;
}

static bool honest(struct asked *asked)
{
	struct buffer *reply = &asked->reply;

	if (is(asked, "gone.test") || is(asked, "no-soa.test") ||
	    (is(asked, "buggy.test") && asked->type == AAAA))
		set_flags(asked, DNS_NXDOMAIN);
	else if (is(asked, "alias.test"))
		put_cname(reply, asked->name, 60, "ok.test");
	else if (is(asked, "ping.test") || is(asked, "pong.test"))
		put_cname(reply, asked->name, 60,
			  is(asked, "ping.test") ? "pong.test" : "ping.test");
	else if (!is(asked, "empty.test"))
		put_address(reply, asked->name, is(asked, "zero.test") ? 0 : 600,
			    asked->type == A ? "192.0.2.1" : "2001:db8::1");
	if (is(asked, "gone.test") || is(asked, "empty.test"))
		put_soa(reply, "test", 60, 60);
	return true;
}

static bool only_a(struct asked *asked)
{
	return asked->type == A && honest(asked);
}

TEST(an_answer_is_announced_shared_and_cached)
{
	struct mock *mock = serve(honest);
	int idle = open_descriptors();

	assert_string_equal(known("ok.test"), "nothing");
	assert_non_null(start("ok.test", NULL));
	assert_string_equal(resolve("OK.test."), BOTH);
	assert_int_equal(world.answers, 2);
	assert_int_equal(mock->queries, 2);
	assert_string_equal(buffer_text(&world.announced), "ok.test<ok.test ");
	assert_string_equal(known("ok.test"), BOTH);
	settle();
	assert_int_equal(open_descriptors(), idle);
}

TEST(only_what_has_a_ttl_is_cached)
{
	static const char *const cases[][3] = {
		{ "zero.test", BOTH, "nothing" },	{ "gone.test", "NXDOMAIN", "NXDOMAIN" },
		{ "empty.test", "NOERROR", "NOERROR" }, { "no-soa.test", "NXDOMAIN", "nothing" },
		{ "buggy.test", ONLY_V4, ONLY_V4 },	{ "ping.test", NULL, "nothing" },
	};

	serve(honest);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const char *answer = resolve(cases[i][0]);

		if (cases[i][1])
			assert_string_equal(answer, cases[i][1]);
		assert_string_equal(known(cases[i][0]), cases[i][2]);
	}
}

TEST(new_files_empty_the_cache_and_hosts_come_first)
{
	serve(honest);
	resolve("ok.test");
	resolver_set_hosts(world.resolver, cursor_of_text("192.0.2.7 mine.test"));
	assert_string_equal(known("ok.test"), "nothing");
	resolve("mine.test");
	assert_string_equal(known("mine.test"), "NOERROR 192.0.2.7");

	assert_non_null(start("ok.test", NULL));
	serve(honest);
	assert_string_equal(resolve("ok.test"), BOTH);
	assert_string_equal(known("ok.test"), "nothing");
}

TEST(a_cname_is_followed_and_announced_once)
{
	serve(honest);
	assert_string_equal(resolve("alias.test"), BOTH " >ok.test");
	assert_string_equal(buffer_text(&world.announced),
			    "alias.test<alias.test ok.test<alias.test ");
}

TEST(a_loop_of_cnames_ends)
{
	struct mock *mock = serve(honest);

	assert_memory_equal(resolve("ping.test"), "SERVFAIL >pong.test >ping.test", 30);
	assert_true(mock->queries <= 2UL * (RESOLVER_CNAMES_MAX + 1));
}

TEST(what_cannot_be_announced_is_not_sent)
{
	struct mock *mock = serve(honest);

	world.forbidden = "ok.test";
	assert_string_equal(resolve("ok.test"), "SERVFAIL");
	assert_string_equal(resolve("alias.test"), "SERVFAIL >ok.test");
	event_base_loop(world.base, EVLOOP_NONBLOCK);
	assert_int_equal(mock->queries, 2);
}

static bool lying(struct asked *asked)
{
	const char *lie = asked->type == A ? "192.0.2.66" : "2001:db8::66";
	union ip_socket elsewhere;
	auto_close int other = bound_socket("127.0.0.1", SOCK_DGRAM, &elsewhere);
	struct asked forged = *asked;

	put_address(&asked->reply, asked->name, 60, lie);
	forged.fd = other;
	forged.reply = asked->reply;
	send_reply(&forged);
	asked->reply.memory[0] ^= 1;
	send_reply(asked);
	put_question(&asked->reply, asked->id, RESPONSE, "no.test", asked->type);
	put_address(&asked->reply, asked->name, 60, lie);
	send_reply(asked);
	asked->reply.size = 5;
	send_reply(asked);
	set_flags(asked, 0);
	put_address(&asked->reply, "no.test", 60, lie);
	return honest(asked);
}

TEST(lies_are_passed_over)
{
	serve(lying);
	assert_string_equal(resolve("ok.test"), BOTH);
	assert_string_equal(known("no.test"), "nothing");
}

static uint8_t id_steps[65536], ports[65536];

static bool recording(struct asked *asked)
{
	id_steps[(uint16_t)(asked->id - world.held.id)] = ports[asked->peer.v4.sin_port] = 1;
	world.held.id = asked->id;
	return honest(asked);
}

TEST(ids_and_ports_vary)
{
	size_t step_count = 0, port_count = 0;

	serve(recording);
	for (int i = 0; i < 50; i++)
		resolve("zero.test");
	for (size_t i = 0; i < ARRAY_SIZE(ports); i++) {
		step_count += id_steps[i];
		port_count += ports[i];
	}
	assert_true(step_count > 80 && port_count > 80);
}

/* "large.test" comes whole by UDP, though it is larger than was offered. */
static bool truncating(struct asked *asked)
{
	if (asked->type == AAAA)
		return honest(asked);
	if (is(asked, "ever.test") || (!asked->tcp && !is(asked, "large.test"))) {
		set_flags(asked, TRUNCATED);
		return true;
	}
	for (int i = 0; i < 200; i++)
		put_record(&asked->reply, ANSWER, asked->name, A, 60,
			   cursor_of((uint8_t[]){ 192, 0, 2, (uint8_t)(i + 1) }, 4));
	return !is(asked, "hangs-up.test");
}

TEST(a_large_answer_comes_by_tcp_and_keeps_both_families)
{
	struct mock *mock = serve(truncating);

	assert_non_null(strstr(resolve("ok.test"), " 192.0.2.31 2001:db8::1"));
	assert_non_null(strstr(resolve("large.test"), " 192.0.2.31 2001:db8::1"));
	assert_string_equal(resolve("hangs-up.test"), "NOERROR 2001:db8::1");
	assert_string_equal(resolve("ever.test"), "NOERROR 2001:db8::1");
	assert_int_equal(mock->tcp_queries, 4);
}

static void on_channel(void *context, const struct dns_reply *reply)
{
	dns_channel_close(take_pointer((struct dns_channel **)context));
	world.answers += reply != NULL;
}

TEST(replies_by_tcp_share_a_budget)
{
	struct mock *mock = serve(truncating);
	struct name name = name_of("ok.test");

	for (size_t room = 1000; room <= 10000; room *= 10) {
		struct dns_transport transport = { world.base, uplink_for_dns(world.uplink),
						   RESOLVER_TCP_BYTES_MAX - room };
		struct dns_channel *channel = dns_channel_open(&transport, &mock->address, &name,
							       AF_INET, on_channel, &channel);

		run_until(world.base, !channel);
		assert_int_equal(world.answers, room == 10000);
		assert_int_equal(transport.tcp_bytes, RESOLVER_TCP_BYTES_MAX - room);
	}
}

static bool without_edns(struct asked *asked)
{
	if (!asked->edns && !is(asked, "never.test"))
		return honest(asked);
	set_flags(asked, DNS_FORMERR);
	asked->reply.memory[5] = 0;
	asked->reply.size = DNS_HEADER_SIZE;
	return !is(asked, "dropped.test");
}

TEST(edns_is_given_up_when_rejected_or_dropped)
{
	struct mock *mock = serve(without_edns);

	assert_string_equal(resolve("ok.test"), BOTH);
	assert_string_equal(resolve("never.test"), "SERVFAIL");
	assert_int_equal(mock->queries, 8);
	assert_memory_equal(resolve("dropped.test"), ONLY_V4, strlen(ONLY_V4));
}

TEST(closed_and_failing_servers_cost_no_retry)
{
	struct mock *bad;

	assert_string_equal(resolve("ok.test"), "SERVFAIL");
	mock_stop(serve(silent));
	bad = serve(failing);
	assert_string_equal(resolve("ok.test"), "SERVFAIL");
	assert_string_equal(known("ok.test"), "nothing");
	assert_int_equal(bad->queries, 2);
	serve(honest);
	assert_string_equal(resolve("ok.test"), BOTH);
	assert_int_equal(bad->queries, 4);
}

TEST(a_silent_server_is_waited_for_only_once)
{
	struct mock *dead = serve(silent);

	serve(only_a);
	assert_string_equal(resolve("a.test"), ONLY_V4);
	world.mocks[1].script = honest;
	event_base_loop(world.base, EVLOOP_NONBLOCK);
	dead->queries = 0;
	assert_string_equal(resolve("b.test"), BOTH);
	assert_int_equal(dead->queries, 0);
}

/* Answers its first A query only once the next server has been asked. */
static bool slow(struct asked *asked)
{
	if (asked->type != A)
		return true;
	if (asked->mock == world.mocks) {
		world.held = *asked;
		world.held.reply = (struct buffer){ 0 };
		return false;
	}
	set_flags(&world.held, 0);
	honest(&world.held);
	send_reply(&world.held);
	buffer_free(&world.held.reply);
	return false;
}

TEST(a_slow_server_is_still_heard)
{
	serve(slow);
	serve(slow);
	assert_string_equal(resolve("ok.test"), ONLY_V4);
}

TEST(all_silent_servers_are_tried_before_the_deadline)
{
	serve(silent);
	serve(silent);
	assert_string_equal(resolve("ok.test"), "SERVFAIL");
	assert_in_range(world.mocks[0].queries, 2, 6);
	assert_in_range(world.mocks[1].queries, 2, 6);
}

TEST(dropped_aaaa_does_not_hold_a_back)
{
	struct mock *mock = serve(only_a);

	assert_string_equal(resolve("ok.test"), ONLY_V4);
	assert_string_equal(known("ok.test"), ONLY_V4);
	assert_string_equal(resolve("gone.test"), "NXDOMAIN");
	/* To wait for the deadline would take seven queries a name. */
	assert_true(mock->queries <= 6);
}

static bool losing_first_a(struct asked *asked)
{
	return (asked->type == AAAA || world.held.id++) && honest(asked);
}

TEST(a_lost_a_is_waited_for)
{
	serve(losing_first_a);
	assert_string_equal(resolve("ok.test"), BOTH);
}

TEST(a_cancelled_lookup_is_not_called_back)
{
	struct lookup *second;

	serve(honest);
	resolver_cancel(start("a.test", NULL));
	assert_non_null(start("b.test", &second));
	second = start("b.test", NULL);
	run_until(world.base, world.answers && strcmp(known("a.test"), BOTH) == 0);
	assert_int_equal(world.answers, 1);
}

TEST(lookups_in_flight_are_bounded)
{
	for (size_t i = 0; i < RESOLVER_NAMES_MAX; i++)
		resolver_cancel(start(numbered_name(i, 0).text, NULL));
	assert_null(start("ok.test", NULL));
	for (size_t i = 0; i < RESOLVER_LOOKUPS_MAX; i++)
		assert_non_null(start(numbered_name(0, 0).text, NULL));
	assert_null(start(numbered_name(0, 0).text, NULL));
	run_until(world.base, world.answers == RESOLVER_LOOKUPS_MAX);
	serve(honest);
	assert_string_equal(resolve("ok.test"), BOTH);
}

TEST(a_lack_of_descriptors_is_servfail_while_it_lasts)
{
	struct rlimit limit;

	serve(honest);
	limit = exhaust_descriptors();
	resolve("ok.test");
	setrlimit(RLIMIT_NOFILE, &limit);
	assert_string_equal(world.answer, "SERVFAIL");
	assert_string_equal(resolve("ok.test"), BOTH);
}

TEST(freeing_ends_what_is_in_flight)
{
	struct mock *mock = serve(silent);

	assert_non_null(start("ok.test", NULL));
	run_until(world.base, mock->queries);
	resolver_free(take_pointer(&world.resolver));
	assert_int_equal(world.answers, 0);
}

#define IN_WORLD(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_WORLD(an_answer_is_announced_shared_and_cached),
		IN_WORLD(only_what_has_a_ttl_is_cached),
		IN_WORLD(new_files_empty_the_cache_and_hosts_come_first),
		IN_WORLD(a_cname_is_followed_and_announced_once),
		IN_WORLD(a_loop_of_cnames_ends),
		IN_WORLD(what_cannot_be_announced_is_not_sent),
		IN_WORLD(lies_are_passed_over),
		IN_WORLD(ids_and_ports_vary),
		IN_WORLD(a_large_answer_comes_by_tcp_and_keeps_both_families),
		IN_WORLD(replies_by_tcp_share_a_budget),
		IN_WORLD(edns_is_given_up_when_rejected_or_dropped),
		IN_WORLD(closed_and_failing_servers_cost_no_retry),
		IN_WORLD(a_silent_server_is_waited_for_only_once),
		IN_WORLD(a_slow_server_is_still_heard),
		IN_WORLD(all_silent_servers_are_tried_before_the_deadline),
		IN_WORLD(dropped_aaaa_does_not_hold_a_back),
		IN_WORLD(a_lost_a_is_waited_for),
		IN_WORLD(a_cancelled_lookup_is_not_called_back),
		IN_WORLD(lookups_in_flight_are_bounded),
		IN_WORLD(a_lack_of_descriptors_is_servfail_while_it_lasts),
		IN_WORLD(freeing_ends_what_is_in_flight),
	};

	alarm(WATCHDOG_S);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
