#include <poll.h>

#include "dns/server/hosts_file.h"
#include "dns/wire/stream.h"
#include "tests/unit/dns_support.h"

static struct world {
	struct event_base *base;
	struct dns_server *server;
	int fd, descriptors;
	union ip_socket address;
	bool hold;
	const char *hosts;
	struct dns_question *held[DNS_CLIENT_PENDING_MAX * 4];
	size_t held_count, questions, malformed, overloaded, from_hosts;
	struct ip asked;
} world;

static void reply_to(struct dns_question *question)
{
	auto_buffer struct buffer wire = { 0 };

	if (question->type == DNS_TYPE_A)
		dns_records_add(&wire, DNS_TYPE_A, DNS_TTL_MAX_S, cursor_of("\xc6\x13\0\1", 4));
	dns_server_reply(question, DNS_NOERROR,
			 (struct dns_records){ buffer_view(&wire), wire.size != 0 });
}

static void on_question(void *context, struct dns_question *question)
{
	(void)context;
	world.questions++;
	world.asked = question->server;
	if (world.hosts && dns_hosts_reply(question, cursor_of_text(world.hosts)))
		world.from_hosts++;
	else if (world.hold)
		world.held[world.held_count++] = question;
	else
		reply_to(question);
}

static void on_malformed(void *context, const struct dns_question *unread)
{
	(void)context;
	world.asked = unread->server;
	world.malformed++;
}

static void on_overloaded(void *context, const struct dns_question *unread)
{
	(void)context, (void)unread;
	world.overloaded++;
}

/* Replies to the last first. */
static void release(void)
{
	world.hold = false;
	while (world.held_count)
		reply_to(world.held[--world.held_count]);
}

static int set_up(void **state)
{
	struct dns_server_events events = { on_question, on_malformed, on_overloaded };

	(void)state;
	world = (struct world){ .descriptors = open_descriptors() };
	world.base = event_base_new();
	world.server = dns_server_new(world.base, &events);
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	release();
	dns_server_free(world.server);
	event_base_free(world.base);
	return open_descriptors() != world.descriptors;
}

static void listen_on(const char *wildcard, int type)
{
	int on = 1, fd = world.fd = bound_socket(wildcard, type, &world.address);

	if (type == SOCK_STREAM) {
		assert_return_code(listen(fd, 512), errno);
		dns_server_add_tcp(world.server, fd);
		return;
	}
	if (world.address.any.sa_family == AF_INET)
		setsockopt(fd, IPPROTO_IP, IP_PKTINFO, &on, sizeof(on));
	else
		setsockopt(fd, IPPROTO_IPV6, IPV6_RECVPKTINFO, &on, sizeof(on));
	dns_server_add_udp(world.server, fd);
}

/* Being connected, it accepts a reply from that address alone. */
static int dial(const char *address, int type)
{
	struct ip ip = ip_of(address);
	union ip_socket to;
	socklen_t size = ip_to_socket(&ip, ntohs(world.address.v4.sin_port), &to);
	int fd = socket(ip.family, type, 0);

	assert_return_code(connect(fd, &to.any, size), errno);
	return fd;
}

static int dial_tcp(void)
{
	if (!world.fd)
		listen_on("0.0.0.0", SOCK_STREAM);
	return dial("127.0.0.53", SOCK_STREAM);
}

static bool is_readable(int fd, int milliseconds)
{
	return poll(&(struct pollfd){ fd, POLLIN }, 1, milliseconds) == 1;
}

static void ask_udp(int fd, unsigned int id, unsigned int flags, const char *name,
		    unsigned int type)
{
	auto_buffer struct buffer query = { 0 };

	put_question(&query, id, flags, name, type);
	assert_int_equal(send(fd, query.memory, query.size, 0), query.size);
}

/* Their IDs count from 0. */
static struct buffer pipeline(unsigned int count)
{
	auto_buffer struct buffer query = { 0 };
	struct buffer all = { 0 };

	for (unsigned int id = 0; id < count; id++) {
		put_question(&query, id, QUERY, "ok.test", A);
		put_framed(&all, &query);
	}
	return all;
}

static void ask_tcp(int fd, unsigned int count)
{
	auto_buffer struct buffer all = pipeline(count);

	assert_int_equal(send(fd, all.memory, all.size, 0), all.size);
}

/* Runs the server until the client can read. */
static void await(int fd)
{
	while (!is_readable(fd, 0))
		event_base_loop(world.base, EVLOOP_NONBLOCK | EVLOOP_ONCE);
}

/* The ID of the next reply, or -1 at the end of the stream. */
static int next_reply(int fd)
{
	struct dns_stream stream = { 0 };
	enum parse result;
	int id;

	fcntl(fd, F_SETFL, O_NONBLOCK);
	do {
		await(fd);
		result = dns_stream_read(&stream, fd, 512);
	} while (result == PARSE_MORE);
	id = result == PARSE_DONE ? (int)get16(stream.body) : -1;
	dns_stream_reset(&stream);
	return id;
}

/* Returns only if no event keeps firing. */
static void settle(void)
{
	event_base_loop(world.base, EVLOOP_NONBLOCK);
}

TEST(udp_is_answered_from_the_address_asked)
{
	static const char *const cases[][2] = { { "0.0.0.0", "127.0.0.53" }, { "::", "::1" } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		auto_close int fd = -1;
		uint8_t reply[512];

		listen_on(cases[i][0], SOCK_DGRAM);
		fd = dial(cases[i][1], SOCK_DGRAM);
		ask_udp(fd, 7, QUERY, "Ok.Test", A);
		await(fd);
		assert_int_equal(recv(fd, reply, sizeof(reply), 0), 41);
		assert_memory_equal(reply + DNS_HEADER_SIZE, "\2Ok\4Test", 8);
		assert_string_equal(ip_format(&world.asked).text, cases[i][1]);
	}
}

TEST(a_held_question_outlives_its_datagram)
{
	auto_close int fd = -1;
	uint8_t reply[512];

	listen_on("0.0.0.0", SOCK_DGRAM);
	fd = dial("127.0.0.1", SOCK_DGRAM);
	world.hold = true;
	ask_udp(fd, 1, QUERY, "a b.test", TXT);
	run_until(world.base, world.questions == 1);
	ask_udp(fd, 2, QUERY, "ok.test", A);
	run_until(world.base, world.questions == 2);
	assert_int_equal(world.held[0]->name.size, 0);
	assert_true(cursor_is(world.held[0]->raw, "a b.test"));
	release();
	assert_int_equal(recv(fd, reply, sizeof(reply), 0), 41);
	assert_int_equal(recv(fd, reply, sizeof(reply), 0), 26);
	assert_memory_equal(reply, "\0\1\x81\x80\0\1\0\0\0\0\0\0\3a b\4test\0\0\x10\0\1", 26);
}

TEST(a_response_is_reported_and_gets_no_reply)
{
	auto_close int fd = -1;
	uint8_t reply[2 * DNS_QUERY_SIZE_MAX] = { 0, 9 };

	listen_on("0.0.0.0", SOCK_DGRAM);
	fd = dial("127.0.0.1", SOCK_DGRAM);
	ask_udp(fd, 1, RESPONSE, "ok.test", A);
	assert_int_equal(send(fd, reply, 0, 0), 0);
	assert_int_equal(send(fd, reply, sizeof(reply), 0), sizeof(reply));
	await(fd);
	assert_int_equal(recv(fd, reply, sizeof(reply), 0), DNS_HEADER_SIZE);
	assert_memory_equal(reply, "\0\x09\x80\x81", 4);
	assert_int_equal(world.malformed, 3);
	assert_int_equal(world.questions, 0);
}

TEST(a_wake_up_takes_one_batch_and_a_drain_takes_the_rest)
{
	auto_close int udp = -1, tcp = dial_tcp();

	listen_on("0.0.0.0", SOCK_DGRAM);
	udp = dial("127.0.0.1", SOCK_DGRAM);
	for (int i = 0; i < 3 * DNS_BATCH_MAX; i++)
		ask_udp(udp, 1, QUERY, "ok.test", A);
	run_until(world.base, world.questions);
	assert_in_range(world.questions, 1, DNS_BATCH_MAX);
	ask_tcp(tcp, 2 * DNS_CLIENT_PENDING_MAX);
	world.hold = true;
	dns_server_drain(world.server);
	assert_int_equal(world.questions, 3 * DNS_BATCH_MAX + 2 * DNS_CLIENT_PENDING_MAX);
}

TEST(a_drain_reports_what_a_client_has_beyond_its_share_once)
{
	auto_close int fd = dial_tcp();

	ask_tcp(fd, DNS_CLIENT_DRAIN_MAX + 10);
	dns_server_drain(world.server);
	assert_int_equal(world.questions, DNS_CLIENT_DRAIN_MAX);
	assert_int_equal(world.malformed, 1);
}

TEST(pipelined_questions_are_all_answered_after_a_half_close)
{
	auto_close int fd = dial_tcp();

	ask_tcp(fd, 100);
	shutdown(fd, SHUT_WR);
	run_until(world.base, world.questions);
	assert_in_range(world.questions, 1, DNS_BATCH_MAX);
	for (int id = 0; id < 100; id++)
		assert_int_equal(next_reply(fd), id);
	assert_int_equal(next_reply(fd), -1);
	assert_int_equal(world.malformed, 0);
	assert_string_equal(ip_format(&world.asked).text, "127.0.0.53");
}

TEST(a_client_has_few_questions_pending_and_replies_come_as_ready)
{
	auto_close int fd = dial_tcp();

	world.hold = true;
	ask_tcp(fd, DNS_CLIENT_PENDING_MAX + 5);
	run_until(world.base, world.questions);
	settle();
	assert_int_equal(world.questions, DNS_CLIENT_PENDING_MAX);
	release();
	assert_int_equal(next_reply(fd), DNS_CLIENT_PENDING_MAX - 1);
	run_until(world.base, world.questions == DNS_CLIENT_PENDING_MAX + 5);
}

TEST(a_question_may_come_a_byte_at_a_time)
{
	auto_buffer struct buffer query = pipeline(1);
	auto_close int fd = dial_tcp();

	for (size_t i = 0; i < query.size; i++) {
		assert_int_equal(send(fd, query.memory + i, 1, 0), 1);
		settle();
	}
	assert_int_equal(next_reply(fd), 0);
}

TEST(a_client_may_vanish_while_replies_are_pending)
{
	int fd = dial_tcp(), before = open_descriptors() - 1;

	world.hold = true;
	ask_tcp(fd, DNS_CLIENT_PENDING_MAX + 5);
	run_until(world.base, world.questions == DNS_CLIENT_PENDING_MAX);
	setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 }, sizeof(struct linger));
	close(fd);
	settle();
	release();
	run_until(world.base, open_descriptors() == before);
	assert_int_equal(world.questions, DNS_CLIENT_PENDING_MAX + 5);
}

TEST(a_client_that_does_not_read_is_not_read)
{
	auto_buffer struct buffer all = pipeline(20000);
	auto_close int fd = -1;
	struct cursor rest = buffer_view(&all);
	int small = 4096;

	listen_on("0.0.0.0", SOCK_STREAM);
	setsockopt(world.fd, SOL_SOCKET, SO_SNDBUF, &small, sizeof(small));
	fd = dial_tcp();
	for (int id = 0; id < 20000; id++) {
		ssize_t sent;

		while (rest.size && (sent = send(fd, rest.data, rest.size, MSG_DONTWAIT)) > 0) {
			assert_true(cursor_skip(&rest, (size_t)sent));
			settle();
		}
		assert_true(id || world.questions < 10000);
		assert_int_equal(next_reply(fd), id);
	}
}

TEST(broken_framing_is_reported_and_ends_the_connection)
{
	static const struct cursor cases[] = { { (const uint8_t *)"\0\0", 2 },
					       { (const uint8_t *)"GET / HTTP/1.1", 14 },
					       { (const uint8_t *)"\0\x20half", 6 } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		auto_close int fd = dial_tcp();

		assert_int_equal(send(fd, cases[i].data, cases[i].size, 0), cases[i].size);
		if (i == 2)
			shutdown(fd, SHUT_WR);
		assert_int_equal(next_reply(fd), -1);
		assert_int_equal(world.malformed, i + 1);
	}
}

TEST(idle_clients_are_limited_and_then_closed)
{
	int fds[DNS_CLIENTS_MAX + 1], before;

	listen_on("0.0.0.0", SOCK_STREAM);
	before = open_descriptors() + DNS_CLIENTS_MAX + 1;
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		fds[i] = dial_tcp();
	assert_int_equal(next_reply(fds[DNS_CLIENTS_MAX]), -1);
	assert_int_equal(world.overloaded, 1);
	world.hold = true;
	ask_tcp(fds[0], 1);
	assert_int_equal(send(fds[1], "\0", 1, 0), 1);
	run_until(world.base, world.malformed && open_descriptors() == before + 1);
	release();
	run_until(world.base, open_descriptors() == before);
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		close(fds[i]);
	fds[0] = dial_tcp();
	ask_tcp(fds[0], 1);
	assert_int_equal(next_reply(fds[0]), 0);
	close(fds[0]);
}

TEST(a_lack_of_descriptors_pauses_the_listener)
{
	auto_close int fd = dial_tcp();
	struct rlimit limit = exhaust_descriptors();

	ask_tcp(fd, 1);
	assert_true(is_readable(world.fd, -1));
	settle();
	setrlimit(RLIMIT_NOFILE, &limit);
	assert_int_equal(world.questions, 0);
	assert_int_equal(next_reply(fd), 0);
}

TEST(a_hosts_file_is_read_as_libc_reads_it)
{
	static const struct {
		const char *hosts;
		bool has_it;
	} cases[] = {
		{ "192.0.2.1 peer OK.test\r\n", true },
		{ "192.0.2.1 peer # not ok.test\n", false },
		{ "192.0.2.1 ok.test#a remark", true },
		{ "# a remark\n\t192.0.2.1 ok.test\n", true },
	};
	auto_close int fd = -1;
	uint8_t reply[512];

	listen_on("0.0.0.0", SOCK_DGRAM);
	fd = dial("127.0.0.53", SOCK_DGRAM);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		world.hosts = cases[i].hosts;
		world.from_hosts = 0;
		ask_udp(fd, 0, QUERY, "ok.test", A);
		await(fd);
		assert_true(recv(fd, reply, sizeof(reply), 0) > 0);
		assert_int_equal(world.from_hosts, cases[i].has_it);
	}
}

#define IN_WORLD(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_WORLD(udp_is_answered_from_the_address_asked),
		IN_WORLD(a_hosts_file_is_read_as_libc_reads_it),
		IN_WORLD(a_held_question_outlives_its_datagram),
		IN_WORLD(a_response_is_reported_and_gets_no_reply),
		IN_WORLD(a_wake_up_takes_one_batch_and_a_drain_takes_the_rest),
		IN_WORLD(a_drain_reports_what_a_client_has_beyond_its_share_once),
		IN_WORLD(pipelined_questions_are_all_answered_after_a_half_close),
		IN_WORLD(a_client_has_few_questions_pending_and_replies_come_as_ready),
		IN_WORLD(a_question_may_come_a_byte_at_a_time),
		IN_WORLD(a_client_may_vanish_while_replies_are_pending),
		IN_WORLD(a_client_that_does_not_read_is_not_read),
		IN_WORLD(broken_framing_is_reported_and_ends_the_connection),
		IN_WORLD(idle_clients_are_limited_and_then_closed),
		IN_WORLD(a_lack_of_descriptors_pauses_the_listener),
	};

	alarm(WATCHDOG_S);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
