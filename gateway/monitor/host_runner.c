/*
 * The runner stays in the host's namespaces, which the monitor leaves. For each order it forks a
 * watcher, which hides the workload's folders, starts the command, gathers what that prints, kills
 * its process group and answers. So no output ever passes through the runner's memory.
 */
#include "gateway/monitor/host_runner.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mount.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/descriptors.h"
#include "base/file.h"
#include "base/linux.h"
#include "base/units.h"
#include "gateway/monitor/secret_sources.h"
#include "netns/namespace.h"

enum {
	WATCH_OUTPUT,
	WATCH_COMPLAINT,
	WATCH_EXIT,
	WATCH_CANCEL,
	WATCH_COUNT
};

static int hide(const char *path)
{
	struct stat status;

	if (stat(path, &status) < 0)
		return errno == ENOENT || errno == EACCES ? 0 : -1;
	return S_ISDIR(status.st_mode) ? mount("outgate", path, "tmpfs", MS_RDONLY, "mode=0555")
				       : mount("/dev/null", path, NULL, MS_BIND, NULL);
}

static int hide_all(const struct strings *paths, struct error *err)
{
	if (!paths->count)
		return 0;
	if (unshare(CLONE_NEWNS) < 0 &&
	    (namespace_enter_new_user(err) < 0 || unshare(CLONE_NEWNS) < 0))
		return error_errno(err, "cannot make a mount namespace for it");
	if (mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0)
		return error_errno(err, "cannot part its mounts from the host's");
	for (size_t i = 0; i < paths->count; i++)
		if (hide(paths->items[i]) < 0)
			return error_errno(err, "cannot hide the sandbox's folders from it");
	return 0;
}

static pid_t start(const char *command, int input, struct pollfd *watches, struct error *err)
{
	char shell[] = "sh", flag[] = "-c", *arguments[] = { shell, flag, (char *)command, NULL };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	int output[2], complaint[2];
	pid_t pid;

	if (pipe2(output, O_CLOEXEC) < 0 || pipe2(complaint, O_CLOEXEC) < 0)
		return error_errno(err, "cannot make its pipes");
	if (posix_spawn_file_actions_init(&actions) || posix_spawnattr_init(&attributes) ||
	    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID) ||
	    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO) ||
	    posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO) ||
	    posix_spawn_file_actions_adddup2(&actions, complaint[1], STDERR_FILENO))
		abort();
	errno = posix_spawn(&pid, "/bin/sh", &actions, &attributes, arguments, environ);
	if (errno)
		return error_errno(err, "cannot start /bin/sh");
	close(output[1]);
	close(complaint[1]);
	watches[WATCH_OUTPUT].fd = output[0];
	watches[WATCH_COMPLAINT].fd = complaint[0];
	watches[WATCH_EXIT].fd = pidfd_open(pid, 0);
	return pid;
}

/* One read, if poll() has said so. A pipe that has ended is watched no more. */
static size_t read_some(struct pollfd *watch, char *to, size_t room)
{
	ssize_t got = watch->revents ? read(watch->fd, to, room) : 0;

	if (watch->revents && got <= 0)
		cleanup_close(&watch->fd);
	return (size_t)MAX(got, 0);
}

/* Keeps the end, where a program says what went wrong. */
static void read_complaint(struct pollfd *watch, struct host_result *result)
{
	char text[4096];
	size_t size = (size_t)snprintf(text, sizeof(text), "%s", result->complaint);

	size += read_some(watch, text + size, sizeof(text) - size);
	snprintf(result->complaint, sizeof(result->complaint), "%.*s",
		 (int)MIN(size, sizeof(result->complaint) - 1),
		 text + size - MIN(size, sizeof(result->complaint) - 1));
}

/* Until the command has exited and its pipes are empty. A child may hold them open for ever. */
static int gather(pid_t pid, struct pollfd *watches, uint64_t timeout_ms,
		  struct host_result *result, struct error *err)
{
	uint64_t began_ms = units_now_ms(), spent_ms;

	while ((spent_ms = units_now_ms() - began_ms) < timeout_ms) {
		bool had_exited = watches[WATCH_EXIT].revents;

		if (poll(watches, WATCH_COUNT, (int)MIN(timeout_ms - spent_ms, INT_MAX)) < 0)
			return error_errno(err, "cannot wait for it");
		if (watches[WATCH_CANCEL].revents)
			return error_set(err, "it was cancelled");
		if (had_exited && !watches[WATCH_OUTPUT].revents &&
		    !watches[WATCH_COMPLAINT].revents)
			return 0;
		if (watches[WATCH_EXIT].revents)
			kill(-pid, SIGKILL);
		read_complaint(&watches[WATCH_COMPLAINT], result);
		result->size += read_some(&watches[WATCH_OUTPUT], result->output + result->size,
					  sizeof(result->output) - result->size);
		if (result->size > HOST_PROGRAM_OUTPUT_MAX)
			return error_set(err, "it printed more than %d bytes",
					 HOST_PROGRAM_OUTPUT_MAX);
	}
	return error_set(err, "it did not finish within %gs", (double)timeout_ms / 1000);
}

static int run(const char *command, const int *fds, uint64_t timeout_ms, struct host_result *result,
	       struct error *err)
{
	struct pollfd watches[WATCH_COUNT];
	int gathered, status;
	pid_t pid;

	for (size_t i = 0; i < WATCH_COUNT; i++)
		watches[i] = (struct pollfd){ fds[HOST_RUNNER_ANSWER], POLLIN };
	pid = start(command, fds[HOST_RUNNER_INPUT], watches, err);
	if (pid < 0)
		return -1;
	gathered = gather(pid, watches, timeout_ms, result, err);
	kill(-pid, SIGKILL);
	if (gathered < 0)
		return -1;
	if (waitpid(pid, &status, 0) < 0)
		return error_errno(err, "cannot wait for it");
	if (WIFSIGNALED(status))
		return error_set(err, "it was killed by signal %d", WTERMSIG(status));
	result->status = WEXITSTATUS(status);
	return result->status ? error_set(err, "it exited with status %d", result->status) : 0;
}

static void watch(const char *command, const struct strings *hidden, const int *fds,
		  uint64_t timeout_ms)
{
	struct host_result result = { .status = -1 };
	struct error err;

	signal(SIGCHLD, SIG_DFL);
	if (hide_all(hidden, &err) < 0 || run(command, fds, timeout_ms, &result, &err) < 0)
		snprintf(result.failure, sizeof(result.failure), "%.255s", err.text);
	if (result.status < 0)
		result.output[result.size = 0] = '\0';
	send(fds[HOST_RUNNER_ANSWER], &result, sizeof(result), MSG_NOSIGNAL);
}

/* What is the worker's alone to keep. */
static void forget_credentials(const struct task_options *options)
{
	secret_sources_forget_variables(&options->secrets, NULL);
	if (options->upstream_proxy)
		explicit_bzero((char *)options->upstream_proxy, strlen(options->upstream_proxy));
}

static int let_go_of_caller(int *orders)
{
	int null = open("/dev/null", O_RDWR);
	sigset_t none;

	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (dup2(null, fd) < 0)
			return -1;
	file_close_others(orders, 1);
	for (int number = 1; number < NSIG; number++)
		signal(number, number == SIGCHLD ? SIG_IGN : SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	prctl(PR_SET_NAME, "outgate-runner");
	return setsid() < 0 ? -1 : chdir("/");
}

void host_runner_main(int orders, const char *command, const struct task_options *options)
{
	int fds[HOST_RUNNER_FD_COUNT];
	uint64_t timeout_ms;
	size_t count;

	forget_credentials(options);
	if (let_go_of_caller(&orders) < 0)
		_exit(1);
	while (descriptors_receive(orders, (struct iovec){ &timeout_ms, sizeof(timeout_ms) }, fds,
				   ARRAY_SIZE(fds), &count, 0) > 0) {
		if (count == ARRAY_SIZE(fds) && fork() == 0) {
			close(orders);
			watch(command, &options->writable, fds, timeout_ms);
			_exit(0);
		}
		while (count)
			close(fds[--count]);
	}
	_exit(0);
}
