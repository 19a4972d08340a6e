#include "gateway/runtime/bwrap/exec_server.h"

#include <signal.h>

#include "gateway/runtime/bwrap/stub/packet.h"
#include "gateway/runtime/bwrap/stub/sessions.h"

struct exec_server {
	struct task *task;
	struct event *readable;
	int stub;
	json_int_t last_id;
	struct place {
		json_int_t id; /* 0 if it is free */
		int client;
	} places[SESSIONS_MAX];
};

/* The words of the request that waits in the socket, or NULL if it is malformed. */
static json_t *peek_command(int client, bool *terminal)
{
	auto_free struct session_request *request = mem_alloc(sizeof(*request));
	ssize_t size = recv(client, request, sizeof(*request), MSG_PEEK | MSG_DONTWAIT) -
		       (ssize_t)offsetof(struct session_request, text);
	struct cursor text = cursor_of(request->text, size > 0 ? (size_t)size : 0), word;
	auto_json json_t *words = mem_check(json_array());

	*terminal = request->terminal;
	if (!cursor_until(&text, '\0', &word))
		return NULL;
	while (cursor_until(&text, '\0', &word))
		json_array_append_new(words, json_of_text((const char *)word.data));
	return text.size || !json_array_size(words) ? NULL : take_pointer(&words);
}

static void finish(struct exec_server *server, struct session_news news)
{
	struct place *place = &server->places[news.place];
	auto_close int client = place->client;
	auto_json json_t *facts =
		mem_check(json_pack("{sI si}", "exec_id", place->id, "exit", news.status));
	struct error ends_the_task;

	place->id = 0;
	if (task_log_exec(server->task, facts, &ends_the_task) < 0 && !news.error)
		news.error = ESHUTDOWN;
	packet_send(client, &news, sizeof(news), -1, MSG_DONTWAIT);
}

static int begin(void *context, int *client, struct error *err)
{
	struct exec_server *server = context;
	bool terminal;
	auto_json json_t *command = peek_command(*client, &terminal), *facts = NULL;
	int place = 0;

	while (place < SESSIONS_MAX && server->places[place].id)
		place++;
	if (!command)
		return error_set(err, "the request holds no command");
	if (place == SESSIONS_MAX)
		return error_set(err, "a task runs at most %d commands of `exec` at once",
				 SESSIONS_MAX);
	facts = mem_check(json_pack("{sI sO sb}", "exec_id", ++server->last_id, "command", command,
				    "terminal", terminal));
	if (task_log_exec(server->task, facts, err) < 0)
		return -1;
	server->places[place] = (struct place){ server->last_id, take_fd(client) };
	if (packet_send(server->stub, &place, sizeof(place), server->places[place].client,
			MSG_DONTWAIT) < 0)
		finish(server, (struct session_news){ place, SESSION_FAILED, errno });
	return 0;
}

/* Returns whether there was news. */
static bool hear(struct exec_server *server)
{
	struct session_news news;
	ssize_t size = recv(server->stub, &news, sizeof(news), MSG_DONTWAIT);

	if (size == 0)
		event_del(server->readable);
	if (size != sizeof(news))
		return false;
	if (news.place >= 0 && news.place < SESSIONS_MAX && server->places[news.place].id)
		finish(server, news);
	return true;
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
	hear(context);
}

struct exec_server *exec_server_open(struct task *task, int *stub, struct error *err)
{
	struct exec_server *server;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0) {
		error_format_errno(err, "cannot make a socket for the sandbox");
		return NULL;
	}
	*stub = ends[1];
	server = mem_alloc(sizeof(*server));
	server->task = task;
	server->stub = ends[0];
	server->readable = mem_check(event_new(task_event_base(task), ends[0], EV_READ | EV_PERSIST,
					       on_readable, server));
	event_add(server->readable, NULL);
	task_take_execs(task, begin, server);
	return server;
}

void exec_server_close(struct exec_server *server)
{
	if (!server)
		return;
	task_take_execs(server->task, NULL, NULL);
	while (hear(server))
		continue;
	for (int place = 0; place < SESSIONS_MAX; place++)
		if (server->places[place].id)
			finish(server, (struct session_news){ place, 128 + SIGKILL, ESHUTDOWN });
	event_free(server->readable);
	close(server->stub);
	free(server);
}
