#include "gateway/tools/watch/roster.h"

#include <poll.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/units.h"
#include "gateway/monitor/registry.h"
#include "gateway/tools/watch/wording.h"

#define READ_SIZE 65536
#define SILENT_MS 3000
/* Replies that come this close together are shown together. */
#define GATHER_MS 30

static void hang_up(struct roster_call *call)
{
	cleanup_close(&call->fd);
	buffer_free(&call->reply);
}

/* A request is far smaller than a socket's buffer. */
static bool ring(struct roster_call *call, const char *name, const json_t *request)
{
	auto_free char *text = mem_check(json_dumps(request, JSON_COMPACT));
	struct error err;
	auto_close int folder = registry_open(name, &err);
	struct sockaddr_un address = registry_socket(folder);

	call->began_ms = units_now_ms();
	call->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (folder < 0 || call->fd < 0 ||
	    connect(call->fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    send(call->fd, text, strlen(text), MSG_NOSIGNAL) < 0 || shutdown(call->fd, SHUT_WR) < 0)
		hang_up(call);
	return call->fd >= 0;
}

/* Returns the reply once it is whole. */
static json_t *hear(struct roster_call *call)
{
	json_t *reply;
	ssize_t got;

	while ((got = recv(call->fd, buffer_reserve(&call->reply, READ_SIZE), READ_SIZE, 0)) > 0)
		call->reply.size += (size_t)got;
	if (got < 0 && errno == EAGAIN)
		return NULL;
	reply = json_loads(buffer_text(&call->reply), 0, NULL);
	hang_up(call);
	if (reply && !json_object_get(reply, "end"))
		return reply;
	json_decref(reply);
	return json_pack("{ss}", "error", "the task has ended");
}

static void poll_task(struct roster_task *task, bool detail)
{
	auto_json json_t *request = json_pack("{ss sb}", "command", "pending", "detail", detail);

	if (task->poll.fd < 0)
		ring(&task->poll, task->name, request);
}

static void forget(struct roster_task *task)
{
	hang_up(&task->poll);
	hang_up(&task->answer);
	json_decref(task->state);
	free(task->name);
	free(task->answered);
}

struct roster_task *roster_find(const struct roster *roster, const char *name)
{
	for (size_t i = 0; name && i < roster->count; i++)
		if (roster->tasks[i].name && strcmp(roster->tasks[i].name, name) == 0)
			return &roster->tasks[i];
	return NULL;
}

void roster_refresh(struct roster *roster, const char *detailed)
{
	static const struct roster_task blank = { .poll.fd = -1, .answer.fd = -1 };
	auto_with(strings_free) struct strings names = { 0 };
	struct roster_task *tasks;
	struct error err;

	if (registry_list(&names, &err) < 0) {
		buffer_free(&roster->notice);
		buffer_add_text(&roster->notice, err.text);
	}
	tasks = mem_resize(NULL, names.count + 1, sizeof(*tasks));
	for (size_t i = 0; i < names.count; i++) {
		struct roster_task *known = roster_find(roster, names.items[i]);

		tasks[i] = known ? *known : blank;
		if (known)
			*known = blank;
		else
			tasks[i].name = mem_strdup(names.items[i]);
		poll_task(&tasks[i], detailed && strcmp(detailed, names.items[i]) == 0);
	}
	for (size_t i = 0; i < roster->count; i++)
		forget(&roster->tasks[i]);
	free(roster->tasks);
	roster->tasks = tasks;
	roster->count = names.count;
}

static void hear_state(struct roster_task *task)
{
	json_t *state = hear(&task->poll);

	if (!state)
		return;
	json_decref(task->state);
	task->state = state;
}

/* A state that is still on its way may be from before the answer. */
static void hear_outcome(struct roster *roster, struct roster_task *task)
{
	auto_json json_t *reply = hear(&task->answer);

	if (!reply)
		return;
	buffer_free(&roster->notice);
	buffer_printf(&roster->notice, "%s: ", task->name);
	wording_add_outcome(&roster->notice, task->answered, reply);
	hang_up(&task->poll);
	poll_task(task, json_object_get(task->state, "open"));
}

bool roster_wait(struct roster *roster, uint64_t until_ms)
{
	size_t count = 2 * roster->count;
	auto_free struct pollfd *fds = mem_resize(NULL, count + 1, sizeof(*fds));

	for (uint64_t now; (now = units_now_ms()) < until_ms;) {
		for (size_t i = 0; i < roster->count; i++) {
			fds[2 * i] = (struct pollfd){ roster->tasks[i].poll.fd, POLLIN };
			fds[2 * i + 1] = (struct pollfd){ roster->tasks[i].answer.fd, POLLIN };
		}
		fds[count] = (struct pollfd){ STDIN_FILENO, POLLIN };
		if (poll(fds, count + 1, (int)(until_ms - now)) <= 0)
			break;
		for (size_t i = 0; i < roster->count; i++) {
			if (fds[2 * i].revents)
				hear_state(&roster->tasks[i]);
			if (fds[2 * i + 1].revents)
				hear_outcome(roster, &roster->tasks[i]);
		}
		if (fds[count].revents)
			return !(fds[count].revents & (POLLHUP | POLLERR | POLLNVAL));
		until_ms = MIN(until_ms, units_now_ms() + GATHER_MS);
	}
	return true;
}

void roster_answer(struct roster *roster, const json_t *question, json_t *request)
{
	struct roster_task *task = roster_find(roster, json_get_text(question, "task"));

	buffer_free(&roster->notice);
	json_object_set(request, "target", json_object_get(question, "target"));
	json_object_set(request, "task_id", json_object_get(question, "task_id"));
	if (!task || task->answer.fd >= 0 || !ring(&task->answer, task->name, request)) {
		buffer_add_text(&roster->notice, "not sent: the task is busy, or has ended");
		return;
	}
	free(task->answered);
	task->answered = mem_strdup(json_get_text(question, "target"));
}

bool roster_is_silent(const struct roster_task *task)
{
	return task->poll.fd >= 0 && units_now_ms() - task->poll.began_ms > SILENT_MS;
}

void roster_free(struct roster *roster)
{
	for (size_t i = 0; i < roster->count; i++)
		forget(&roster->tasks[i]);
	free(roster->tasks);
	buffer_free(&roster->notice);
}
