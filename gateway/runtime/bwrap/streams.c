#include "gateway/runtime/bwrap/streams.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/file.h"

static const char *const names[] = { "standard input", "standard output", "standard error" };

/* An IP or datagram socket can be given another peer, and would seek it in the host's network. */
static bool has_fixed_peer(int fd)
{
	struct sockaddr_storage peer = { 0 };
	socklen_t peer_size = sizeof(peer), type_size = sizeof(int);
	int type;

	return getpeername(fd, (struct sockaddr *)&peer, &peer_size) == 0 &&
	       peer.ss_family == AF_UNIX &&
	       getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &type_size) == 0 && type != SOCK_DGRAM;
}

int streams_check(struct error *err)
{
	struct stat stream;

	for (int fd = 0; fd <= STDERR_FILENO; fd++) {
		if (fstat(fd, &stream) < 0)
			continue;
		/* It leads, by "..", to all of the host. */
		if (S_ISDIR(stream.st_mode))
			return error_set(err, "descriptor %d is a folder; redirect it to a file",
					 fd);
		if (S_ISSOCK(stream.st_mode) && !has_fixed_peer(fd))
			return error_set(err,
					 "%s is a socket that would let the command past the "
					 "gateway; put a pipe between them, as with `cat`",
					 names[fd]);
	}
	return 0;
}

static const char *find_same(const struct stat *stream, const struct strings *paths)
{
	struct stat file;

	for (size_t i = 0; i < paths->count; i++)
		if (stat(paths->items[i], &file) == 0 && file_is_same(&file, stream))
			return paths->items[i];
	return NULL;
}

/*
 * Through /proc/self/fd a stream can be opened again, from its start and in either direction. What
 * we have read from a pipe is gone, though, and a terminal keeps nothing.
 */
static const char *find_exposed(int fd, const struct strings *hidden,
				const struct strings *steering)
{
	struct stat stream;
	const char *path;

	if (fstat(fd, &stream) < 0 || S_ISCHR(stream.st_mode) ||
	    (fd == STDIN_FILENO && !S_ISREG(stream.st_mode)))
		return NULL;
	path = find_same(&stream, hidden);
	/* A here-document has no name, so nothing will read it again. */
	return path || !stream.st_nlink ? path : find_same(&stream, steering);
}

int streams_guard(const struct strings *hidden, const struct strings *steering, struct error *err)
{
	for (int fd = 0; fd <= STDERR_FILENO; fd++) {
		const char *path = find_exposed(fd, hidden, steering);

		if (path)
			return error_set(err,
					 "%s is also the command's %s, so it could read and change "
					 "it; use another file, or another descriptor (/dev/fd/3)",
					 path, names[fd]);
	}
	return 0;
}

/* After a failed write the pipe is closed, so that the workload's next one fails too. */
static ssize_t copy_some(struct stream_pipe *pipe)
{
	char bytes[65536];
	ssize_t size = read(pipe->ends[0], bytes, sizeof(bytes));

	if (size <= 0 || file_write_all(pipe->stream, cursor_of(bytes, (size_t)size)) == 0)
		return size;
	pipe->error = errno;
	event_del(pipe->pump);
	cleanup_close(&pipe->ends[0]);
	return -1;
}

static void on_output(evutil_socket_t fd, short what, void *context)
{
	(void)fd, (void)what;
	copy_some(context);
}

int streams_open_pipes(struct stream_pipes *pipes, struct event_base *base, struct error *err)
{
	struct stat files[2];

	for (int i = 0, fd = STDOUT_FILENO; i < 2; i++, fd++) {
		struct stream_pipe *pipe = &pipes->of[i];

		if (fstat(fd, &files[i]) < 0 || !S_ISREG(files[i].st_mode) || !files[i].st_size)
			continue;
		pipes->joined = pipes->of[0].stream && file_is_same(&files[0], &files[1]);
		if (pipes->joined)
			break;
		if (pipe2(pipe->ends, O_CLOEXEC) < 0)
			return error_errno(err, "cannot make a pipe for %s", names[fd]);
		pipe->stream = fd;
		pipe->pump = mem_check(
			event_new(base, pipe->ends[0], EV_READ | EV_PERSIST, on_output, pipe));
		if (fcntl(pipe->ends[0], F_SETFL, O_NONBLOCK) < 0 ||
		    event_add(pipe->pump, NULL) < 0)
			return error_errno(err, "cannot watch the pipe for %s", names[fd]);
	}
	return 0;
}

int streams_adopt_pipes(const struct stream_pipes *pipes)
{
	for (const struct stream_pipe *pipe = pipes->of; pipe < pipes->of + 2; pipe++)
		if (pipe->stream && dup2(pipe->ends[1], pipe->stream) < 0)
			return -1;
	return pipes->joined ? dup2(STDOUT_FILENO, STDERR_FILENO) : 0;
}

void streams_close_pipes(struct stream_pipes *pipes, struct error *err)
{
	for (struct stream_pipe *pipe = pipes->of; pipe < pipes->of + 2; pipe++) {
		ssize_t left, size;

		if (!pipe->stream)
			continue;
		/* No more than the pipe holds, since the workload may have passed its end on. */
		left = fcntl(pipe->ends[1], F_GETPIPE_SZ);
		while (left > 0 && (size = copy_some(pipe)) > 0)
			left -= size;
		if (pipe->error)
			error_format(err, "cannot write the command's %s: %s", names[pipe->stream],
				     strerror(pipe->error));
		event_free(pipe->pump);
		cleanup_close(&pipe->ends[0]);
		cleanup_close(&pipe->ends[1]);
		pipe->stream = 0;
	}
}

bool streams_is_terminal(int fd)
{
	pid_t session = tcgetsid(fd);

	return session >= 0 && session == getsid(0);
}

bool streams_are_interactive(void)
{
	return streams_is_terminal(STDIN_FILENO) && streams_is_terminal(STDOUT_FILENO);
}

bool streams_input_is_private(void)
{
	struct stat stream;

	if (fstat(STDIN_FILENO, &stream) < 0 || stream.st_mode & S_IROTH)
		return false;
	return S_ISREG(stream.st_mode) ||
	       (isatty(STDIN_FILENO) && !streams_is_terminal(STDIN_FILENO));
}
