#include "gateway/runtime/bwrap/stub/sessions.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/epoll.h>

#include "base/cleanup.h"
#include "gateway/runtime/bwrap/stub/packet.h"
#include "gateway/runtime/bwrap/stub/starter.h"
#include "gateway/runtime/bwrap/stub/stub.h"

#define STREAMS 3
#define MONITOR SESSIONS_MAX /* its place among the events */

static struct {
	int monitor, events;
	struct session {
		pid_t command; /* 0 for a free place */
		int client;
	} places[SESSIONS_MAX];
} sessions;

struct launch {
	struct session_request *request;
	size_t text_size;
	int inner[STREAMS], outer[STREAMS];
};

static int watch(int fd, int place)
{
	return epoll_ctl(sessions.events, EPOLL_CTL_ADD, fd,
			 &(struct epoll_event){ EPOLLIN, { .fd = place } });
}

/* Others hold the socket too, so closing it would not end the watch. */
static void unwatch(int *fd)
{
	epoll_ctl(sessions.events, EPOLL_CTL_DEL, *fd, NULL);
	cleanup_close(fd);
}

int sessions_open(int monitor)
{
	sessions.monitor = monitor;
	sessions.events = epoll_create1(0);
	if (watch(monitor, MONITOR) < 0)
		cleanup_close(&sessions.monitor);
	return sessions.events;
}

static int open_terminal(struct launch *launch)
{
	int master = launch->outer[0] = posix_openpt(O_RDWR | O_NOCTTY);

	if (master < 0 || unlockpt(master) < 0)
		return -1;
	launch->inner[0] = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY);
	launch->inner[1] = dup(launch->inner[0]);
	launch->outer[1] = dup(master);
	tcsetattr(master, TCSANOW, &launch->request->modes);
	ioctl(master, TIOCSWINSZ, &launch->request->size);
	return launch->inner[1] < 0 || launch->outer[1] < 0 ? -1 : 0;
}

static int open_streams(struct launch *launch)
{
	if (launch->request->terminal && open_terminal(launch) < 0)
		return -1;
	for (int fd = launch->request->terminal ? STDERR_FILENO : 0, ends[2]; fd < STREAMS; fd++) {
		if (pipe(ends) < 0)
			return -1;
		launch->inner[fd] = ends[fd != STDIN_FILENO];
		launch->outer[fd] = ends[fd == STDIN_FILENO];
	}
	return 0;
}

/* By way of higher numbers, since the stub's own may be below 3. */
static int take_streams(struct launch *launch)
{
	if (launch->request->joined)
		launch->inner[STDERR_FILENO] = launch->inner[STDOUT_FILENO];
	for (int fd = 0; fd < STREAMS; fd++)
		launch->inner[fd] = fcntl(launch->inner[fd], F_DUPFD, STREAMS);
	for (int fd = 0; fd < STREAMS; fd++)
		if (dup2(launch->inner[fd], fd) < 0)
			return -1;
	return launch->request->terminal ? ioctl(STDIN_FILENO, TIOCSCTTY, 0) : 0;
}

/* Unlike the first command it has neighbours, so it stays undumpable while it is a copy of us. */
static int become_command(void *context)
{
	struct launch *launch = context;
	char *text = launch->request->text, *end = text + launch->text_size;
	char **words = calloc(launch->text_size, sizeof(*words)), **next = words;
	sigset_t none;
	int status;

	if (!words || setsid() < 0 || take_streams(launch) < 0 || starter_prepare() < 0 ||
	    (text[0] && setenv("TERM", text, 1) < 0))
		return SESSION_FAILED;
	while ((text += strlen(text) + 1) < end)
		*next++ = text;
	for (int number = 1; number < NSIG; number++)
		signal(number, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	status = starter_exec(words);
	dprintf(STDERR_FILENO, "outgate: cannot run %s: %s\n", words[0], strerror(errno));
	return status;
}

static void close_streams(struct launch *launch)
{
	for (int fd = 0; fd < STREAMS; fd++) {
		cleanup_close(&launch->inner[fd]);
		cleanup_close(&launch->outer[fd]);
	}
}

/* The monitor has checked the request. Returns 0 or an errno. */
static int start(int place, int client)
{
	auto_free struct session_request *request = malloc(sizeof(*request));
	ssize_t size = request ? recv(client, request, sizeof(*request), MSG_DONTWAIT) : -1;
	auto_with(close_streams) struct launch launch = {
		request,
		(size_t)size - offsetof(struct session_request, text),
		{ -1, -1, -1 },
		{ -1, -1, -1 }
	};
	struct iovec news = { &(struct session_news){ place }, sizeof(struct session_news) };
	pid_t command;

	if (size <= 0 || open_streams(&launch) < 0 || watch(client, place) < 0 ||
	    descriptors_send(client, &news, 1, launch.outer, STREAMS, MSG_DONTWAIT) < 0 ||
	    (command = starter_fork(become_command, &launch)) < 0)
		return errno ? errno : EIO;
	sessions.places[place] = (struct session){ command, client };
	return 0;
}

/* The socket has room for one of each place, which is not used again until this is read. */
static void report(struct session_news news)
{
	packet_send(sessions.monitor, &news, sizeof(news), -1, MSG_DONTWAIT);
}

static void hear_monitor(void)
{
	int place, client, error;

	if (packet_receive(sessions.monitor, &place, sizeof(place), &client, 0) != sizeof(place)) {
		unwatch(&sessions.monitor);
		return;
	}
	error = start(place, client);
	if (!error)
		return;
	unwatch(&client);
	report((struct session_news){ place, SESSION_FAILED, error });
}

static void hear_client(struct session *session)
{
	struct session_signal order;

	if (recv(session->client, &order, sizeof(order), MSG_DONTWAIT) != sizeof(order)) {
		order = (struct session_signal){ SIGKILL, true };
		unwatch(&session->client);
	}
	if (!order.to_group || kill(-session->command, order.number) < 0)
		kill(session->command, order.number);
}

void sessions_serve(void)
{
	struct epoll_event event;

	if (epoll_wait(sessions.events, &event, 1, 0) != 1)
		return;
	if (event.data.fd == MONITOR)
		hear_monitor();
	else
		hear_client(&sessions.places[event.data.fd]);
}

void sessions_note_exit(pid_t process, int status)
{
	for (int place = 0; place < SESSIONS_MAX; place++) {
		if (sessions.places[place].command != process)
			continue;
		sessions.places[place].command = 0;
		unwatch(&sessions.places[place].client);
		report((struct session_news){ place, status });
	}
}
