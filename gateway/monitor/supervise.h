/*
 * The monitor's hold on the worker process. A worker that is taken over can lie in its replies,
 * and can get one digest signed for each checkpoint of its own task. For anything else that it
 * sends, and for silence, it is killed.
 */
#pragma once

#include <openssl/types.h>

#include "gateway/monitor/plan.h"
#include "gateway/shared/channel.h"

#define SUPERVISE_REPLY_MAX (1 << 20)

struct supervisor_events {
	/* The worker can go on no longer. It is not dead yet unless the cause is TASK_FAILURE. */
	void (*stopped)(void *context, enum task_cause cause, const char *why);
	void (*checkpoint_written)(void *context);
	/* The worker waits to be told where its log goes on. */
	void (*log_moved)(void *context);
	void *context;
	/* May be NULL. It must not ask the worker before it returns. */
	void (*questions_changed)(void *context);
};

struct supervisor;

/* Starts the worker, which then waits for its plan. Borrows `task_id`. */
must_check struct supervisor *
supervise_start(const char *task_id, const struct supervisor_events *events, struct error *err);

/* From then on the worker is heard between requests too. Takes the key, which may be NULL. */
void supervise_watch(struct supervisor *supervisor, struct event_base *base, EVP_PKEY *key);

/* A message that has no reply. A failure is reported through `stopped`. */
void supervise_tell(struct supervisor *supervisor, enum message_type type, struct cursor body);
void supervise_tell_fds(struct supervisor *supervisor, enum message_type type, struct cursor body,
			const int *fds, size_t count);

/* A request. Waits for the reply, and appends it to `reply` unless that is NULL. */
must_check int supervise_ask(struct supervisor *supervisor, enum message_type type,
			     struct cursor body, struct buffer *reply, struct error *err);

/* A request that carries descriptors, which stay the caller's. */
must_check int supervise_pass(struct supervisor *supervisor, enum message_type type,
			      struct cursor body, const int *fds, size_t count, struct error *err);

/* MESSAGE_START. Closes the sockets. */
must_check int supervise_hand_over(struct supervisor *supervisor, int sockets[FENCE_SOCKET_COUNT],
				   struct error *err);

/* Asks for a checkpoint without waiting, unless the last is still due: a log may stall for long. */
void supervise_checkpoint(struct supervisor *supervisor,
			  const uint64_t counters[FENCE_REFUSAL_COUNT]);

/* True, once, if the worker died or was killed. It can then write no more. Takes NULL. */
bool supervise_reap_lost(struct supervisor *supervisor);

/* NULL if the log is not signed. */
EVP_PKEY *supervise_key(const struct supervisor *supervisor);

/* Kills the worker if it still runs, and reaps it. Takes NULL. */
void supervise_free(struct supervisor *supervisor);
