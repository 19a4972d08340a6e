/*
 * A fence with the test on its sandbox's side. Building one moves a process for good, so each test
 * runs in a child: as the caller and, under root, again as nobody. Every destination is the
 * fence's own or one that the lab holds.
 */
#pragma once

#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/file.h"
#include "gateway/shared/nflog_packet.h"
#include "netns/family.h"
#include "netns/fence/fence.h"
#include "tests/unit/unit.h"

#define OK4 "198.51.100.10"
#define OK6 "2001:db8:1::10"
#define NO4 "198.51.100.20"
#define NO6 "2001:db8:1::20"
#define METADATA4 "169.254.169.254"
#define METADATA6 "fd00:ec2::254"
#define STANDIN "198.19.0.7"
#define NOBODY 65534
#define PATIENCE_MS 30000

#define must(call) assert_return_code(call, errno)
#define must_succeed(call)                            \
	do {                                          \
		if ((call) < 0)                       \
			fail_msg("%s", rig.err.text); \
	} while (0)

static struct {
	struct fence *fence;
	int sockets[FENCE_SOCKET_COUNT];
	uint64_t expected[FENCE_REFUSAL_COUNT];
	struct error err;
} rig;

static inline void become_nobody(void)
{
	must(setgroups(0, NULL));
	must(setgid(NOBODY));
	must(setuid(NOBODY));
	must(prctl(PR_SET_DUMPABLE, 1));
}

static inline void in_child(void (*body)(void), bool as_nobody)
{
	int status;
	pid_t child;

	if (access("/run/lab/control", F_OK) < 0)
		fail_msg("this test runs only under tests/lab/enter");
	fflush(NULL);
	child = fork();
	must(child);
	if (!child) {
		setenv("CMOCKA_TEST_ABORT", "1", 1);
		signal(SIGSEGV, SIG_DFL);
		alarm(180);
		if (as_nobody)
			become_nobody();
		body();
		fence_free(rig.fence);
		_exit(0);
	}
	must(waitpid(child, &status, 0));
	assert_int_equal(status, 0);
}

#define FENCE_TEST(name)                             \
	static void name##_body(void);               \
	TEST(name)                                   \
	{                                            \
		in_child(name##_body, false);        \
		if (geteuid() == 0)                  \
			in_child(name##_body, true); \
	}                                            \
	static void name##_body(void)

static inline struct fence *rig_fence(const struct fence_plan *plan)
{
	struct fence *fence = fence_open(&plan->link, &rig.err);

	if (fence && fence_build(fence, plan, &rig.err) == 0)
		return fence;
	fence_free(fence);
	return NULL;
}

static inline bool rig_try(struct fence_link link)
{
	struct ip_range metadata[] = { family_range("169.254.0.0/16"),
				       family_range("168.63.129.16"),
				       family_range("fd00:ec2::/32") };
	struct fence_plan plan = { link, family_range("198.19.0.0/16"), metadata,
				   ARRAY_SIZE(metadata) };

	rig.fence = rig_fence(&plan);
	if (rig.fence)
		fence_take_sockets(rig.fence, rig.sockets);
	return rig.fence;
}

static inline void rig_build(struct fence_link link)
{
	if (!rig_try(link))
		fail_msg("%s", rig.err.text);
}

static inline void rig_enter_new(void)
{
	rig_build((struct fence_link){ FENCE_NEW });
	must(setns(fence_sandbox_fd(rig.fence), CLONE_NEWNET));
}

static inline void await(int fd, short events)
{
	assert_int_equal(poll(&(struct pollfd){ fd, events }, 1, PATIENCE_MS), 1);
}

/* A connected socket, or -errno. One SYN is all that may be needed. */
static inline int dial(int type, const char *address, uint16_t port)
{
	struct ip ip = family_address(address);
	union ip_socket to;
	socklen_t size = ip_to_socket(&ip, port, &to);
	auto_close int fd = socket(ip.family, type, 0);

	must(fd);
	return connect(fd, &to.any, size) < 0 ? -errno : take_fd(&fd);
}

static inline int accept_from(enum fence_socket listener)
{
	int fd;

	await(rig.sockets[listener], POLLIN);
	fd = accept(rig.sockets[listener], NULL, NULL);
	must(fd);
	return fd;
}

static inline void expect_delivery(enum fence_socket listener, const char *address, uint16_t port)
{
	auto_close int client = dial(SOCK_STREAM, address, port), server = -1;
	union ip_socket dialled;
	uint16_t dialled_port;
	struct ip ip;
	char byte;

	assert_return_code(client, -client);
	server = accept_from(listener);
	must(getsockname(server, &dialled.any, &(socklen_t){ sizeof(dialled) }));
	ip = ip_from_socket(&dialled, &dialled_port);
	assert_string_equal(ip_format(&ip).text, address);
	assert_int_equal(dialled_port, port);
	assert_int_equal(write(server, "x", 1), 1);
	assert_int_equal(read(client, &byte, 1), 1);
}

struct logged {
	size_t count;
	struct packet last;
};

static inline void note_packet(void *context, const struct packet *packet)
{
	struct logged *logged = context;

	logged->count++;
	logged->last = *packet;
}

static inline struct logged read_log(enum fence_socket log)
{
	struct logged logged = { 0 };

	while (packet_read(rig.sockets[log], note_packet, &logged))
		;
	return logged;
}

/* Waits for the counters to reach rig.expected. None may pass it, and nothing more be logged. */
static inline void expect_counts(void)
{
	uint64_t counts[FENCE_REFUSAL_COUNT];

	for (int waited = 0;; waited++) {
		must_succeed(fence_read_counters(rig.fence, counts, &rig.err));
		for (int i = 0; i < FENCE_REFUSAL_COUNT; i++)
			if (counts[i] > rig.expected[i] ||
			    (waited > PATIENCE_MS / 10 && counts[i] != rig.expected[i]))
				fail_msg("counter %d is %ju, not %ju", i, (uintmax_t)counts[i],
					 (uintmax_t)rig.expected[i]);
		if (memcmp(counts, rig.expected, sizeof(counts)) == 0)
			break;
		poll(NULL, 0, 10);
	}
	assert_int_equal(read_log(FENCE_LOG_METADATA).count + read_log(FENCE_LOG_OTHER).count, 0);
}

/* Exactly one more packet was refused. A port of -1 is none. */
static inline void expect_refusal(enum fence_refusal refusal, const char *address, uint8_t protocol,
				  int port)
{
	bool metadata = refusal >= FENCE_METADATA_INSTANCE && refusal <= FENCE_METADATA_OTHER;
	enum fence_socket log = metadata ? FENCE_LOG_METADATA : FENCE_LOG_OTHER;
	struct logged logged;

	await(rig.sockets[log], POLLIN);
	logged = read_log(log);
	assert_int_equal(logged.count, 1);
	assert_int_equal(logged.last.refusal, refusal);
	assert_string_equal(ip_format(&logged.last.address).text, address);
	assert_int_equal(logged.last.protocol, protocol);
	assert_int_equal(logged.last.has_port ? logged.last.port : -1, port);
	rig.expected[refusal]++;
	expect_counts();
}

static inline void expect_tcp_refused(enum fence_refusal refusal, const char *address,
				      uint16_t port)
{
	assert_int_equal(dial(SOCK_STREAM, address, port), -ECONNREFUSED);
	expect_refusal(refusal, address, IPPROTO_TCP, port);
}

/* With the link cut, no frame can still be on its way. */
static inline void expect_final_counts(void)
{
	must_succeed(fence_cut(rig.fence, &rig.err));
	expect_counts();
}
