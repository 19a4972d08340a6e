#include "gateway/monitor/spawn/detached_monitor.h"

#include <dirent.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/linux.h"
#include "gateway/monitor/spawn/answer.h"
#include "gateway/monitor/spawn/spawn.h"
#include "gateway/monitor/spawn/tap.h"
#include "gateway/monitor/task/monitor.h"
#include "gateway/monitor/task/pod_cgroup.h"
#include "gateway/shared/channel.h"
#include "gateway/shared/footprint.h"

static const int caught_signals[] = { SIGTERM, SIGINT, SIGHUP };

struct detached {
	struct task_options *options;
	struct task *task;
	json_t *answer;
	int channel;
	int workload; /* a pidfd, if its process is known */
	int tap; /* on its way to the caller */
	uid_t tap_owner;
	int kind; /* of the link */
	bool passes_tap;
	int *inherited;
	size_t inherited_count;
	struct event *verdict, *exited, *signals[ARRAY_SIZE(caught_signals)];
	sigset_t caught;
};

static void reset_signals(struct detached *self)
{
	sigemptyset(&self->caught);
	sigprocmask(SIG_SETMASK, &self->caught, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(caught_signals); i++)
		sigaddset(&self->caught, caught_signals[i]);
	for (int number = 1; number < NSIG; number++)
		signal(number, number == SIGPIPE || number == SIGHUP ? SIG_IGN : SIG_DFL);
}

/* They stay open while the task starts, as an option may name one: --secret KEY=@/dev/fd/63. */
static int note_inherited(struct detached *self, struct error *err)
{
	DIR *folder = opendir("/proc/self/fd");

	if (!folder)
		return error_errno(err, "cannot open /proc/self/fd");
	for (const struct dirent *entry; (entry = readdir(folder));) {
		int fd = (int)strtol(entry->d_name, NULL, 10);

		if (fd <= STDERR_FILENO || fd == self->channel || fd == dirfd(folder))
			continue;
		self->inherited = mem_grow(self->inherited, self->inherited_count, sizeof(fd));
		self->inherited[self->inherited_count++] = fd;
	}
	closedir(folder);
	return 0;
}

static int let_go_of_caller(struct detached *self, struct error *err)
{
	while (self->inherited_count)
		close(self->inherited[--self->inherited_count]);
	if (spawn_silence(STDERR_FILENO, err) < 0)
		return -1;
	return chdir("/") < 0 ? error_errno(err, "cannot leave the working folder") : 0;
}

static int send_answer(struct detached *self, struct error *err)
{
	auto_free char *text = mem_check(json_dumps(self->answer, JSON_COMPACT));
	auto_close int tap = take_fd(&self->tap);
	struct cursor body = cursor_of_text(text);

	if (channel_send_fds(self->channel, MESSAGE_REPLY, body, &tap, tap >= 0) < 0)
		return error_errno(err, "cannot answer the command that started the task");
	return 0;
}

static int prepare(struct detached *self, struct error *err)
{
	reset_signals(self);
	if (self->options->pod)
		pod_cgroup_join(self->options->pod->cgroup);
	self->task = task_new();
	if (note_inherited(self, err) < 0 || task_open(self->task, self->options, err) < 0)
		return -1;
	self->answer = task_describe(self->task);
	if (spawn_answer_add_supplies(self->answer, self->task, err) < 0)
		return -1;
	return send_answer(self, err);
}

static void add_container(struct detached *self, json_t *container)
{
	if (!container)
		return;
	if (!self->options->container)
		self->options->container = mem_check(json_object());
	json_object_update(self->options->container, container);
	json_object_set(self->answer, "container", self->options->container);
}

/*
 * The namespace is compared after the process is pinned, so a reused pid is never taken for it. A
 * VMM is in no namespace of ours, but it is our caller, who is waiting.
 */
static int find_workload(const json_t *container, int netns)
{
	const char *pid = json_get_text(container, "pid");
	auto_close int process = pid ? pidfd_open((pid_t)strtol(pid, NULL, 10), 0) : -1;
	auto_free char *path = process >= 0 ? mem_printf("/proc/%s/ns/net", pid) : NULL;
	struct stat its, fenced;

	if (netns < 0)
		return take_fd(&process);
	if (!path || stat(path, &its) < 0 || fstat(netns, &fenced) < 0)
		return -1;
	return file_is_same(&its, &fenced) ? take_fd(&process) : -1;
}

static int start(struct detached *self, struct error *err)
{
	auto_with(message_free) struct message message = { 0 };
	auto_json json_t *order = NULL;
	auto_close int netns = -1;
	struct fence_link link;

	if (channel_receive(self->channel, SPAWN_MESSAGE_MAX, true, &message) < 0)
		return error_set(err, "the task was cancelled");
	netns = message.fd_count ? message.fds[0] : -1;
	order = json_loads(buffer_text(&message.body), 0, NULL);
	link = (struct fence_link){ (int)json_get_integer(order, "kind"), netns,
				    json_get_text(order, "interface") };
	add_container(self, json_object_get(order, "container"));
	self->tap_owner = (uid_t)json_get_integer(order, "tap_owner");
	self->kind = link.kind;
	self->passes_tap = json_is_true(json_object_get(order, "pass_tap"));
	if (netns >= 0 || self->passes_tap)
		self->workload = find_workload(self->options->container, netns);
	/* The log is about to begin, so these must wait for the event loop. */
	sigprocmask(SIG_BLOCK, &self->caught, NULL);
	if (task_prepare(self->task, &link, err) < 0 || task_enclose(self->task, err) < 0)
		return -1;
	return task_start(self->task, err);
}

static void on_signal(evutil_socket_t number, short what, void *context)
{
	if (number == SIGHUP)
		monitor_reopen_log(context);
	else
		task_stop(context, TASK_STOPPED);
}

/* After a cancellation the channel stays open, so that its end tells of our exit. */
static void on_verdict(evutil_socket_t fd, short what, void *context)
{
	struct detached *self = context;
	char byte;

	if (recv(fd, &byte, 1, MSG_DONTWAIT) == 1 && !self->passes_tap)
		cleanup_close(&self->channel);
	else
		task_stop(self->task, self->passes_tap ? TASK_CONTAINER_GONE : TASK_STOPPED);
}

static void on_workload_exited(evutil_socket_t fd, short what, void *context)
{
	task_stop(context, TASK_CONTAINER_GONE);
}

static void add_events(struct detached *self)
{
	struct event_base *base = task_event_base(self->task);

	self->verdict = mem_check(event_new(base, self->channel, EV_READ, on_verdict, self));
	event_add(self->verdict, NULL);
	self->exited =
		mem_check(event_new(base, self->workload, EV_READ, on_workload_exited, self->task));
	/* An engine may pin the namespace of a container that has died. */
	if (self->workload >= 0 && json_get_text(self->options->container, "runtime"))
		event_add(self->exited, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(caught_signals); i++) {
		self->signals[i] =
			mem_check(evsignal_new(base, caught_signals[i], on_signal, self->task));
		event_add(self->signals[i], NULL);
	}
	sigprocmask(SIG_UNBLOCK, &self->caught, NULL);
}

static void remove_events(struct detached *self)
{
	sigprocmask(SIG_BLOCK, &self->caught, NULL);
	event_free(self->verdict);
	event_free(self->exited);
	for (size_t i = 0; i < ARRAY_SIZE(caught_signals); i++)
		event_free(self->signals[i]);
}

static int hand_over(struct detached *self, struct error *err)
{
	if (self->kind == FENCE_TAP && tap_release(task_fence(self->task), self->tap_owner,
						   self->passes_tap ? &self->tap : NULL, err) < 0)
		return -1;
	if (spawn_answer_add_fence(self->answer, self->task, self->kind, err) < 0 ||
	    let_go_of_caller(self, err) < 0)
		return -1;
	return send_answer(self, err);
}

/* The log has begun, so from here on every way out writes its end. */
static int serve(struct detached *self, struct error *err)
{
	auto_json json_t *outcome = NULL;
	struct error ending;
	enum task_cause cause;
	int result;

	add_events(self);
	result = hand_over(self, err);
	if (result < 0)
		task_stop(self->task, TASK_FAILURE);
	if (!self->options->sign_key)
		footprint_drop_openssl();
	footprint_trim();
	cause = task_serve(self->task, &ending);
	if (self->workload >= 0 && (cause == TASK_LIFETIME || cause == TASK_TIMEOUT))
		pidfd_send_signal(self->workload, SIGKILL, NULL, 0);
	remove_events(self);
	outcome = task_end(self->task, -1, &ending);
	return result;
}

int spawn_monitor_main(struct task_options *options, int channel)
{
	struct detached self = {
		.options = options, .channel = channel, .workload = -1, .tap = -1
	};
	struct error err;
	bool failed = prepare(&self, &err) < 0 || start(&self, &err) < 0 || serve(&self, &err) < 0;

	task_free(self.task);
	json_decref(self.answer);
	free(self.inherited);
	cleanup_close(&self.workload);
	return failed ? channel_send(channel, MESSAGE_REFUSAL, cursor_of_text(err.text)) : 0;
}
