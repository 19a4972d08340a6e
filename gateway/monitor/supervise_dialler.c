#include "gateway/monitor/supervise_dialler.h"

#include <signal.h>
#include <sys/wait.h>

#include "gateway/shared/call_filter.h"

struct dialler_hold {
	pid_t pid;
	int channel;
	struct event *readable;
	void (*failed)(void *context, const char *why);
	void *context;
	struct error why_gone; /* empty while it serves */
};

void supervise_dialler_dismiss(struct dialler_hold *hold)
{
	if (!hold->why_gone.text[0])
		error_format(&hold->why_gone, "the task is ending");
	kill(hold->pid, SIGKILL);
	if (hold->readable)
		event_del(hold->readable);
}

static void lose(struct dialler_hold *hold, const char *why)
{
	error_format(&hold->why_gone, "%s", why[0] ? why : "the dialler failed");
	supervise_dialler_dismiss(hold);
	hold->failed(hold->context, hold->why_gone.text);
}

static void lose_to_errno(struct dialler_hold *hold)
{
	struct error why;

	if (errno == EAGAIN)
		error_format(&why, "the dialler stopped answering");
	else if (errno == EPROTO)
		error_format(&why, "the dialler sent a malformed message");
	else
		call_filter_explain_death(hold->pid, "dialler", &why);
	lose(hold, why.text);
}

static void hear(struct dialler_hold *hold, bool asked)
{
	auto_with(message_free) struct message message = { 0 };

	if (channel_receive(hold->channel, sizeof(struct error), false, &message) < 0)
		lose_to_errno(hold);
	else if (message.type == MESSAGE_REFUSAL)
		lose(hold, buffer_text(&message.body));
	else if (!asked || message.type != MESSAGE_REPLY || message.body.size)
		lose(hold, "the dialler sent a message out of turn");
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
	if (channel_has_news(fd))
		hear(context, false);
}

/* One that has gone may have said why, so that is left for hear() to find. */
void supervise_dialler_tell(struct dialler_hold *hold, enum message_type type, struct cursor body)
{
	if (!hold->why_gone.text[0] && channel_send(hold->channel, type, body) < 0 &&
	    errno != EPIPE && errno != ECONNRESET)
		lose(hold, "the dialler stopped answering");
}

int supervise_dialler_ask(struct dialler_hold *hold, enum message_type type, struct cursor body,
			  struct error *err)
{
	supervise_dialler_tell(hold, type, body);
	if (!hold->why_gone.text[0])
		hear(hold, true);
	return hold->why_gone.text[0] ? error_set(err, "%s", hold->why_gone.text) : 0;
}

pid_t supervise_dialler_place(struct dialler_hold *hold, int netns, struct error *err)
{
	if (channel_send_fds(hold->channel, MESSAGE_START, cursor_of(NULL, 0), &netns, 1) < 0)
		return error_errno(err, "cannot reach the inward dialler");
	hear(hold, true);
	return hold->why_gone.text[0] ? error_set(err, "%s", hold->why_gone.text) : hold->pid;
}

struct dialler_hold *supervise_dialler_start(struct plan *plan, const struct dialler_inward *inward,
					     int *worker,
					     void (*failed)(void *context, const char *why),
					     void *context, struct error *err)
{
	struct dialler_plan order = { plan->options->judge, plan->upstream_proxy.proxy, getpid() };
	int channel[2] = { -1, -1 }, orders[2] = { -1, -1 };
	struct dialler_hold *hold = NULL;
	pid_t pid = -1;

	if (channel_open(channel) == 0 &&
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, orders) == 0)
		pid = fork();
	if (pid == 0) {
		order.channel = channel[1];
		order.worker = orders[1];
		order.inward = inward;
		order.pod = plan->options->pod;
		plan_forget_secrets(plan);
		dialler_main(&order);
	}
	if (pid < 0) {
		error_format_errno(err, "cannot start the dialler");
	} else {
		hold = mem_alloc(sizeof(*hold));
		*hold = (struct dialler_hold){ pid, take_fd(&channel[0]), NULL, failed, context };
		*worker = take_fd(&orders[0]);
	}
	for (size_t i = 0; i < 2; i++) {
		cleanup_close(&channel[i]);
		cleanup_close(&orders[i]);
	}
	return hold;
}

void supervise_dialler_watch(struct dialler_hold *hold, struct event_base *base)
{
	hold->readable =
		mem_check(event_new(base, hold->channel, EV_READ | EV_PERSIST, on_readable, hold));
	event_add(hold->readable, NULL);
}

void supervise_dialler_free(struct dialler_hold *hold)
{
	if (!hold)
		return;
	supervise_dialler_dismiss(hold);
	TEMP_FAILURE_RETRY(waitpid(hold->pid, NULL, 0));
	if (hold->readable)
		event_free(hold->readable);
	close(hold->channel);
	free(hold);
}
