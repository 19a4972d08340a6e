/* The caller's side of a detached task. detached_monitor.h has the conversation. */
#include "gateway/monitor/spawn/spawn.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "gateway/monitor/spawn/detached_monitor.h"
#include "gateway/shared/channel.h"
#include "gateway/shared/dirs.h"

static json_t *await_answer(struct spawn *spawn, int *passed, struct error *err)
{
	auto_with(message_free) struct message message = { 0 };
	json_t *answer = NULL;

	error_set(err, "the task's monitor died while it started");
	if (channel_receive(spawn->channel, SPAWN_MESSAGE_MAX, passed != NULL, &message) < 0)
		return NULL;
	if (passed && message.fd_count)
		*passed = message.fds[0];
	if (message.type == MESSAGE_REPLY)
		answer = json_loads(buffer_text(&message.body), 0, NULL);
	else
		error_set(err, "%s", buffer_text(&message.body));
	return answer;
}

int spawn_detach(int *channel)
{
	int ends[2];
	pid_t child;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return -1;
	fflush(NULL);
	child = fork();
	if (child == 0 && (setsid() < 0 || fork() != 0))
		_exit(0);
	*channel = ends[child == 0];
	cleanup_close(&ends[child != 0]);
	if (child <= 0)
		return child;
	TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
	return 1;
}

int spawn_silence(int last, struct error *err)
{
	auto_close int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	for (int fd = 0; fd <= last; fd++)
		if (null < 0 || dup2(null, fd) < 0)
			return error_errno(err, "cannot open /dev/null");
	return 0;
}

json_t *spawn_prepare(struct spawn *spawn, struct task_options *options, struct error *err)
{
	auto_free char *place = dirs_task_folder(err);
	int side;

	/* Nobody could find such a task to stop it. */
	if (!place)
		return NULL;
	side = spawn_detach(&spawn->channel);
	if (side == 0)
		exit(spawn_monitor_main(options, spawn->channel));
	if (side > 0)
		return await_answer(spawn, NULL, err);
	error_format_errno(err, "cannot start the task's monitor");
	return NULL;
}

static json_t *order_start(struct spawn *spawn, const struct fence_link *link,
			   const json_t *container, uid_t tap_owner, int *tap, struct error *err)
{
	auto_json json_t *order =
		mem_check(json_pack("{si so* sO* sI sb}", "kind", (int)link->kind, "interface",
				    json_optional_text(link->interface), "container", container,
				    "tap_owner", (json_int_t)tap_owner, "pass_tap", tap != NULL));
	auto_free char *text = mem_check(json_dumps(order, JSON_COMPACT));

	if (channel_send_fds(spawn->channel, MESSAGE_START, cursor_of_text(text), &link->netns,
			     link->kind == FENCE_ATTACH) < 0) {
		error_errno(err, "cannot reach the task's monitor");
		return NULL;
	}
	return await_answer(spawn, tap, err);
}

json_t *spawn_start(struct spawn *spawn, const struct fence_link *link, const json_t *container,
		    struct error *err)
{
	return order_start(spawn, link, container, geteuid(), NULL, err);
}

json_t *spawn_start_tap(struct spawn *spawn, uid_t owner, int *passed, struct error *err)
{
	return order_start(spawn, &(struct fence_link){ FENCE_TAP }, NULL, owner, passed, err);
}

int spawn_commit(struct spawn *spawn, struct error *err)
{
	if (send(spawn->channel, "", 1, MSG_NOSIGNAL) != 1)
		return error_set(err, "the task ended as soon as it had started; see its log");
	cleanup_close(&spawn->channel);
	return 0;
}

void spawn_cancel(struct spawn *spawn)
{
	char unread[256];

	if (spawn->channel < 0)
		return;
	/* The monitor's end closes when it exits. */
	shutdown(spawn->channel, SHUT_WR);
	while (TEMP_FAILURE_RETRY(recv(spawn->channel, unread, sizeof(unread), 0)) > 0)
		continue;
	cleanup_close(&spawn->channel);
}
