/*
 * All that a worker, or a dialler, ever sends to the monitor. The first byte chooses what the
 * monitor asks meanwhile. It signs at most once for each checkpoint and end, and gives either
 * process up exactly once.
 */
#include <limits.h>
#include <openssl/evp.h>
#include <sys/syscall.h>

#include "gateway/monitor/supervise.h"
#include "gateway/monitor/supervise_dialler.h"
#include "gateway/monitor/worker_exec.h"
#include "tests/fuzz/fuzz.h"

static struct task_options options;
static struct plan plan = { .id = "0123456789abcdef", .options = &options };
static struct event_base *base;
static int far_end = -1;
static unsigned int failures;

/* No process starts, and none can have this id. */
pid_t fork(void)
{
	return INT_MAX;
}

pid_t worker_exec(int channel)
{
	return fork();
}

/* The first pair is the channel. */
int socketpair(int domain, int type, int protocol, int ends[2])
{
	fuzz_must(syscall(SYS_socketpair, domain, type, protocol, ends) == 0);
	if (far_end < 0)
		far_end = dup(ends[1]);
	return 0;
}

static void say_all(struct cursor bytes)
{
	fuzz_must(file_write_all(far_end, bytes) == 0 && shutdown(far_end, SHUT_WR) == 0);
	failures = 0;
}

static unsigned int count_signatures(void)
{
	auto_with(message_free) struct message message = { 0 };
	unsigned int count = 0;

	while (channel_receive(far_end, UINT32_MAX, false, &message) == 0)
		count += message.type == MESSAGE_SIGNATURE;
	return count;
}

static void on_stopped(void *context, enum task_cause cause, const char *why)
{
	assert(why[0]);
	failures += cause == TASK_FAILURE;
}

static void on_news(void *context)
{
}

static void on_dialler_failed(void *context, const char *why)
{
	on_stopped(context, TASK_FAILURE, why);
}

/* Two bits for each of four requests. */
static void hear_worker(uint8_t requests, struct cursor bytes)
{
	static const struct supervisor_events events = { on_stopped, on_news, on_news };
	static const enum message_type types[] = { MESSAGE_CHECKPOINT, MESSAGE_STATUS,
						   MESSAGE_RELOAD, MESSAGE_END };
	static const uint64_t counters[FENCE_REFUSAL_COUNT];
	static EVP_PKEY *key;
	unsigned int owed = 0;
	struct error err;
	struct supervisor *worker = mem_check(supervise_start(plan.id, &events, &err));

	if (!key)
		key = EVP_PKEY_Q_keygen(NULL, NULL, "ED25519");
	EVP_PKEY_up_ref(key);
	supervise_watch(worker, base, key);
	say_all(bytes);
	for (int i = 0; i < 4; i++, requests /= ARRAY_SIZE(types)) {
		enum message_type type = types[requests % ARRAY_SIZE(types)];
		auto_buffer struct buffer reply = { 0 };

		owed += type == MESSAGE_CHECKPOINT || type == MESSAGE_END;
		if (type == MESSAGE_CHECKPOINT)
			supervise_checkpoint(worker, counters);
		else if (supervise_ask(worker, type, cursor_of(NULL, 0), &reply, &err) == 0)
			assert(!failures && reply.size < bytes.size);
	}
	event_base_dispatch(base);
	supervise_free(worker);
	assert(failures == 1 && count_signatures() <= owed);
	cleanup_close(&far_end);
}

static void hear_dialler(uint8_t requests, struct cursor bytes)
{
	auto_close int orders = -1;
	struct error err;
	struct dialler_hold *dialler = mem_check(
		supervise_dialler_start(&plan, NULL, &orders, on_dialler_failed, NULL, &err));

	supervise_dialler_watch(dialler, base);
	say_all(bytes);
	for (int left = requests % 4; left; left--) {
		int result =
			supervise_dialler_ask(dialler, MESSAGE_START, cursor_of(NULL, 0), &err);

		assert((result < 0) == (failures > 0));
	}
	event_base_dispatch(base);
	supervise_dialler_free(dialler);
	assert(failures == 1 && count_signatures() == 0);
	cleanup_close(&far_end);
}

static void fuzz(struct cursor input)
{
	uint8_t requests;

	if (!base)
		base = event_base_new();
	if (!cursor_u8(&input, &requests))
		return;
	hear_worker(requests, input);
	hear_dialler(requests, input);
}
