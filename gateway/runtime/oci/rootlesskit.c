#include "gateway/runtime/oci/rootlesskit.h"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/file.h"
#include "base/linux.h"
#include "gateway/monitor/spawn/spawn.h"
#include "gateway/runtime/oci/oci_json.h"

#define REPLY_MAX 65536
/* At a restart, the forward of the container's last task may not be taken back yet. */
#define TRIES 20
#define PAUSE_MS 100

/* The folder of RootlessKit's API. It can also leave us in the host's network, which we don't own.
 */
static const char *state_folder(void)
{
	auto_close int netns = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
	auto_close int owner = ioctl(netns, NS_GET_USERNS);

	return owner < 0 ? NULL : getenv("ROOTLESSKIT_STATE_DIR");
}

bool rootlesskit_can_listen(const char *address)
{
	static const char *const shared[] = { "127.0.0.1", "::1", "0.0.0.0", "::" };

	for (size_t i = 0; i < ARRAY_SIZE(shared); i++)
		if (strcmp(address, shared[i]) == 0)
			return true;
	return !state_folder();
}

int rootlesskit_find_host(const char **tables, struct error *err)
{
	if (!state_folder())
		return 0;
	/* We may look at the namespaces of no process that is outside. */
	if (access("/proc/1/ns/net", F_OK) == 0)
		return error_set(err,
				 "RootlessKit's --pidns hides the host's addresses, which outgate "
				 "must know to keep them closed; start the daemon without it");
	*tables = "/proc/1/net";
	return 0;
}

/* One request of its API, version 1. Returns the object of a good reply, which may be empty. */
static json_t *ask(const char *request, const json_t *object, struct error *err)
{
	auto_close int folder = open(state_folder(), O_PATH | O_DIRECTORY | O_CLOEXEC);
	auto_close int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	auto_buffer struct buffer body = { 0 }, reply = { 0 };
	struct sockaddr_un address = { AF_UNIX };
	auto_json json_t *answer = NULL;
	const char *content;

	if (object)
		oci_json_format(object, &body);
	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/api.sock", folder);
	if (connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    dprintf(fd, "%s HTTP/1.0\r\nContent-Length: %zu\r\n\r\n%s", request, body.size,
		    buffer_text(&body)) < 0) {
		error_format_errno(err, "cannot reach its socket in %s", state_folder());
		return NULL;
	}
	if (file_read_fd(fd, "its reply", REPLY_MAX, &reply, err) < 0)
		return NULL;
	content = strstr(buffer_text(&reply), "\r\n\r\n");
	answer = json_loads(content ? content : "", 0, NULL);
	if (strncmp(buffer_text(&reply), "HTTP/1.0 2", strlen("HTTP/1.0 2")) == 0)
		return answer ? take_pointer(&answer) : mem_check(json_object());
	content = json_get_text(answer, "message");
	error_format(err, "%s", content ? content : "it refused");
	return NULL;
}

/* Adds the forward's number to `made`. */
static int forward(const json_t *listener, json_t *made, struct error *err)
{
	const char *address = json_get_text(listener, "address");
	json_int_t port = json_get_integer(listener, "host_port");
	bool is_v6 = strchr(address, ':');
	auto_json json_t *reply = NULL;
	auto_json json_t *request = mem_check(json_pack(
		"{ss ss sI ss sI}", "proto", is_v6 ? "tcp6" : "tcp4", "parentIP", address,
		"parentPort", port, "childIP", is_v6 ? "::1" : "127.0.0.1", "childPort", port));

	for (int tries = 1; !(reply = ask("POST /v1/ports", request, err)); tries++) {
		if (tries == TRIES)
			return error_prefix(err, "RootlessKit cannot forward port %lld of %s", port,
					    address);
		poll(NULL, 0, PAUSE_MS);
	}
	json_array_append(made, json_object_get(reply, "id"));
	return 0;
}

/* Writes why it failed, or a NUL, to `caller`. */
static void hold_forwards(const json_t *task, int monitor, int caller)
{
	auto_json json_t *made = mem_check(json_array());
	struct error err = { "" };
	json_t *each;
	size_t i;
	int result = spawn_silence(STDERR_FILENO, &err);

	signal(SIGPIPE, SIG_IGN);
	file_close_others((int[]){ monitor, caller }, 2);
	json_array_foreach(json_object_get(task, "published"), i, each)
		result = result < 0 ? result : forward(each, made, &err);
	dprintf(caller, "%s%c", result < 0 ? err.text : "", '\0');
	close(caller);
	if (result == 0)
		TEMP_FAILURE_RETRY(poll(&(struct pollfd){ monitor, POLLIN }, 1, -1));
	json_array_foreach(made, i, each) {
		auto_free char *request =
			mem_printf("DELETE /v1/ports/%lld", json_integer_value(each));

		json_decref(ask(request, NULL, &err));
	}
}

int rootlesskit_forward(const json_t *task, struct error *err)
{
	auto_close int monitor = -1, channel = -1;
	auto_buffer struct buffer failure = { 0 };
	int side;

	if (!json_object_get(task, "published") || !state_folder())
		return 0;
	monitor = pidfd_open((pid_t)json_get_integer(task, "pid"), 0);
	side = monitor < 0 ? -1 : spawn_detach(&channel);
	if (side == 0) {
		hold_forwards(task, monitor, channel);
		_exit(0);
	}
	if (side < 0)
		return error_errno(err, "cannot forward the container's ports");
	if (file_read_fd(channel, "the answer", sizeof(err->text), &failure, err) < 0)
		return -1;
	if (failure.size == 1)
		return 0;
	return error_set(err, "%s", failure.size ? buffer_text(&failure) : "the forwarder died");
}
