#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include "gateway/worker/io/relay.h"
#include "tests/unit/unit.h"

/* Opens `peer` on one end of a connection over loopback, and returns the other end. */
static int connect_peer(struct peer *peer)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	auto_close int listener = socket(AF_INET, SOCK_STREAM, 0);
	int far = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(address);

	assert_int_equal(bind(listener, (struct sockaddr *)&address, size), 0);
	assert_int_equal(listen(listener, 1), 0);
	assert_int_equal(getsockname(listener, (struct sockaddr *)&address, &size), 0);
	assert_int_equal(connect(far, (struct sockaddr *)&address, size), 0);
	*peer = (struct peer){ .fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK) };
	return far;
}

static void wait_until(int fd, short event)
{
	assert_int_equal(poll(&(struct pollfd){ fd, event }, 1, 10000), 1);
}

/* As when a server refuses an upload: our write takes the reset, and the reply is still unread. */
static void a_last_reply_goes_out_before_a_reset(void **state)
{
	struct peer client, server;
	auto_close int far_client = connect_peer(&client), far_server = connect_peer(&server);
	uint64_t moved = 0;
	char reply[16];

	assert_int_equal(peer_write(&server, cursor_of_text("unread"), false), 6);
	wait_until(far_server, POLLIN);
	assert_int_equal(send(far_server, "too large", 9, 0), 9);
	cleanup_close(&far_server);
	wait_until(server.fd, POLLHUP);
	assert_int_equal(peer_write(&server, cursor_of_text("more"), false), 0);

	peer_ready(&server, EV_READ | EV_CLOSED);
	assert_int_equal(relay_move(&server, &client, UINT64_MAX, &moved), IO_FAILED);
	assert_int_equal(setsockopt(client.fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 },
				    sizeof(struct linger)),
			 0);
	close(client.fd);
	close(server.fd);
	assert_int_equal(recv(far_client, reply, sizeof(reply), 0), 9);
}

/* A socket that keeps each write apart shows how many there were. */
static void a_body_that_has_come_leaves_with_its_head(void **state)
{
	struct peer from = { .fd = -1 }, to = { 0 };
	uint64_t moved = 0;
	char first[16] = "";
	int ends[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends), 0);
	to.fd = ends[0];
	buffer_add_text(&to.out, "head ");
	buffer_add_text(&from.in, "body next");

	assert_int_equal(relay_move(&from, &to, 4, &moved), IO_DONE);
	assert_int_equal(moved, 4);
	assert_int_equal(recv(ends[1], first, sizeof(first) - 1, 0), 9);
	assert_string_equal(first, "head body");
	assert_string_equal(buffer_text(&from.in), " next");
	buffer_free(&from.in);
	close(ends[0]);
	close(ends[1]);
}

static void nothing_is_queued_for_a_peer_that_takes_no_more(void **state)
{
	struct peer from = { .fd = -1 }, blocked = { -1, .blocked = true };
	struct peer broken = { -1, .broken = true };
	uint64_t moved = 0;

	buffer_add_text(&from.in, "body");
	assert_int_equal(relay_move(&from, &blocked, 4, &moved), IO_WAIT);
	assert_int_equal(relay_move(&from, &broken, 4, &moved), IO_FAILED);
	assert_int_equal(moved, 0);
	buffer_free(&from.in);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_last_reply_goes_out_before_a_reset),
		cmocka_unit_test(a_body_that_has_come_leaves_with_its_head),
		cmocka_unit_test(nothing_is_queued_for_a_peer_that_takes_no_more),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
