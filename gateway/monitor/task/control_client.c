#include "gateway/monitor/task/control_client.h"

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>

#include "base/descriptors.h"
#include "base/file.h"
#include "base/linux.h"
#include "base/units.h"
#include "gateway/monitor/registry.h"
#include "gateway/monitor/task/control.h"

#define REPLY_MAX CONTROL_REQUEST_MAX
/* A task holds its name a moment before it listens. */
#define STARTING_WAIT_MS 10000
#define STARTING_RETRY_MS 2
#define WAKE_AGAIN_MS 100

/* A monitor may be suspended, as that of `run` is by Ctrl-Z. Only a question can be given up on. */
static const struct timeval question_patience = { 10, 0 };

static int connect_to_task(const char *name, struct error *err)
{
	for (uint64_t deadline = units_now_ms() + STARTING_WAIT_MS;;) {
		auto_close int folder = registry_open(name, err), fd = -1;
		struct sockaddr_un address = registry_socket(folder);

		if (folder < 0)
			return -1;
		fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
		if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0)
			return take_fd(&fd);
		if (errno != ENOENT && errno != ECONNREFUSED)
			return error_errno(err, "cannot reach the task %s", name);
		if (units_now_ms() > deadline) {
			errno = EAGAIN;
			return error_set(err, "the task %s is still starting; try again", name);
		}
		poll(NULL, 0, STARTING_RETRY_MS);
	}
}

/* A descriptor that is readable once the monitor has exited, or -1 if we cannot see the monitor. */
static int watch_monitor(int fd)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 ? -1
									 : pidfd_open(peer.pid, 0);
}

/* A task that is ending replies without reading, so a failed send decides nothing. */
static void send_request(int fd, const json_t *request, int passed)
{
	auto_json json_t *versioned = mem_check(json_pack("{si}", "protocol", 1));
	auto_free char *text = NULL;

	json_object_update(versioned, (json_t *)request);
	text = mem_check(json_dumps(versioned, JSON_COMPACT));
	for (struct cursor rest = cursor_of_text(text); rest.size; passed = -1) {
		struct iovec part = { (void *)rest.data, rest.size };
		ssize_t sent =
			TEMP_FAILURE_RETRY(descriptors_send(fd, &part, 1, &passed, passed >= 0, 0));

		if (sent < 0 || !cursor_skip(&rest, (size_t)sent))
			break;
	}
	shutdown(fd, SHUT_WR);
}

/* On a terminal the monitor follows its workload into suspension, as often as that likes. */
static void keep_awake(int monitor, int fd)
{
	while (poll(&(struct pollfd){ fd, POLLIN }, 1, WAKE_AGAIN_MS) == 0)
		pidfd_send_signal(monitor, SIGCONT, NULL, 0);
}

static json_t *receive_reply(int fd, const char *name, struct error *err)
{
	auto_buffer struct buffer text = { 0 };
	json_t *reply;

	/* For the same reason, a whole reply may be followed by a reset. */
	if (file_read_fd(fd, "the task's reply", REPLY_MAX, &text, err) < 0 &&
	    errno != ECONNRESET) {
		if (errno == EAGAIN)
			error_set(err, "the task %s does not answer; is it suspended?", name);
		return NULL;
	}
	reply = json_loads(buffer_text(&text), 0, NULL);
	if (reply)
		return reply;
	errno = ECANCELED;
	error_set(err, "the task %s died without an answer, so its log has no end record", name);
	return NULL;
}

static bool asks_for(const struct client_call *call, const char *command)
{
	return call->command && strcmp(call->command, command) == 0;
}

static bool awaits_end(const struct client_call *call)
{
	return asks_for(call, "stop") || asks_for(call, "wait");
}

int client_begin(struct client_call *call, const char *name, const json_t *request, int passed,
		 struct error *err)
{
	*call = (struct client_call){ name, json_get_text(request, "command"),
				      connect_to_task(name, err), -1 };
	if (call->fd < 0)
		return -1;
	if (awaits_end(call))
		call->monitor = watch_monitor(call->fd);
	if (asks_for(call, "describe") || asks_for(call, "status") || asks_for(call, "pending") ||
	    asks_for(call, "refresh"))
		setsockopt(call->fd, SOL_SOCKET, SO_RCVTIMEO, &question_patience,
			   sizeof(question_patience));
	if (asks_for(call, "refresh"))
		setsockopt(call->fd, SOL_SOCKET, SO_SNDTIMEO, &question_patience,
			   sizeof(question_patience));
	send_request(call->fd, request, passed);
	return 0;
}

json_t *client_finish(struct client_call *call, struct error *err)
{
	auto_close int fd = call->fd, monitor = call->monitor;
	const char *name = call->name;
	auto_json json_t *reply = NULL;

	if (asks_for(call, "stop"))
		keep_awake(monitor, fd);
	reply = receive_reply(fd, name, err);
	if (!reply)
		return NULL;
	if (monitor >= 0)
		TEMP_FAILURE_RETRY(poll(&(struct pollfd){ monitor, POLLIN }, 1, -1));
	if (json_get_text(reply, "error")) {
		errno = ECANCELED;
		error_set(err, "%s", json_get_text(reply, "error"));
		return NULL;
	}
	if (json_object_get(reply, "end") && !awaits_end(call)) {
		errno = ENOENT;
		error_set(err, "the task %s has just ended", name);
		return NULL;
	}
	return take_pointer(&reply);
}

json_t *client_ask(const char *name, const json_t *request, struct error *err)
{
	struct client_call call;

	return client_begin(&call, name, request, -1, err) < 0 ? NULL : client_finish(&call, err);
}

json_t *client_command(const char *name, const char *command, struct error *err)
{
	auto_json json_t *request = mem_check(json_pack("{ss}", "command", command));

	return client_ask(name, request, err);
}

json_t *client_stop_gone(const char *name, struct error *err)
{
	auto_json json_t *request =
		mem_check(json_pack("{ss sb}", "command", "stop", "gone", true));

	return client_ask(name, request, err);
}
