#include "gateway/runtime/bwrap/streams.h"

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
