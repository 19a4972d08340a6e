/*
 * The socket between the monitor and the worker; the dialler has one like it. The monitor asks,
 * and the worker replies once to each request. The worker reads the sandbox's bytes, so the
 * monitor trusts nothing that comes back: see its table in supervise.c.
 */
#pragma once

#include "base/buffer.h"
#include "netns/layout.h"

/* How long the monitor waits for the worker. */
#define CHANNEL_PATIENCE_SECONDS 15

enum message_type {
	/* From the monitor, with no reply: */
	MESSAGE_PLAN, /* to the worker, first and once: see shared/worker_plan.h */
	MESSAGE_SERVERS, /* union ip_socket[] */
	MESSAGE_HOSTS, /* the hosts file */
	MESSAGE_ADDRESSES, /* struct ip[]: the host's own */
	MESSAGE_LOCAL_RANGES, /* struct ip_range[]: what its routes make its own as well */
	MESSAGE_SECRET, /* a secret's number, as a byte, and its value by now */
	MESSAGE_TRUST_FILES, /* with a socket, before MESSAGE_START: see tls/trust_files.h */
	MESSAGE_COMMAND_BEGUN, /* under `run`: it is likely to connect soon */
	MESSAGE_SIGNATURE, /* answers MESSAGE_SIGN */

	/* From the monitor, each met with MESSAGE_REPLY or MESSAGE_REFUSAL: */
	MESSAGE_CERTIFICATE, /* replies the CA's, as PEM */
	MESSAGE_START, /* bool[FENCE_SOCKET_COUNT], with those sockets */
	MESSAGE_INWARD, /* size_t: how many inward diallers' sockets come with it */
	MESSAGE_PUBLISH, /* uint16_t: the sandbox's port, with a listener whose clients go there */
	MESSAGE_CHECKPOINT, /* the fence's counters; replies "written" if it wrote one */
	MESSAGE_STATUS, /* replies JSON */
	MESSAGE_RELOAD, /* JSON: statements, labels */
	MESSAGE_RELOADED, /* bool: whether the worker took that policy. To the dialler alone. */
	MESSAGE_QUESTIONS, /* replies JSON: totals, open_count, questions */
	MESSAGE_APPROVAL, /* struct approval_order; replies JSON. To the dialler first. */
	MESSAGE_SECRET_FAILED, /* its number, why, a NUL, and text to reply with secrets masked */
	MESSAGE_EXEC, /* JSON: see task_log_exec() */
	MESSAGE_SETTLE, /* replies once an exited workload's last bytes are passed on */
	MESSAGE_CUT,
	MESSAGE_END, /* struct message_end; replies JSON, and the worker exits */

	/* From the worker: */
	MESSAGE_REPLY,
	MESSAGE_REFUSAL, /* why, as text */
	MESSAGE_SIGN, /* a digest, during MESSAGE_CHECKPOINT or MESSAGE_END */
	MESSAGE_LOG_STOPPED, /* int: an errno, or 0 at `limit log` */
	MESSAGE_LOG_MOVED, /* it writes nothing until the monitor answers: see log/output.h */
	MESSAGE_QUESTIONS_CHANGED, /* once, until the next MESSAGE_QUESTIONS */

	MESSAGE_TYPE_COUNT,
};

struct message_end {
	uint64_t counters[FENCE_REFUSAL_COUNT];
	int cause; /* enum task_cause */
	int exit_status; /* or -1 */
};

struct message {
	enum message_type type;
	struct buffer body;
	int fds[FENCE_SOCKET_COUNT];
	size_t fd_count;
};

/* ends[0] is the monitor's, which waits for CHANNEL_PATIENCE_SECONDS at most. */
must_check int channel_open(int ends[2]);

/* Whether a message, or the end, is there to be read. */
bool channel_has_news(int channel);

/* These block, for as long as the socket's timeouts allow. They return -1 and set errno. */
must_check int channel_send(int channel, enum message_type type, struct cursor body);
must_check int channel_send_fds(int channel, enum message_type type, struct cursor body,
				const int *fds, size_t count);

/*
 * A body of more than `most` bytes is an error, as is the end of the stream. Only a `trusted`
 * sender may pass descriptors, or take its time over a body.
 */
must_check int channel_receive(int channel, size_t most, bool trusted, struct message *message);

void message_free(struct message *message);

/* Copies a body that has exactly this size. */
must_check bool message_read(const struct message *message, void *to, size_t size);
