#include "gateway/monitor/supervise.h"

#include <openssl/evp.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "gateway/monitor/worker_exec.h"
#include "gateway/shared/call_filter.h"
#include "gateway/shared/log/log_signature.h"

/* Each message renews the monitor's patience, so only so many may come before a reply. */
#define MOVES_BEFORE_REPLY_MAX 1000

struct supervisor {
	struct supervisor_events events;
	const char *task_id;
	EVP_PKEY *key;
	struct event *readable;
	pid_t pid;
	int channel;

	enum {
		DUE_NOTHING,
		DUE_CHECKPOINT,
		DUE_REPLY
	} due;
	bool may_sign, log_stopped, questions_changed;
	unsigned int moves;
	struct message reply;
	bool lost, reaped;
	struct error why_lost;
};

static int lose(struct supervisor *supervisor, const char *why)
{
	if (supervisor->lost)
		return -1;
	supervisor->lost = true;
	error_set(&supervisor->why_lost, "%s", why);
	kill(supervisor->pid, SIGKILL);
	if (supervisor->readable)
		event_del(supervisor->readable);
	supervisor->events.stopped(supervisor->events.context, TASK_FAILURE, why);
	return -1;
}

static int lose_to_errno(struct supervisor *supervisor)
{
	struct error why;

	if (errno == EAGAIN)
		return lose(supervisor,
			    "the worker stopped answering, as it does when its log is stalled");
	if (errno == EPROTO)
		return lose(supervisor, "the worker sent a malformed message");
	call_filter_explain_death(supervisor->pid, "worker", &why);
	return lose(supervisor, why.text);
}

static bool take_reply(struct supervisor *supervisor, struct message *message)
{
	if (supervisor->due == DUE_NOTHING)
		return false;
	if (supervisor->due == DUE_CHECKPOINT && message->body.size)
		supervisor->events.checkpoint_written(supervisor->events.context);
	supervisor->due = DUE_NOTHING;
	supervisor->may_sign = false;
	supervisor->moves = 0;
	message_free(&supervisor->reply);
	supervisor->reply = *message;
	*message = (struct message){ 0 };
	return true;
}

static bool take_digest(struct supervisor *supervisor, struct message *message)
{
	uint8_t digest[SIGNATURE_DIGEST_SIZE], signature[SIGNATURE_SIZE];

	if (!supervisor->may_sign || !supervisor->key ||
	    !message_read(message, digest, sizeof(digest)) ||
	    !signature_make(supervisor->key, supervisor->task_id, digest, signature))
		return false;
	supervisor->may_sign = false;
	supervise_tell(supervisor, MESSAGE_SIGNATURE, cursor_of(signature, sizeof(signature)));
	return true;
}

static bool take_log_stopped(struct supervisor *supervisor, struct message *message)
{
	auto_free char *why = NULL;
	int error;

	if (supervisor->log_stopped || !message_read(message, &error, sizeof(error)))
		return false;
	supervisor->log_stopped = true;
	why = error ? mem_printf("the log could not be written (%s), so the task was ended",
				 strerror(error))
		    : mem_strdup("the log reached `limit log`, so the task was ended");
	supervisor->events.stopped(supervisor->events.context, TASK_LOG_FULL, why);
	return true;
}

static bool take_log_moved(struct supervisor *supervisor, struct message *message)
{
	supervisor->moves += supervisor->due != DUE_NOTHING;
	if (message->body.size || !supervisor->events.log_moved ||
	    supervisor->moves > MOVES_BEFORE_REPLY_MAX)
		return false;
	supervisor->events.log_moved(supervisor->events.context);
	return true;
}

static bool take_questions_changed(struct supervisor *supervisor, struct message *message)
{
	if (message->body.size || supervisor->questions_changed ||
	    !supervisor->events.questions_changed)
		return false;
	supervisor->questions_changed = true;
	supervisor->events.questions_changed(supervisor->events.context);
	return true;
}

/* All that a worker may send. Each returns false if the message is out of turn or malformed. */
static bool (*const accepted[MESSAGE_TYPE_COUNT])(struct supervisor *, struct message *) = {
	[MESSAGE_REPLY] = take_reply,	      [MESSAGE_REFUSAL] = take_reply,
	[MESSAGE_SIGN] = take_digest,	      [MESSAGE_LOG_STOPPED] = take_log_stopped,
	[MESSAGE_LOG_MOVED] = take_log_moved, [MESSAGE_QUESTIONS_CHANGED] = take_questions_changed,
};

static int hear(struct supervisor *supervisor)
{
	auto_with(message_free) struct message message = { 0 };

	if (supervisor->lost)
		return -1;
	if (channel_receive(supervisor->channel, SUPERVISE_REPLY_MAX, false, &message) < 0)
		return lose_to_errno(supervisor);
	if (!accepted[message.type] || !accepted[message.type](supervisor, &message))
		return lose(supervisor, "the worker sent a message out of turn");
	return 0;
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
	/* A request made earlier in this turn of the loop may have taken the message. */
	if (channel_has_news(fd))
		hear(context);
}

static int await(struct supervisor *supervisor, struct error *err)
{
	while (supervisor->due != DUE_NOTHING && hear(supervisor) == 0)
		continue;
	return supervisor->lost ? error_set(err, "%s", supervisor->why_lost.text) : 0;
}

/* A worker that could not start has said why and gone, so a failed send is left for hear() to
 * find. */
void supervise_tell_fds(struct supervisor *supervisor, enum message_type type, struct cursor body,
			const int *fds, size_t count)
{
	if (!supervisor->lost &&
	    channel_send_fds(supervisor->channel, type, body, fds, count) < 0 && errno != EPIPE &&
	    errno != ECONNRESET)
		lose_to_errno(supervisor);
}

void supervise_tell(struct supervisor *supervisor, enum message_type type, struct cursor body)
{
	supervise_tell_fds(supervisor, type, body, NULL, 0);
}

static int await_reply(struct supervisor *supervisor, struct buffer *reply, struct error *err)
{
	supervisor->due = DUE_REPLY;
	if (await(supervisor, err) < 0)
		return -1;
	if (supervisor->reply.type == MESSAGE_REFUSAL)
		return error_set(err, "%s", buffer_text(&supervisor->reply.body));
	if (reply)
		buffer_add_cursor(reply, buffer_view(&supervisor->reply.body));
	message_free(&supervisor->reply);
	return 0;
}

int supervise_ask(struct supervisor *supervisor, enum message_type type, struct cursor body,
		  struct buffer *reply, struct error *err)
{
	if (await(supervisor, err) < 0)
		return -1;
	supervisor->may_sign = type == MESSAGE_END;
	supervise_tell(supervisor, type, body);
	if (await_reply(supervisor, reply, err) < 0)
		return -1;
	supervisor->questions_changed &= type != MESSAGE_QUESTIONS;
	return 0;
}

int supervise_pass(struct supervisor *supervisor, enum message_type type, struct cursor body,
		   const int *fds, size_t count, struct error *err)
{
	if (await(supervisor, err) < 0)
		return -1;
	supervise_tell_fds(supervisor, type, body, fds, count);
	return await_reply(supervisor, NULL, err);
}

int supervise_hand_over(struct supervisor *supervisor, int sockets[FENCE_SOCKET_COUNT],
			struct error *err)
{
	bool present[FENCE_SOCKET_COUNT];
	int fds[FENCE_SOCKET_COUNT];
	size_t count = 0;

	for (size_t i = 0; i < FENCE_SOCKET_COUNT; i++) {
		present[i] = sockets[i] >= 0;
		if (present[i])
			fds[count++] = take_fd(&sockets[i]);
	}
	supervise_tell_fds(supervisor, MESSAGE_START, cursor_of(present, sizeof(present)), fds,
			   count);
	while (count)
		close(fds[--count]);
	return await_reply(supervisor, NULL, err);
}

void supervise_checkpoint(struct supervisor *supervisor,
			  const uint64_t counters[FENCE_REFUSAL_COUNT])
{
	if (supervisor->due != DUE_NOTHING)
		return;
	supervisor->due = DUE_CHECKPOINT;
	supervisor->may_sign = true;
	supervise_tell(supervisor, MESSAGE_CHECKPOINT,
		       cursor_of(counters, FENCE_REFUSAL_COUNT * sizeof(*counters)));
}

struct supervisor *supervise_start(const char *task_id, const struct supervisor_events *events,
				   struct error *err)
{
	struct supervisor *supervisor;
	int ends[2] = { -1, -1 };
	pid_t pid;

	pid = channel_open(ends) < 0 ? -1 : worker_exec(ends[1]);
	cleanup_close(&ends[1]);
	if (pid < 0) {
		cleanup_close(&ends[0]);
		error_errno(err, "cannot start the worker process");
		return NULL;
	}
	supervisor = mem_alloc(sizeof(*supervisor));
	*supervisor = (struct supervisor){
		.events = *events, .task_id = task_id, .pid = pid, .channel = ends[0]
	};
	return supervisor;
}

void supervise_watch(struct supervisor *supervisor, struct event_base *base, EVP_PKEY *key)
{
	supervisor->key = key;
	supervisor->readable = mem_check(event_new(base, supervisor->channel, EV_READ | EV_PERSIST,
						   on_readable, supervisor));
	event_add(supervisor->readable, NULL);
}

static void reap(struct supervisor *supervisor)
{
	if (supervisor->reaped)
		return;
	kill(supervisor->pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(supervisor->pid, NULL, 0));
	supervisor->reaped = true;
}

bool supervise_reap_lost(struct supervisor *supervisor)
{
	if (!supervisor || !supervisor->lost || supervisor->reaped)
		return false;
	reap(supervisor);
	return true;
}

EVP_PKEY *supervise_key(const struct supervisor *supervisor)
{
	return supervisor->key;
}

void supervise_free(struct supervisor *supervisor)
{
	if (!supervisor)
		return;
	reap(supervisor);
	if (supervisor->readable)
		event_free(supervisor->readable);
	close(supervisor->channel);
	if (supervisor->key) /* or OpenSSL would be loaded for nothing */
		EVP_PKEY_free(supervisor->key);
	message_free(&supervisor->reply);
	free(supervisor);
}
