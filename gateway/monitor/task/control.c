#include "gateway/monitor/task/control.h"

#include <sys/queue.h>
#include <sys/socket.h>

#include "base/descriptors.h"
#include "gateway/monitor/registry.h"
#include "gateway/monitor/task/asking.h"
#include "gateway/monitor/task/monitor.h"
#include "policy/analysis/outranked.h"

#define READ_SIZE 65536

struct client {
	LIST_ENTRY(client) link;
	struct control *control;
	struct event *readable;
	struct buffer request;
	int fd;
	int passed; /* with the request, or -1 */
};

struct control {
	struct task *task;
	struct event *connecting;
	int fd;
	LIST_HEAD(, client) clients;
};

static void drop(struct client *client)
{
	LIST_REMOVE(client, link);
	event_free(client->readable);
	buffer_free(&client->request);
	close(client->fd);
	cleanup_close(&client->passed);
	free(client);
}

/* Takes `reply`. A client that has gone, or does not read, simply misses it. */
static void finish(struct client *client, json_t *reply)
{
	auto_free char *text = mem_check(json_dumps(reply, JSON_COMPACT));

	send(client->fd, text, strlen(text), MSG_NOSIGNAL);
	json_decref(reply);
	drop(client);
}

static json_t *failure_reply(const char *text)
{
	return json_pack("{so}", "error", json_of_text(text));
}

/* Only the task knows what its policy is once `--add` has extended it. */
static json_t *describe_reloaded(const struct task *task)
{
	auto_with(strings_free) struct strings warnings = { 0 };
	json_t *reply = task_describe(task);

	outranked_list(task->plan.options->judge.policy, &warnings);
	publish_list_closed(task->publisher, &task->plan.options->judge, &warnings);
	if (warnings.count)
		json_object_set_new(reply, "warnings", json_of_strings(&warnings));
	return reply;
}

void task_take_execs(struct task *task, task_exec_fn *begin, void *context)
{
	task->begin_exec = begin;
	task->exec_context = context;
}

int task_log_exec(struct task *task, const json_t *facts, struct error *err)
{
	auto_free char *text = mem_check(json_dumps(facts, JSON_COMPACT));

	return supervise_ask(task->worker, MESSAGE_EXEC, cursor_of_text(text), NULL, err);
}

static int begin_exec(struct task *task, int *passed, struct error *err)
{
	if (task->cause != TASK_RUNNING)
		return error_set(err, "the task is ending");
	if (!task->begin_exec)
		return error_set(err, "`exec` enters only a task of `run`; use the runtime's own");
	return task->begin_exec(task->exec_context, passed, err);
}

/* Returns the reply, or NULL if the client is to wait for the task's end. */
static json_t *serve(struct task *task, const json_t *request, int *passed)
{
	const char *given = json_get_text(request, "command"), *command = given ? given : "";
	struct error err = { "the task does not know this request" };
	json_t *reply = NULL;

	if (json_get_integer(request, "protocol") > CONTROL_PROTOCOL)
		return failure_reply(
			"the task runs an older outgate, which cannot do this; start it anew");
	if (strcmp(command, "stop") == 0)
		task_stop(task, json_is_true(json_object_get(request, "gone")) ? TASK_CONTAINER_GONE
									       : TASK_STOPPED);
	if (strcmp(command, "stop") == 0 || strcmp(command, "wait") == 0)
		return NULL;
	if (strcmp(command, "status") == 0)
		reply = task_status(task, &err);
	else if (strcmp(command, "describe") == 0)
		reply = task_describe(task);
	else if (strcmp(command, "pending") == 0)
		reply = asking_pending(task, request, &err);
	else if (strcmp(command, "approve") == 0 || strcmp(command, "refuse") == 0)
		reply = asking_answer(task, request, &err);
	else if (strcmp(command, "exec") == 0 && begin_exec(task, passed, &err) == 0)
		reply = json_object();
	else if (strcmp(command, "refresh") == 0)
		reply = task_refresh(task, request, &err);
	else if (strcmp(command, "reload") == 0 && task_reload(task, request, &err) == 0)
		reply = describe_reloaded(task);
	return reply ? reply : failure_reply(err.text);
}

static void on_request(evutil_socket_t fd, short what, void *context)
{
	struct client *client = context;
	struct iovec room = { buffer_reserve(&client->request, READ_SIZE), READ_SIZE };
	size_t count;
	ssize_t got = descriptors_receive(fd, room, &client->passed, client->passed < 0, &count,
					  MSG_DONTWAIT);
	auto_json json_t *request = NULL;
	json_t *reply;

	if (got > 0 && (client->request.size += (size_t)got) <= CONTROL_REQUEST_MAX)
		return;
	if (got != 0) {
		finish(client, failure_reply("the request is too large, or was cut short"));
		return;
	}
	request = json_loads(buffer_text(&client->request), 0, NULL);
	buffer_free(&client->request);
	event_del(client->readable);
	reply = serve(client->control->task, request, &client->passed);
	if (reply)
		finish(client, reply);
}

/* A client that waits is not watched, so those that gave up are found when the next one comes. */
static void drop_departed(struct control *control)
{
	for (struct client *client = LIST_FIRST(&control->clients), *next; client; client = next) {
		next = LIST_NEXT(client, link);
		if (!event_pending(client->readable, EV_READ, NULL) &&
		    send(client->fd, "", 0, MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
			drop(client);
	}
}

static void on_connecting(evutil_socket_t listener, short what, void *context)
{
	static const struct timeval patience = { 2, 0 };
	struct control *control = context;

	drop_departed(control);
	for (int fd; (fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
		struct client *client = mem_alloc(sizeof(*client));

		setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
		client->control = control;
		client->fd = fd;
		client->passed = -1;
		client->readable = mem_check(event_new(task_event_base(control->task), fd,
						       EV_READ | EV_PERSIST, on_request, client));
		event_add(client->readable, NULL);
		LIST_INSERT_HEAD(&control->clients, client, link);
	}
}

struct control *control_open(struct task *task, int folder, struct error *err)
{
	auto_close int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = registry_socket(folder);
	struct control *control;

	if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(fd, SOMAXCONN) < 0) {
		error_errno(err, "cannot open the task's control socket");
		return NULL;
	}
	control = mem_alloc(sizeof(*control));
	control->task = task;
	control->fd = take_fd(&fd);
	control->connecting = mem_check(event_new(task_event_base(task), control->fd,
						  EV_READ | EV_PERSIST, on_connecting, control));
	event_add(control->connecting, NULL);
	return control;
}

void control_close(struct control *control, json_t *end, const char *failure)
{
	if (!control)
		return;
	on_connecting(control->fd, EV_READ, control);
	while (!LIST_EMPTY(&control->clients))
		finish(LIST_FIRST(&control->clients),
		       end ? json_pack("{sO}", "end", end) : failure_reply(failure));
	event_free(control->connecting);
	close(control->fd);
	free(control);
}
