#include "gateway/runtime/oci/task/hook_waiter.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/linux.h"
#include "gateway/monitor/secret_sources.h"
#include "gateway/options/command.h"
#include "gateway/runtime/oci/oci_json.h"
#include "gateway/runtime/oci/task/container.h"
#include "gateway/runtime/oci/task/hosts.h"
#include "gateway/runtime/oci/task/peers.h"

/* Binds or connects. Only the task's owner and root can enter the folder. */
static int open_socket(const char *path, bool listens, struct error *err)
{
	auto_close int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	auto_close int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = { AF_UNIX };

	if (folder < 0 || fd < 0)
		return error_errno(err, "cannot reach the container's task in %s", path);
	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/waiter", folder);
	if (listens ? bind(fd, (struct sockaddr *)&address, sizeof(address)) || listen(fd, 1)
		    : connect(fd, (struct sockaddr *)&address, sizeof(address)))
		return error_errno(err, "the task in %s is not waiting for a container", path);
	return take_fd(&fd);
}

/* Each direction of a socket carries one object. */
static int tell(int fd, const json_t *message, struct error *err)
{
	return oci_json_write_fd(fd, message, err) < 0 ? -1 : shutdown(fd, SHUT_WR);
}

static void tell_failure(int fd, struct error *err)
{
	auto_json json_t *message = mem_check(json_pack("{so}", "error", json_of_text(err->text)));

	tell(fd, message, err);
}

static json_t *hear(int fd, struct error *err)
{
	auto_json json_t *message = oci_json_read_fd(fd, "the answer", err);

	if (message && !json_get_text(message, "error"))
		return take_pointer(&message);
	error_set(err, "%s",
		  message ? json_get_text(message, "error") : "the task died as it started");
	return NULL;
}

static int await_hook(int listener, int runtime, const struct spawn *spawn)
{
	struct pollfd events[] = { { listener, POLLIN },
				   { runtime, POLLIN },
				   { spawn->channel, POLLIN } };

	TEMP_FAILURE_RETRY(poll(events, ARRAY_SIZE(events), HOOK_WAITER_PATIENCE_SECONDS * 1000));
	return events[0].revents ? accept4(listener, NULL, NULL, SOCK_CLOEXEC) : -1;
}

static void answer_hook(int hook, struct spawn *spawn, const json_t *task)
{
	struct error err;
	auto_json json_t *state = oci_json_read_fd(hook, "the container's state", &err);

	if (state && container_attach(spawn, task, state, &err) == 0) {
		tell(hook, task, &err);
		if (json_object_get(task, "member"))
			peers_hold(task);
		return;
	}
	spawn_cancel(spawn);
	/* crun discards what a hook prints. */
	cli_message("%s", err.text);
	tell_failure(hook, &err);
}

static void be_waiter(struct task_options *options, json_t *facts, int runtime, int caller)
{
	auto_spawn struct spawn spawn = SPAWN_NONE;
	auto_close int listener = -1, hook = -1;
	auto_json json_t *task = NULL;
	auto_free char *folder = NULL;
	struct error err;

	signal(SIGPIPE, SIG_IGN);
	/* An engine waits for the end of a hook's output, which we must therefore not hold. */
	if (spawn_silence(STDOUT_FILENO, &err) == 0 &&
	    (task = spawn_prepare(&spawn, options, &err)) && json_object_update(task, facts) == 0 &&
	    (!json_object_get(task, "member") || hosts_provide(task, NULL, &err) == 0)) {
		folder = container_folder(task);
		listener = open_socket(folder, true, &err);
	}
	if (listener < 0)
		tell_failure(caller, &err);
	else if (tell(caller, task, &err) == 0)
		hook = await_hook(listener, runtime, &spawn);
	cleanup_close(&listener);
	secret_sources_forget_variables(&options->secrets, NULL);
	secret_sources_forget_variables(&options->secret_commands, NULL);
	if (hook >= 0)
		answer_hook(hook, &spawn, task);
}

json_t *hook_waiter_start(struct task_options *options, json_t *facts, pid_t runtime,
			  struct error *err)
{
	auto_close int process = pidfd_open(runtime, 0), channel = -1;
	int side = process < 0 ? -1 : spawn_detach(&channel);

	if (side == 0) {
		be_waiter(options, facts, process, channel);
		_exit(0);
	}
	if (side > 0)
		return hear(channel, err);
	error_format_errno(err, "cannot start the container's task");
	return NULL;
}

int hook_waiter_call(const char *folder, const json_t *state, struct error *err)
{
	auto_close int fd = open_socket(folder, false, err);
	auto_json json_t *task = NULL;

	if (fd < 0)
		return -1;
	if (tell(fd, state, err) < 0)
		return error_errno(err, "cannot reach the container's task");
	task = hear(fd, err);
	return task ? 0 : -1;
}
