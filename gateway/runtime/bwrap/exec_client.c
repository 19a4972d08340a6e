#include "gateway/runtime/bwrap/exec_client.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>

#include "base/descriptors.h"
#include "base/file.h"
#include "gateway/monitor/task/control_client.h"
#include "gateway/runtime/bwrap/streams.h"
#include "gateway/runtime/bwrap/stub/sessions.h"

#define STREAMS 3
#define CHUNK_SIZE 65536
/* The most that a pipe holds. More than that was written by what the command left running. */
#define LAST_OUTPUT_MAX (1 << 20)

static const int passed_on[] = { SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
				 SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH };

/* Signals are passed on from their handler, since a write to the caller may block. */
static struct {
	int session;
	int ends[STREAMS]; /* ours, of the command's streams */
	bool terminal;
	struct termios modes; /* the caller's */
	struct buffer input; /* read, and not yet taken by the command */
} self = { .ends = { -1, -1, -1 } };

static void on_signal(int number, siginfo_t *info, void *unused)
{
	/* A terminal signals a whole group. */
	struct session_signal order = { number, info->si_code == SI_KERNEL };
	struct winsize size;
	int saved = errno;

	if (number != SIGWINCH || !self.terminal)
		send(self.session, &order, sizeof(order), MSG_DONTWAIT | MSG_NOSIGNAL);
	else if (ioctl(STDIN_FILENO, TIOCGWINSZ, &size) == 0)
		ioctl(self.ends[STDOUT_FILENO], TIOCSWINSZ, &size);
	errno = saved;
}

static void catch_signals(void)
{
	const struct sigaction action = { .sa_sigaction = on_signal,
					  .sa_flags = SA_SIGINFO | SA_RESTART };
	struct sigaction before;

	for (size_t i = 0; i < ARRAY_SIZE(passed_on); i++)
		if (sigaction(passed_on[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
			sigaction(passed_on[i], &action, NULL);
	signal(SIGPIPE, SIG_IGN);
	/* In the background, the terminal is then an input that has ended. */
	signal(SIGTTIN, SIG_IGN);
}

static int send_request(char *const *words, struct error *err)
{
	auto_free struct session_request *request = mem_alloc(sizeof(*request));
	const char *term = self.terminal ? getenv("TERM") : NULL;
	auto_buffer struct buffer text = { 0 };
	struct stat output, errors;

	buffer_add(&text, term ? term : "", term ? strlen(term) + 1 : 1);
	for (; *words; words++)
		buffer_add(&text, *words, strlen(*words) + 1);
	if (text.size > sizeof(request->text))
		return error_set(err,
				 "the command is longer than %d bytes; pass it on standard input",
				 SESSION_TEXT_MAX);
	memcpy(request->text, buffer_view(&text).data, text.size);
	request->terminal = self.terminal;
	request->joined = fstat(STDOUT_FILENO, &output) == 0 &&
			  fstat(STDERR_FILENO, &errors) == 0 && file_is_same(&output, &errors);
	request->modes = self.modes;
	if (self.terminal)
		ioctl(STDIN_FILENO, TIOCGWINSZ, &request->size);
	if (send(self.session, request, offsetof(struct session_request, text) + text.size, 0) < 0)
		return error_errno(err, "cannot pass the command on");
	return 0;
}

static int ask(const char *task, char *const *words, struct error *err)
{
	auto_json json_t *request = mem_check(json_pack("{ss}", "command", "exec")), *reply = NULL;
	auto_close int far_end = -1;
	struct client_call call;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return error_errno(err, "cannot make a socket");
	self.session = ends[0];
	far_end = ends[1];
	if (send_request(words, err) < 0 || client_begin(&call, task, request, far_end, err) < 0)
		return -1;
	reply = client_finish(&call, err);
	return reply ? 0 : -1;
}

static void pass_input(void)
{
	ssize_t size;

	if (self.input.size) {
		size = write(self.ends[0], buffer_view(&self.input).data, self.input.size);
		buffer_consume(&self.input, size > 0 ? (size_t)size : 0);
	} else {
		size = read(STDIN_FILENO, buffer_reserve(&self.input, CHUNK_SIZE), CHUNK_SIZE);
		self.input.size = size > 0 ? (size_t)size : 0;
	}
	if (size == 0 || (size < 0 && errno != EAGAIN))
		cleanup_close(&self.ends[0]);
}

/* The caller's stream may be non-blocking. */
static bool write_out(int fd, struct cursor bytes)
{
	while (bytes.size) {
		ssize_t size = write(fd, bytes.data, bytes.size);

		if (size < 0 && errno == EAGAIN)
			poll(&(struct pollfd){ fd, POLLOUT }, 1, -1);
		else if (size < 0 || !cursor_skip(&bytes, (size_t)size))
			return false;
	}
	return true;
}

/* Returns how much there was. If the caller's reader has gone, the command finds its pipe broken.
 */
static size_t pass_output(int fd, struct error *err)
{
	static char chunk[CHUNK_SIZE];
	ssize_t size = read(self.ends[fd], chunk, sizeof(chunk));

	if (size > 0 && write_out(fd, cursor_of(chunk, (size_t)size)))
		return (size_t)size;
	if (size > 0 && errno != EPIPE)
		error_format_errno(err, "cannot write the command's output");
	if (size >= 0 || errno != EAGAIN)
		cleanup_close(&self.ends[fd]);
	return 0;
}

/* Until the session has news. */
static void relay(struct error *err)
{
	for (;;) {
		struct pollfd watched[] = {
			{ self.ends[0] < 0 || self.input.size ? self.ends[0] : STDIN_FILENO,
			  self.input.size ? POLLOUT : POLLIN },
			{ self.ends[1], POLLIN },
			{ self.ends[2], POLLIN },
			{ self.session, POLLIN },
		};

		if (poll(watched, ARRAY_SIZE(watched), -1) < 0)
			continue;
		if (watched[STREAMS].revents)
			break;
		if (watched[0].revents)
			pass_input();
		for (int fd = STDOUT_FILENO; fd < STREAMS; fd++)
			if (watched[fd].revents)
				pass_output(fd, err);
	}
	for (int fd = STDOUT_FILENO; fd < STREAMS; fd++)
		for (size_t passed = 0, more = 1; more && passed < LAST_OUTPUT_MAX; passed += more)
			more = pass_output(fd, err);
}

static void relay_in_modes(struct error *err)
{
	struct termios raw = self.modes;

	cfmakeraw(&raw);
	if (self.terminal)
		tcsetattr(STDIN_FILENO, TCSADRAIN, &raw);
	for (int fd = 0; fd < STREAMS; fd++)
		fcntl(self.ends[fd], F_SETFL, O_NONBLOCK);
	relay(err);
	if (self.terminal)
		tcsetattr(STDIN_FILENO, TCSADRAIN, &self.modes);
	buffer_free(&self.input);
}

/* A socket whose last signals went unread is reset, once, ahead of what it holds. */
static bool receive(struct session_news *news, size_t *streams)
{
	ssize_t size;

	do
		size = descriptors_receive(self.session, (struct iovec){ news, sizeof(*news) },
					   self.ends, STREAMS, streams, 0);
	while (size < 0 && errno == ECONNRESET);
	return size == sizeof(*news);
}

int exec_client_run(const char *task, char *const *words, struct error *err)
{
	struct session_news news;
	size_t streams;
	bool heard;

	*err = (struct error){ 0 };
	self.terminal = streams_are_interactive() && tcgetpgrp(STDIN_FILENO) == getpgrp() &&
			tcgetattr(STDIN_FILENO, &self.modes) == 0;
	if (ask(task, words, err) < 0)
		return -1;
	*err = (struct error){ 0 };
	catch_signals();
	heard = receive(&news, &streams);
	if (heard && streams) {
		relay_in_modes(err);
		heard = receive(&news, &streams);
	}
	if (!heard)
		return error_set(err, "the task %s died", task);
	if (err->text[0])
		return -1;
	if (news.error == ESHUTDOWN)
		error_format(err, "the task %s has ended", task);
	else if (news.error)
		error_format(err, "cannot start the command: %s", strerror(news.error));
	return news.status;
}
