#include "gateway/runtime/bwrap/sandbox.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/linux.h"
#include "gateway/monitor/secret_sources.h"
#include "gateway/monitor/task/deadline.h"
#include "gateway/options/command.h"
#include "gateway/runtime/bwrap/environment.h"
#include "gateway/runtime/bwrap/exec_server.h"
#include "gateway/runtime/bwrap/git/git.h"
#include "gateway/runtime/bwrap/held/held.h"
#include "gateway/runtime/bwrap/injected_files.h"
#include "gateway/runtime/bwrap/launch.h"
#include "gateway/runtime/bwrap/seccomp_filter.h"
#include "gateway/runtime/bwrap/settings_cover.h"
#include "gateway/runtime/bwrap/socket_file.h"
#include "gateway/runtime/bwrap/ssh_agent.h"
#include "gateway/runtime/bwrap/streams.h"
#include "gateway/runtime/bwrap/stub/packet.h"
#include "gateway/runtime/bwrap/stub/stub.h"
#include "gateway/runtime/bwrap/trust_cover.h"
#include "gateway/runtime/bwrap/view/profile_cover.h"
#include "gateway/runtime/bwrap/view/program.h"
#include "gateway/runtime/bwrap/view/protected_paths.h"
#include "gateway/runtime/bwrap/view/steering_cover.h"

#define GRACE_MS 2000
#define MOUNTS_LEAD_MS 10

enum {
	WATCH_CHANNEL,
	WATCH_SIGNALS,
	WATCH_EXIT,
	WATCH_COUNT
};

struct sandbox {
	struct launch launch;
	struct strings given_environment;
	char *state_folder;
	struct held *held;
	struct git *git;
	struct git_search search;
	bool is_confirmed; /* the view has the search's finds */
	struct ssh_agent *agent;
	struct exec_server *execs;
	struct task *task;
	struct event *watches[WATCH_COUNT];
	pid_t child; /* bubblewrap; 0 unless it is there to be reaped */
	int child_fd, command_fd; /* pidfds; the command has one once it has started */
	int channel, ready;
	int exec_error;
	char *advice; /* the --ro that the command lacks, or NULL */
	struct buffer complaint; /* what the set-up wrote to standard error */
};

/* Before Linux 5.14, RLIMIT_NPROC also counts the user's processes outside the sandbox. */
static int check_pids(uint64_t pids, struct error *err)
{
	struct utsname system;

	if (pids && uname(&system) == 0 && strverscmp(system.release, "5.14") < 0)
		return error_set(err, "--pids cannot be enforced on Linux %s; it takes 5.14",
				 system.release);
	return 0;
}

/* What is given stands after a state's variable, and so replaces it. */
static int add_profile(struct sandbox *sandbox, const struct sandbox_options *options,
		       struct error *err)
{
	const struct strings *homes = &sandbox->launch.account.caller_homes;
	struct view *view = &sandbox->launch.view;

	for (size_t i = 0; options->programs && i < options->programs->count; i++)
		if (program_share(view, homes, options->programs->items[i], err) < 0)
			return -1;
	sandbox->advice = program_advice(view, homes, options->command->items[0]);
	if (profile_cover(view, options->profile_files, homes, err) < 0 ||
	    state_hide_store(view, err) < 0)
		return -1;
	return state_add(view, &options->state, &sandbox->given_environment, &sandbox->state_folder,
			 err);
}

static int prepare(struct sandbox *sandbox, const struct sandbox_options *options,
		   struct error *err)
{
	auto_with(strings_free) struct strings secrets = { 0 };
	const struct task_options *task = options->task;
	struct launch *launch = &sandbox->launch;
	struct view_request request = {
		.readable = options->readable,
		.writable = options->writable,
		.copied = options->copied,
		.caller_homes = &launch->account.caller_homes,
		.home = launch->account.home,
	};

	secret_sources_list_variables(&task->secrets, task->judge.policy, &secrets);
	secret_sources_list_variables(&task->secret_commands, task->judge.policy, &secrets);
	if (streams_check(err) < 0 || check_pids(options->pids, err) < 0 ||
	    view_init(&launch->view, &request, err) < 0 || add_profile(sandbox, options, err) < 0 ||
	    environment_add_given(&sandbox->given_environment, options->environment, &secrets,
				  err) < 0 ||
	    injected_files_add_basics(&launch->view, &launch->account, err) < 0)
		return -1;
	git_share_linked(&launch->view);
	launch->view.memory = options->memory;
	sandbox->held = held_new(&launch->view, err);
	if (!sandbox->held)
		return -1;
	for (size_t i = 0; options->hidden && i < options->hidden->count; i++)
		if (held_hide(sandbox->held, options->hidden->items[i], false, err) < 0)
			return -1;
	launch->bubblewrap = launch_find_bubblewrap(&launch->view, err);
	if (launch->bubblewrap < 0)
		return -1;
	if (options->memory)
		launch->cgroup = cgroup_create(options->memory, err);
	if (options->memory && !launch->cgroup)
		return -1;
	if (cpus_plan(&launch->cpus, options->cpus, &launch->cgroup, &launch->view, err) < 0)
		return -1;
	/* It may fork, and a cgroup can be divided only by a process that is alone in it. */
	git_search_begin(&sandbox->search, &launch->view);
	return 0;
}

struct sandbox *sandbox_new(const struct sandbox_options *options, struct error *err)
{
	struct sandbox *sandbox = mem_alloc(sizeof(*sandbox));

	*sandbox = (struct sandbox){
		.launch = { .command = options->command,
			    .pids = options->pids,
			    .bubblewrap = -1,
			    .late_files = -1 },
		.child_fd = -1,
		.command_fd = -1,
		.channel = -1,
		.ready = -1,
	};
	account_init(&sandbox->launch.account);
	signals_init(&sandbox->launch.signals);
	if (prepare(sandbox, options, err) == 0)
		return sandbox;
	sandbox_free(sandbox);
	return NULL;
}

void sandbox_list_writable(const struct sandbox *sandbox, struct strings *paths)
{
	const struct view *view = &sandbox->launch.view;

	for (const struct view_entry *entry = view->entries; entry < view->entries + view->count;
	     entry++)
		if (entry->kind == VIEW_WRITABLE || entry->kind == VIEW_STATE)
			strings_add(paths, entry->kind == VIEW_STATE ? entry->source : entry->path);
}

const char *sandbox_state_folder(const struct sandbox *sandbox)
{
	return sandbox->state_folder;
}

int sandbox_guard(struct sandbox *sandbox, const struct task_options *options, struct error *err)
{
	auto_with(steering_free) struct steering steering = { 0 };
	struct view *view = &sandbox->launch.view;

	settings_cover(view, sandbox->held, sandbox->launch.account.under_root);
	if (steering_list(options, &steering, err) < 0 ||
	    streams_guard(&steering.hidden, &steering.locked, err) < 0 ||
	    steering_cover(view, &steering, err) < 0)
		return -1;
	for (size_t i = 0; i < options->secret_places.count; i++)
		if (held_hide(sandbox->held, options->secret_places.items[i], true, err) < 0)
			return -1;
	for (size_t i = 0; i < steering.credentials.count; i++) {
		auto_free char *real = realpath(steering.credentials.items[i], NULL);

		if (real && view_shows(view, real) && held_hide(sandbox->held, real, true, err) < 0)
			return -1;
	}
	sandbox->git = git_guard(view, sandbox->held, sandbox->launch.account.home);
	return 0;
}

static void take_report(struct sandbox *sandbox, const struct stub_report *report, int fd)
{
	if (report->error)
		sandbox->exec_error = report->error;
	if (report->stop && sandbox->watches[WATCH_SIGNALS])
		signals_follow_stop(&sandbox->launch.signals, report->stop, sandbox->command_fd);
	if (report->heard)
		signals_follow_terminal(&sandbox->launch.signals, report->heard,
					sandbox->command_fd);
	if (report->bound)
		socket_file_answer(sandbox->channel, fd);
}

/* Takes one packet, if there is one. */
static ssize_t read_channel(struct sandbox *sandbox)
{
	union {
		struct stub_report report;
		char text[sizeof(struct error)];
	} packet;
	bool started = sandbox->command_fd >= 0;
	auto_close int fd = -1;
	ssize_t size;

	/* A set-up that fails leaves the filter unread, which shows as one reset before its text.
	 */
	do
		size = packet_receive(sandbox->channel, &packet, sizeof(packet), &fd, MSG_DONTWAIT);
	while (size < 0 && errno == ECONNRESET);
	if (fd >= 0)
		ssh_agent_unlink(sandbox->agent);
	if (fd >= 0 && !started)
		sandbox->command_fd = take_fd(&fd);
	else if (fd >= 0 && !packet.report.bound)
		held_watch(sandbox->held, sandbox->task, take_fd(&fd));
	else if (size == sizeof(packet.report) && !packet.report.zero)
		take_report(sandbox, &packet.report, fd);
	else if (size > 0 && !started && sandbox->complaint.size < sizeof(packet))
		buffer_add(&sandbox->complaint, packet.text, (size_t)size);
	return size;
}

/* Whoever asked may have gone, which is no reason to end the task. */
static void announce_once(struct sandbox *sandbox)
{
	auto_buffer struct buffer line = { 0 };
	auto_json json_t *task = NULL;

	if (sandbox->ready < 0 || sandbox->command_fd < 0)
		return;
	task = task_describe(sandbox->task);
	/* Without the command, the line fits a pipe that is not read yet. */
	json_object_del(task, "command");
	json_add_printable(&line, task);
	buffer_add_text(&line, "\n");
	if (file_write_all(sandbox->ready, buffer_view(&line)) < 0)
		cli_message("cannot write to --ready-fd: %s", strerror(errno));
	cleanup_close(&sandbox->ready);
}

/* The channel comes first, so that a signal for a command that has started is never kept back. */
static void on_news(evutil_socket_t fd, short what, void *context)
{
	struct sandbox *sandbox = context;
	bool started = sandbox->command_fd >= 0;

	(void)fd, (void)what;
	/* The news may stop us, and a reload may have moved the deadline. */
	signals_limit_stops(&sandbox->launch.signals, deadline_left_ms(sandbox->task));
	if (read_channel(sandbox) == 0)
		event_del(sandbox->watches[WATCH_CHANNEL]);
	if (!started && sandbox->command_fd >= 0)
		task_note_command(sandbox->task);
	announce_once(sandbox);
	signals_pass_on(&sandbox->launch.signals, sandbox->command_fd, sandbox->child);
}

static bool has_exited(const struct sandbox *sandbox, int patience_ms)
{
	struct pollfd child = { .fd = sandbox->child_fd, .events = POLLIN };

	return poll(&child, 1, patience_ms) > 0;
}

static void read_until_started(struct sandbox *sandbox)
{
	while (sandbox->command_fd < 0 && read_channel(sandbox) > 0)
		continue;
}

static void on_exit_of_child(evutil_socket_t fd, short what, void *context)
{
	struct sandbox *sandbox = context;

	(void)fd, (void)what;
	read_until_started(sandbox);
	announce_once(sandbox);
	event_del(sandbox->watches[WATCH_EXIT]);
	task_stop(sandbox->task, sandbox->command_fd >= 0 ? TASK_EXIT : TASK_FAILURE);
}

static int watch(struct sandbox *sandbox, int which, int fd, event_callback_fn callback)
{
	sandbox->watches[which] = mem_check(event_new(task_event_base(sandbox->task), fd,
						      EV_READ | EV_PERSIST, callback, sandbox));
	return event_add(sandbox->watches[which], NULL);
}

static int set_up(struct sandbox *sandbox, struct error *err)
{
	pid_t child = launch_start(&sandbox->launch, &sandbox->channel, err);

	if (child < 0)
		return -1;
	sandbox->child = child;
	sandbox->child_fd = pidfd_open(child, 0);
	return sandbox->child_fd < 0 ? error_errno(err, "cannot watch the sandbox") : 0;
}

/* Nothing has run in it, since the stub has had no plan. */
static void abandon(struct sandbox *sandbox)
{
	if (!sandbox->child)
		return;
	kill(sandbox->child, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(sandbox->child, NULL, 0));
	sandbox->child = 0;
	cleanup_close(&sandbox->child_fd);
	cleanup_close(&sandbox->channel);
	cleanup_close(&sandbox->launch.late_files);
}

/* A sandbox that was set up during the search stays only if the finds have left its view alone. */
int sandbox_confirm(struct sandbox *sandbox, struct error *err)
{
	struct launch *launch = &sandbox->launch;
	size_t edits = launch->view.edits;

	if (sandbox->is_confirmed)
		return 0;
	if (git_guard_finds(sandbox->git, &sandbox->search, err) < 0)
		return -1;
	if (launch->view.edits != edits)
		abandon(sandbox);
	if (!sandbox->child && set_up(sandbox, err) < 0)
		return -1;
	sandbox->is_confirmed = true;
	held_take_view(sandbox->held);
	task_fill_trust_files(sandbox->task, take_fd(&launch->late_files));
	return 0;
}

int sandbox_start(struct sandbox *sandbox, struct task *task, struct error *err)
{
	struct launch *launch = &sandbox->launch;

	sandbox->task = task;
	if (launch->account.under_root &&
	    ssh_agent_relay(&sandbox->agent, &launch->view, task_event_base(task), err) < 0)
		return -1;
	if (held_plan(sandbox->held, &launch->account, task, err) < 0 ||
	    streams_open_pipes(&launch->pipes, task_event_base(task), err) < 0)
		return -1;
	launch->netns = fence_sandbox_fd(task_fence(task));
	environment_add_basics(&launch->environment, launch->account.home);
	task_environment(task, INJECTED_BUNDLE, &launch->environment);
	environment_keep_host_inside(&launch->environment);
	for (size_t i = 0; i < sandbox->given_environment.count; i++)
		strings_add(&launch->environment, sandbox->given_environment.items[i]);
	if (task_has_ca(task))
		trust_cover(&launch->view, launch->account.home, &launch->environment);
	if (!git_search_goes_on(&sandbox->search))
		return sandbox_confirm(sandbox, err);
	if (set_up(sandbox, err) < 0)
		return -1;
	/* Beside the search, the mounts go first. There is time for the fence while bubblewrap
	 * works. */
	poll(&(struct pollfd){ launch->late_files }, 1, MOUNTS_LEAD_MS);
	return 0;
}

/* Until now a signal acts on outgate itself, so one that ends it also cancels the command. */
int sandbox_release(struct sandbox *sandbox, int ready, struct error *err)
{
	struct launch *launch = &sandbox->launch;
	auto_close int sessions = -1;

	sandbox->ready = ready;
	sandbox->execs = exec_server_open(sandbox->task, &sessions, err);
	if (!sandbox->execs || signals_catch(&launch->signals, err) < 0)
		return -1;
	signals_limit_stops(&launch->signals, deadline_left_ms(sandbox->task));
	if (watch(sandbox, WATCH_CHANNEL, sandbox->channel, on_news) < 0 ||
	    watch(sandbox, WATCH_SIGNALS, launch->signals.fd, on_news) < 0 ||
	    watch(sandbox, WATCH_EXIT, sandbox->child_fd, on_exit_of_child) < 0)
		return error_errno(err, "cannot watch the sandbox");
	if (filter_send(sandbox->channel, sessions, launch->account.under_root,
			held_screens(sandbox->held), err) < 0)
		return -1;
	view_free(&launch->view);
	return 0;
}

static int end_and_reap(struct sandbox *sandbox)
{
	int status = 0;

	read_until_started(sandbox);
	held_hurry(sandbox->held);
	if (pidfd_send_signal(sandbox->command_fd, SIGTERM, NULL, 0) == 0)
		pidfd_send_signal(sandbox->command_fd, SIGCONT, NULL, 0);
	if (!has_exited(sandbox, sandbox->command_fd >= 0 ? GRACE_MS : 0))
		kill(sandbox->child, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(sandbox->child, &status, 0));
	sandbox->child = 0;
	while (read_channel(sandbox) > 0)
		continue;
	signals_reclaim_terminal(&sandbox->launch.signals);
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

static void explain_setup(struct sandbox *sandbox, int status, struct error *fault)
{
	const char *text = buffer_text(&sandbox->complaint);
	struct cursor line = cursor_of(text, strcspn(text, "\n"));

	if (cursor_accept(&line, "bwrap: "))
		error_format(fault,
			     "bubblewrap could not start the sandbox: %.*s; it must be version 0.4 "
			     "or later, and be allowed to mount (`outgate doctor`)",
			     (int)line.size, line.data);
	else if (line.size)
		error_format(fault, "%.*s", (int)line.size, line.data);
	else
		error_format(fault, "bubblewrap ended with status %d before the command started",
			     status);
}

static void explain_exec(const struct sandbox *sandbox, struct error *fault)
{
	error_format(
		fault, "cannot run %s: %s%s", sandbox->launch.command->items[0],
		strerror(sandbox->exec_error),
		sandbox->exec_error == ENOENT
			? "; if it lies outside /usr, /opt and the working folder, share it with --ro"
			: "");
}

static void unwatch(struct sandbox *sandbox)
{
	for (size_t i = 0; i < WATCH_COUNT; i++)
		if (sandbox->watches[i])
			event_free(take_pointer(&sandbox->watches[i]));
}

void sandbox_end(struct sandbox *sandbox, struct sandbox_result *result)
{
	int status;

	*result = (struct sandbox_result){ .status = -1 };
	unwatch(sandbox);
	ssh_agent_free(take_pointer(&sandbox->agent));
	if (!sandbox->child) {
		streams_close_pipes(&sandbox->launch.pipes, &result->keeping);
		return;
	}
	status = end_and_reap(sandbox);
	exec_server_close(take_pointer(&sandbox->execs));
	held_end(sandbox->held, &result->held, &result->keeping);
	streams_close_pipes(&sandbox->launch.pipes, &result->keeping);
	result->out_of_memory = sandbox->launch.cgroup && cgroup_has_killed(sandbox->launch.cgroup);
	if (sandbox->command_fd < 0) {
		explain_setup(sandbox, status, &result->fault);
		return;
	}
	result->status = status;
	/* The status alone tells of a missing interpreter behind /usr/bin/env, or of a shim's
	 * program. */
	if (status == STUB_NOT_FOUND && sandbox->advice)
		error_format(sandbox->exec_error ? &result->fault : &result->advice,
			     "%s needs files that the sandbox does not show; add %s",
			     sandbox->launch.command->items[0], sandbox->advice);
	else if (sandbox->exec_error)
		explain_exec(sandbox, &result->fault);
}

void sandbox_free(struct sandbox *sandbox)
{
	struct sandbox_result ignored;

	if (!sandbox)
		return;
	sandbox_end(sandbox, &ignored);
	strings_free(&ignored.held);
	held_free(sandbox->held);
	git_free(sandbox->git);
	git_search_free(&sandbox->search);
	cleanup_close(&sandbox->child_fd);
	cleanup_close(&sandbox->command_fd);
	cleanup_close(&sandbox->channel);
	cleanup_close(&sandbox->ready);
	cleanup_close(&sandbox->launch.bubblewrap);
	cleanup_close(&sandbox->launch.late_files);
	buffer_free(&sandbox->complaint);
	free(sandbox->advice);
	free(sandbox->state_folder);
	strings_free(&sandbox->given_environment);
	strings_free(&sandbox->launch.environment);
	cgroup_free(sandbox->launch.cgroup);
	signals_free(&sandbox->launch.signals);
	view_free(&sandbox->launch.view);
	account_free(&sandbox->launch.account);
	free(sandbox);
}
