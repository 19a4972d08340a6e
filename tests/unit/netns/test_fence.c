/* The fence as a program with ordinary sockets meets it. */

#include "base/memory.h"
#include "tests/unit/fence_rig.h"

static const struct {
	const char *address;
	enum fence_refusal tcp, other;
} refused[] = {
	{ NO4, FENCE_OTHER_TCP, FENCE_OTHER_PROTOCOL },
	{ NO6, FENCE_OTHER_TCP, FENCE_OTHER_PROTOCOL },
	{ FENCE_GATEWAY_V4, FENCE_OTHER_TCP, FENCE_OTHER_PROTOCOL },
	{ FENCE_GATEWAY_V6, FENCE_OTHER_TCP, FENCE_OTHER_PROTOCOL },
	{ METADATA4, FENCE_METADATA_INSTANCE, FENCE_METADATA_INSTANCE },
	{ "169.254.170.2", FENCE_METADATA_CONTAINER, FENCE_METADATA_CONTAINER },
	{ "168.63.129.16", FENCE_METADATA_OTHER, FENCE_METADATA_OTHER },
	{ METADATA6, FENCE_METADATA_OTHER, FENCE_METADATA_OTHER },
};

static struct fence_steer steer(const char *range, uint16_t first, uint16_t last)
{
	return (struct fence_steer){ family_range(range), first, last };
}

static void set_steers(const struct fence_steer *steers, size_t count)
{
	must_succeed(fence_set_steers(rig.fence, steers, count, &rig.err));
}

static void expect_datagram_refused(int fd, struct cursor bytes)
{
	char byte;

	must(send(fd, bytes.data, bytes.size, 0));
	await(fd, POLLIN);
	assert_int_equal(recv(fd, &byte, 1, 0), -1);
	assert_int_equal(errno, ECONNREFUSED);
	close(fd);
}

FENCE_TEST(a_quiet_sandbox_counts_nothing)
{
	bool root = geteuid() == 0;

	rig_enter_new();
	assert_int_equal(fence_in_user_namespace(rig.fence), !root);
	assert_false(fence_link_is_gone(rig.fence));
	/* Loopback is up, and is the sandbox's own. */
	assert_int_equal(dial(SOCK_STREAM, "127.0.0.1", FENCE_PROXY_PORT), -ECONNREFUSED);
	assert_int_equal(dial(SOCK_STREAM, "::1", 3129), -ECONNREFUSED);
	expect_final_counts();
}

FENCE_TEST(tcp_reaches_its_listener)
{
	rig_enter_new();
	expect_delivery(FENCE_PROXY_V6, FENCE_GATEWAY_V6, FENCE_PROXY_PORT);
	expect_delivery(FENCE_PROXY_V4, FENCE_GATEWAY_V4, FENCE_PROXY_PORT);
	expect_delivery(FENCE_STEERED_V4, STANDIN, 443);
	expect_delivery(FENCE_STEERED_V4, STANDIN, FENCE_PROXY_PORT);
	expect_delivery(FENCE_DNS_TCP_V4, STANDIN, 53);
	for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
		expect_delivery(FENCE_DNS_TCP_V4 + !!strchr(refused[i].address, ':'),
				refused[i].address, 53);
	expect_final_counts();
}

FENCE_TEST(dns_is_answered_from_the_address_asked)
{
	rig_enter_new();
	for (size_t i = 0; i < ARRAY_SIZE(refused); i++) {
		auto_close int client = dial(SOCK_DGRAM, refused[i].address, 53);
		int server = rig.sockets[FENCE_DNS_UDP_V4 + !!strchr(refused[i].address, ':')];
		struct cmsghdr control[8];
		union ip_socket from;
		char byte;
		struct msghdr message = { &from, sizeof(from), &(struct iovec){ &byte, 1 },
					  1,	 control,      sizeof(control) };

		must(send(client, "?", 1, 0));
		await(server, POLLIN);
		must(recvmsg(server, &message, 0));
		must(sendmsg(server, &message, 0));
		await(client, POLLIN);
		assert_int_equal(recv(client, &byte, 1, 0), 1);
	}
	expect_final_counts();
}

FENCE_TEST(all_else_is_refused_at_once)
{
	rig_enter_new();
	for (size_t i = 0; i < ARRAY_SIZE(refused); i++) {
		const char *address = refused[i].address;

		expect_tcp_refused(refused[i].tcp, address, 3129);
		/* More than the kernel's usual burst of ICMP errors. */
		for (int repeat = 0; repeat < 60; repeat++) {
			expect_datagram_refused(dial(SOCK_DGRAM, address, 443), cursor_of("?", 1));
			expect_refusal(refused[i].other, address, IPPROTO_UDP, 443);
		}
	}
	expect_tcp_refused(FENCE_OTHER_TCP, NO4, FENCE_PROXY_PORT);
	expect_datagram_refused(dial(SOCK_DGRAM, STANDIN, 443), cursor_of("?", 1));
	expect_refusal(FENCE_OTHER_PROTOCOL, STANDIN, IPPROTO_UDP, 443);
	expect_final_counts();
}

FENCE_TEST(ping_needs_no_capability_and_is_refused)
{
	rig_enter_new();
	for (const struct family *family = FAMILY_V4; family; family = family_next(family)) {
		const char *address = family == FAMILY_V4 ? NO4 : NO6;
		uint8_t echo[8] = { family == FAMILY_V4 ? 8 : 128 };
		int fd = socket(family->id, SOCK_DGRAM, family->icmp);
		struct ip ip = family_address(address);
		union ip_socket to;

		must(fd);
		must(connect(fd, &to.any, ip_to_socket(&ip, 0, &to)));
		expect_datagram_refused(fd, cursor_of(echo, sizeof(echo)));
		expect_refusal(FENCE_OTHER_PROTOCOL, address, family->icmp, -1);
	}
	expect_final_counts();
}

FENCE_TEST(a_flood_is_counted_exactly_and_hides_no_metadata_packet)
{
	enum {
		FLOOD = 30000
	};
	struct ip ip = family_address(NO4);
	struct logged logged;
	union ip_socket to;
	int fd;

	rig_enter_new();
	fd = socket(AF_INET, SOCK_DGRAM, 0);
	for (int i = 0; i < FLOOD; i++) {
		must(sendto(fd, "?", 1, 0, &to.any, ip_to_socket(&ip, (uint16_t)(1000 + i), &to)));
		if (i == FLOOD / 2)
			assert_int_equal(dial(SOCK_STREAM, METADATA4, 80), -ECONNREFUSED);
	}
	expect_delivery(FENCE_STEERED_V4, STANDIN, 443);
	assert_in_range(read_log(FENCE_LOG_OTHER).count, 100, FLOOD - 1);
	logged = read_log(FENCE_LOG_METADATA);
	assert_int_equal(logged.count, 1);
	assert_int_equal(logged.last.refusal, FENCE_METADATA_INSTANCE);
	rig.expected[FENCE_OTHER_PROTOCOL] = FLOOD;
	rig.expected[FENCE_METADATA_INSTANCE] = 1;
	expect_tcp_refused(FENCE_OTHER_TCP, NO4, 80);
	expect_final_counts();
}

FENCE_TEST(a_burst_of_connections_waits_in_the_backlog)
{
	enum {
		BURST = 3000
	};

	rig_enter_new();
	for (int i = 0; i < BURST; i++)
		must(close(dial(SOCK_STREAM, STANDIN, 443)));
	for (int i = 0; i < BURST; i++)
		close(accept_from(FENCE_STEERED_V4));
	expect_final_counts();
}

FENCE_TEST(steers_may_nest_and_overlap)
{
	struct fence_steer steers[] = {
		steer("198.51.100.0/24", 100, 200),   steer(OK4, 150, 300),
		steer("198.51.100.0/24", 120, 130),   steer(OK4, 301, 301),
		steer("198.51.100.0/24", 100, 200),   steer(OK4, 303, 303),
		steer("2001:db8::/33", 65535, 65535), steer(OK6, 0, 65535),
		steer("0.0.0.0/0", 80, 80),	      steer("::/0", 81, 81),
	};

	rig_enter_new();
	set_steers(steers, ARRAY_SIZE(steers));
	expect_delivery(FENCE_STEERED_V4, NO4, 80);
	expect_delivery(FENCE_STEERED_V4, NO4, 100);
	expect_delivery(FENCE_STEERED_V4, NO4, 200);
	expect_delivery(FENCE_STEERED_V4, OK4, 301);
	expect_delivery(FENCE_STEERED_V4, OK4, 303);
	expect_delivery(FENCE_STEERED_V6, NO6, 81);
	expect_delivery(FENCE_STEERED_V6, NO6, 65535);
	expect_delivery(FENCE_STEERED_V6, OK6, 1);
	expect_tcp_refused(FENCE_OTHER_TCP, NO4, 81);
	expect_tcp_refused(FENCE_OTHER_TCP, NO4, 99);
	expect_tcp_refused(FENCE_OTHER_TCP, NO4, 201);
	expect_tcp_refused(FENCE_OTHER_TCP, OK4, 302);
	expect_tcp_refused(FENCE_OTHER_TCP, NO6, 80);
	expect_tcp_refused(FENCE_METADATA_INSTANCE, METADATA4, 80);
	expect_tcp_refused(FENCE_METADATA_OTHER, METADATA6, 81);
	expect_datagram_refused(dial(SOCK_DGRAM, NO4, 80), cursor_of("?", 1));
	expect_refusal(FENCE_OTHER_PROTOCOL, NO4, IPPROTO_UDP, 80);
}

FENCE_TEST(steers_are_replaced_whole_or_not_at_all)
{
	struct fence_steer old = steer(OK4, 80, 80);
	struct fence_steer fresh[] = { steer(NO4, 80, 80), steer(NO6, 81, 80) };

	rig_enter_new();
	set_steers(&old, 1);
	assert_int_equal(fence_set_steers(rig.fence, fresh, 2, &rig.err), -1);
	expect_delivery(FENCE_STEERED_V4, OK4, 80);
	expect_tcp_refused(FENCE_OTHER_TCP, NO4, 80);
	set_steers(fresh, 1);
	expect_delivery(FENCE_STEERED_V4, NO4, 80);
	expect_tcp_refused(FENCE_OTHER_TCP, OK4, 80);
	set_steers(NULL, 0);
	expect_tcp_refused(FENCE_OTHER_TCP, NO4, 80);
}

FENCE_TEST(a_hundred_thousand_steers_of_every_prefix_length_fit)
{
	enum {
		COUNT = 100000
	};
	auto_free struct fence_steer *steers = mem_resize(NULL, COUNT, sizeof(*steers));
	struct ip ips[] = { family_address(OK4), family_address(OK6) };

	/* Each even port from 1000 to 60998 has steers. */
	for (unsigned int i = 0; i < COUNT; i++) {
		const struct ip *ip = &ips[i < COUNT / 2];
		uint16_t port = (uint16_t)(1000 + i % 30000 * 2);

		steers[i] = (struct fence_steer){
			ip_range_of(ip, i % (unsigned int)(ip_size(ip) * 8 + 1)), port, port
		};
	}
	rig_enter_new();
	set_steers(steers, COUNT);
	for (size_t i = 0; i < COUNT; i += 1999) {
		bool v6 = steers[i].range.first.family == AF_INET6;

		expect_delivery(FENCE_STEERED_V4 + v6, v6 ? OK6 : OK4, steers[i].first_port);
		expect_tcp_refused(FENCE_OTHER_TCP, v6 ? OK6 : OK4, steers[i].first_port + 1);
	}
}

FENCE_TEST(a_flow_that_outlives_its_steer_is_no_attempt)
{
	struct fence_steer steers[] = { steer(OK4, 80, 80), steer(OK6, 80, 80) };

	rig_enter_new();
	for (int v6 = 0; v6 < 2; v6++) {
		int client, server;
		char byte;

		set_steers(steers, 2);
		client = dial(SOCK_STREAM, v6 ? OK6 : OK4, 80);
		server = accept_from(FENCE_STEERED_V4 + v6);
		set_steers(NULL, 0);
		close(server);
		assert_int_equal(read(client, &byte, 1), 0);
		must(write(client, "x", 1));
		await(client, 0);
		close(client);
		expect_counts();
		expect_tcp_refused(FENCE_OTHER_TCP, v6 ? OK6 : OK4, 80);
	}
}

FENCE_TEST(without_its_listener_the_pool_is_refused)
{
	rig_enter_new();
	close(rig.sockets[FENCE_STEERED_V4]);
	expect_tcp_refused(FENCE_OTHER_TCP, STANDIN, 443);
}

FENCE_TEST(a_cut_link_carries_nothing)
{
	int fd;

	rig_enter_new();
	fd = dial(SOCK_DGRAM, NO4, 7);
	expect_final_counts();
	send(fd, "?", 1, 0);
	expect_final_counts();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_quiet_sandbox_counts_nothing),
		cmocka_unit_test(tcp_reaches_its_listener),
		cmocka_unit_test(dns_is_answered_from_the_address_asked),
		cmocka_unit_test(all_else_is_refused_at_once),
		cmocka_unit_test(ping_needs_no_capability_and_is_refused),
		cmocka_unit_test(a_flood_is_counted_exactly_and_hides_no_metadata_packet),
		cmocka_unit_test(a_burst_of_connections_waits_in_the_backlog),
		cmocka_unit_test(steers_may_nest_and_overlap),
		cmocka_unit_test(steers_are_replaced_whole_or_not_at_all),
		cmocka_unit_test(a_hundred_thousand_steers_of_every_prefix_length_fit),
		cmocka_unit_test(a_flow_that_outlives_its_steer_is_no_attempt),
		cmocka_unit_test(without_its_listener_the_pool_is_refused),
		cmocka_unit_test(a_cut_link_carries_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
