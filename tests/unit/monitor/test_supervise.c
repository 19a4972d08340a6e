/* The monitor against a worker that misbehaves. The worker_exec() here replaces the real one. */
#include <openssl/evp.h>
#include <signal.h>
#include <sys/wait.h>

#include "gateway/monitor/supervise.h"
#include "gateway/monitor/worker_exec.h"
#include "gateway/shared/log/log_signature.h"
#include "tests/unit/unit.h"

#define OUT_OF_TURN "the worker sent a message out of turn"
#define MALFORMED "the worker sent a malformed message"

static const uint8_t zeroes[SUPERVISE_REPLY_MAX + 1];
static const uint64_t counters[FENCE_REFUSAL_COUNT];
static struct plan plan = { .id = "0123456789abcdef" };

/* The worker's side. */

static void (*script)(void);
static int channel;
static struct message heard;

static void hear(void)
{
	if (channel_receive(channel, UINT32_MAX, false, &heard) < 0)
		_exit(1);
}

static void say(enum message_type type, size_t size)
{
	if (channel_send(channel, type, cursor_of(zeroes, size)) < 0)
		pause();
}

/* It never leaves by itself, so that an end by SIGKILL is the monitor's doing. */
pid_t worker_exec(int fd)
{
	pid_t pid = fork();

	if (pid)
		return pid;
	channel = fd;
	signal(SIGPIPE, SIG_IGN);
	alarm(120);
	script();
	for (;;)
		pause();
}

/* The monitor's side. */

static struct supervisor *supervisor;
static struct event_base *base;
static EVP_PKEY *key;
static enum task_cause cause;
static struct error err, why;

static void on_stopped(void *context, enum task_cause given, const char *text)
{
	cause = given;
	error_set(&why, "%s", text);
}

static void on_checkpoint_written(void *context)
{
}

static void start(void (*worker)(void), bool with_key)
{
	static const struct supervisor_events events = { on_stopped, on_checkpoint_written };

	script = worker;
	cause = TASK_RUNNING;
	base = event_base_new();
	key = with_key ? EVP_PKEY_Q_keygen(NULL, NULL, "ED25519") : NULL;
	supervisor = supervise_start(plan.id, &events, &err);
	assert_non_null(supervisor);
	supervise_watch(supervisor, base, key);
}

static void finish(void)
{
	supervise_free(supervisor);
	event_base_free(base);
}

static int ask(enum message_type type, struct buffer *reply)
{
	return supervise_ask(supervisor, type, cursor_of(NULL, 0), reply, &err);
}

static void expect_killed(const char *reason)
{
	siginfo_t end;

	while (cause != TASK_FAILURE)
		assert_int_equal(event_base_loop(base, EVLOOP_ONCE), 0);
	assert_string_equal(why.text, reason);
	assert_int_equal(waitid(P_ALL, 0, &end, WEXITED | WNOWAIT), 0);
	assert_int_equal(end.si_status, SIGKILL);
	assert_int_equal(ask(MESSAGE_STATUS, NULL), -1);
	finish();
}

static void expect_killed_on(enum message_type request, const char *reason)
{
	assert_int_equal(ask(request, NULL), -1);
	expect_killed(reason);
}

static enum message_type chosen_type;
static size_t chosen_size;

static void speak_unasked(void)
{
	say(chosen_type, chosen_size);
}

TEST(a_worker_that_speaks_unasked_is_killed)
{
	chosen_size = SIGNATURE_DIGEST_SIZE;
	for (chosen_type = 0; chosen_type <= MESSAGE_TYPE_COUNT; chosen_type++) {
		start(speak_unasked, true);
		expect_killed(chosen_type == MESSAGE_TYPE_COUNT ? MALFORMED : OUT_OF_TURN);
	}
}

static void reply_twice(void)
{
	hear();
	say(MESSAGE_REPLY, 0);
	say(MESSAGE_REPLY, 0);
}

TEST(a_worker_that_replies_twice_is_killed)
{
	start(reply_twice, true);
	assert_int_equal(ask(MESSAGE_STATUS, NULL), 0);
	expect_killed(OUT_OF_TURN);
}

static void reply_more_and_more(void)
{
	for (size_t size = SUPERVISE_REPLY_MAX; size <= sizeof(zeroes); size++) {
		hear();
		say(MESSAGE_REPLY, size);
	}
}

TEST(a_worker_that_oversends_is_killed)
{
	auto_buffer struct buffer reply = { 0 };

	start(reply_more_and_more, true);
	assert_int_equal(ask(MESSAGE_STATUS, &reply), 0);
	assert_int_equal(reply.size, SUPERVISE_REPLY_MAX);
	expect_killed_on(MESSAGE_STATUS, MALFORMED);
}

static int signatures_wanted;

/* Replies with the last signature that it got. */
static void sign_and_reply(void)
{
	hear();
	for (int i = 0; i < signatures_wanted; i++) {
		say(MESSAGE_SIGN, chosen_size);
		hear();
	}
	if (channel_send(channel, MESSAGE_REPLY, buffer_view(&heard.body)) < 0)
		_exit(1);
}

static void start_signing(int wanted, size_t digest_size, bool with_key)
{
	signatures_wanted = wanted;
	chosen_size = digest_size;
	start(sign_and_reply, with_key);
}

TEST(a_signature_is_good_for_its_own_task_alone)
{
	auto_buffer struct buffer reply = { 0 };

	start_signing(1, SIGNATURE_DIGEST_SIZE, true);
	assert_int_equal(ask(MESSAGE_END, &reply), 0);
	assert_int_equal(reply.size, SIGNATURE_SIZE);
	assert_true(signature_check(key, plan.id, zeroes, buffer_view(&reply).data));
	assert_false(signature_check(key, "fedcba9876543210", zeroes, buffer_view(&reply).data));
	finish();
}

TEST(a_worker_that_wants_two_signatures_is_killed)
{
	start_signing(2, SIGNATURE_DIGEST_SIZE, true);
	expect_killed_on(MESSAGE_END, OUT_OF_TURN);

	start_signing(2, SIGNATURE_DIGEST_SIZE, true);
	supervise_checkpoint(supervisor, counters);
	expect_killed_on(MESSAGE_STATUS, OUT_OF_TURN);
}

static void reply_then_sign(void)
{
	hear();
	say(MESSAGE_REPLY, 0);
	say(MESSAGE_SIGN, SIGNATURE_DIGEST_SIZE);
}

TEST(nothing_else_is_signed)
{
	start_signing(1, SIGNATURE_DIGEST_SIZE, true);
	expect_killed_on(MESSAGE_STATUS, OUT_OF_TURN);

	start_signing(1, SIGNATURE_DIGEST_SIZE + 1, true);
	expect_killed_on(MESSAGE_END, OUT_OF_TURN);

	start_signing(1, SIGNATURE_DIGEST_SIZE, false);
	expect_killed_on(MESSAGE_END, OUT_OF_TURN);

	/* A checkpoint's signature cannot be saved for later. */
	start(reply_then_sign, true);
	supervise_checkpoint(supervisor, counters);
	expect_killed(OUT_OF_TURN);
}

static void stop_the_log_twice(void)
{
	say(MESSAGE_LOG_STOPPED, sizeof(int));
	say(MESSAGE_LOG_STOPPED, sizeof(int));
}

TEST(the_log_stops_only_once)
{
	start(stop_the_log_twice, true);
	assert_int_equal(event_base_loop(base, EVLOOP_ONCE), 0);
	assert_int_equal(cause, TASK_LOG_FULL);
	expect_killed(OUT_OF_TURN);
}

static int lowest_free_descriptor(void)
{
	auto_close int fd = dup(STDERR_FILENO);

	return fd;
}

static void reply_with_a_descriptor(void)
{
	hear();
	if (channel_send_fds(channel, MESSAGE_REPLY, cursor_of(NULL, 0), &channel, 1) < 0)
		_exit(1);
}

TEST(a_worker_cannot_hand_the_monitor_a_descriptor)
{
	int before;

	start(reply_with_a_descriptor, true);
	before = lowest_free_descriptor();
	assert_int_equal(ask(MESSAGE_STATUS, NULL), 0);
	assert_int_equal(lowest_free_descriptor(), before);
	finish();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_worker_that_speaks_unasked_is_killed),
		cmocka_unit_test(a_worker_that_replies_twice_is_killed),
		cmocka_unit_test(a_worker_that_oversends_is_killed),
		cmocka_unit_test(a_signature_is_good_for_its_own_task_alone),
		cmocka_unit_test(a_worker_that_wants_two_signatures_is_killed),
		cmocka_unit_test(nothing_else_is_signed),
		cmocka_unit_test(the_log_stops_only_once),
		cmocka_unit_test(a_worker_cannot_hand_the_monitor_a_descriptor),
	};

	alarm(120);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
