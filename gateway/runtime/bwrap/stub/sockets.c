#include "gateway/runtime/bwrap/stub/sockets.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "gateway/runtime/bwrap/stub/landlock.h"
#include "gateway/runtime/bwrap/stub/packet.h"
#include "gateway/runtime/bwrap/stub/stub.h"

#define OPEN_SOCKETS_MAX 2048
#define PATH_OFFSET offsetof(struct sockaddr_un, sun_path)

/* The sockets that may be reached. Each descriptor keeps its file's number from being reused. */
static struct {
	pthread_mutex_t lock;
	size_t count;
	struct socket_file {
		int fd;
		dev_t device;
		ino_t inode;
	} files[OPEN_SOCKETS_MAX];
} reachable;

/* Takes `fd`. */
static int add_reachable(int fd)
{
	auto_close int file = fd;
	struct stat status;

	if (file < 0 || fstat(file, &status) < 0)
		return -1;
	errno = S_ISSOCK(status.st_mode) ? ENOBUFS : ENOTSOCK;
	if (!S_ISSOCK(status.st_mode) || reachable.count == OPEN_SOCKETS_MAX)
		return -1;
	reachable.files[reachable.count++] =
		(struct socket_file){ take_fd(&file), status.st_dev, status.st_ino };
	return 0;
}

static int add_shared(void)
{
	auto_file FILE *list = fopen(STUB_SOCKETS, "r");
	auto_free char *path = NULL;
	size_t room = 0;

	if (!list)
		return errno == ENOENT ? 0 : -1;
	/* One that is hidden, or lies in a folder that the workload may not search, stays closed.
	 */
	while (getdelim(&path, &room, '\0', list) > 0)
		if (add_reachable(open(path, O_PATH | O_NOFOLLOW)) < 0 && errno == ENOBUFS)
			return -1;
	return 0;
}

static long allow(int ruleset, int fd, uint64_t right)
{
	struct landlock_path_beneath_attr rule = { .allowed_access = right, .parent_fd = fd };

	return syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
}

/* Any ruleset for files forbids moving one to another folder, unless it grants that. */
static int enter_landlock(void)
{
	struct landlock_ruleset_attr handled = { LANDLOCK_ACCESS_FS_RESOLVE_UNIX |
						 LANDLOCK_ACCESS_FS_REFER };
	auto_close int root = open("/", O_PATH);
	auto_close int ruleset =
		(int)syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);

	if (ruleset < 0 || allow(ruleset, root, LANDLOCK_ACCESS_FS_REFER) < 0)
		return -1;
	while (reachable.count) {
		auto_close int file = reachable.files[--reachable.count].fd;

		if (allow(ruleset, file, LANDLOCK_ACCESS_FS_RESOLVE_UNIX) < 0)
			return -1;
	}
	return (int)syscall(SYS_landlock_restrict_self, ruleset, 0);
}

int sockets_confine(bool landlock)
{
	pthread_mutex_init(&reachable.lock, NULL);
	if (add_shared() < 0)
		return -1;
	return landlock ? enter_landlock() : 0;
}

static void lead_through(struct socket_address *address, int file)
{
	struct sockaddr_un local = { AF_UNIX };

	snprintf(local.sun_path, sizeof(local.sun_path), "%s", call_link_to(file).text);
	memcpy(&address->bytes, &local, sizeof(local));
	address->size = sizeof(local);
}

/* Whether no socket is bound to a file. Its owner cannot notice a datagram socket's connect(). */
static bool is_stale(int file)
{
	auto_close int probe = socket(AF_UNIX, SOCK_DGRAM, 0);
	struct socket_address address;

	lead_through(&address, file);
	return probe >= 0 && connect(probe, (struct sockaddr *)&address.bytes, address.size) < 0 &&
	       errno == ECONNREFUSED;
}

static void forget_stale(void)
{
	for (size_t i = reachable.count; i--;) {
		if (!is_stale(reachable.files[i].fd))
			continue;
		close(reachable.files[i].fd);
		reachable.files[i] = reachable.files[--reachable.count];
	}
}

static bool is_reachable(const struct stat *file)
{
	bool found = false;

	pthread_mutex_lock(&reachable.lock);
	for (size_t i = 0; i < reachable.count && !found; i++)
		found = reachable.files[i].device == file->st_dev &&
			reachable.files[i].inode == file->st_ino;
	pthread_mutex_unlock(&reachable.lock);
	return found;
}

int sockets_copy(const struct call *call, struct socket_copy *socket)
{
	socklen_t size = sizeof(int);

	socket->fd = call_get_fd(call, (int)call->arguments[0]);
	if (socket->fd < 0 ||
	    getsockopt(socket->fd, SOL_SOCKET, SO_DOMAIN, &socket->family, &size) < 0)
		return -1;
	socket->blocks = !(fcntl(socket->fd, F_GETFL) & O_NONBLOCK);
	return getsockopt(socket->fd, SOL_SOCKET, SO_TYPE, &socket->type, &size);
}

void sockets_close_copy(struct socket_copy *socket)
{
	cleanup_close(&socket->fd);
}

int sockets_read_address(const struct call *call, uint64_t from, uint64_t size,
			 struct socket_address *address)
{
	*address = (struct socket_address){ .size = (socklen_t)size, .file = -1 };
	errno = EINVAL;
	if (address->size > sizeof(address->bytes))
		return -1;
	return call_read(call, from, &address->bytes, address->size);
}

/* Whether the kernel would take the address for a path. Abstract names stay in their namespace. */
static bool read_path(const struct socket_address *address, struct call_path *path)
{
	const char *name = (const char *)&address->bytes + PATH_OFFSET;

	if (address->bytes.ss_family != AF_UNIX || address->size <= PATH_OFFSET ||
	    address->size > sizeof(struct sockaddr_un) || !name[0])
		return false;
	snprintf(path->name, sizeof(path->name), "%.*s", (int)(address->size - PATH_OFFSET), name);
	return true;
}

int sockets_vet_address(const struct call *call, struct socket_address *address)
{
	auto_path struct call_path path = CALL_PATH_NONE;
	struct stat file;

	if (!read_path(address, &path))
		return 0;
	if (call_locate(call, &path, 0) < 0)
		return -1;
	address->file = openat(path.folder, path.name, O_PATH);
	if (address->file < 0 || fstat(address->file, &file) < 0)
		return -1;
	if (!is_reachable(&file)) {
		/* Servers go by ECONNREFUSED to remove what an earlier one has left. */
		errno = is_stale(address->file) ? ECONNREFUSED : EACCES;
		return -1;
	}
	lead_through(address, address->file);
	return 0;
}

void sockets_close_address(struct socket_address *address)
{
	cleanup_close(&address->file);
}

long sockets_connect(struct call *call)
{
	auto_with(sockets_close_copy) struct socket_copy socket = { -1 };
	auto_with(sockets_close_address) struct socket_address address = { .file = -1 };

	if (sockets_copy(call, &socket) < 0)
		return -errno;
	if (socket.family != AF_UNIX && call->alone)
		return CALL_CONTINUE;
	if (socket.blocks && !call->may_block)
		return CALL_DEFER;
	if (sockets_read_address(call, call->arguments[1], call->arguments[2], &address) < 0 ||
	    (socket.family == AF_UNIX && sockets_vet_address(call, &address) < 0))
		return -errno;
	return call_result(connect(socket.fd, (struct sockaddr *)&address.bytes, address.size));
}

/* The path may lead to another file by now. Only the monitor may ask the socket for its own. */
static int ask_for_file(int socket)
{
	struct stub_report report = { .bound = 1 };
	int file = -1;

	if (TEMP_FAILURE_RETRY(packet_send(STDERR_FILENO, &report, sizeof(report), socket, 0)) > 0)
		TEMP_FAILURE_RETRY(packet_receive(STDERR_FILENO, &(char){ 0 }, 1, &file, 0));
	errno = EACCES;
	return file;
}

static long bind_and_keep(int socket, const struct socket_address *address)
{
	if (reachable.count == OPEN_SOCKETS_MAX)
		forget_stale();
	if (reachable.count == OPEN_SOCKETS_MAX)
		return -ENOBUFS;
	if (bind(socket, (const struct sockaddr *)&address->bytes, address->size) < 0)
		return -errno;
	return call_result(add_reachable(ask_for_file(socket)));
}

/* A socket that is bound behind our back is merely out of reach. */
long sockets_bind(struct call *call)
{
	auto_with(sockets_close_copy) struct socket_copy socket = { -1 };
	auto_path struct call_path path = CALL_PATH_NONE;
	struct socket_address address;
	long result;

	if (sockets_copy(call, &socket) < 0 || socket.family != AF_UNIX ||
	    sockets_read_address(call, call->arguments[1], call->arguments[2], &address) < 0 ||
	    !read_path(&address, &path))
		return CALL_CONTINUE;
	if (!call->may_block)
		return CALL_DEFER;
	if (call_locate(call, &path, O_NOFOLLOW) < 0 || call_adopt_umask(call) < 0 ||
	    (path.folder >= 0 && fchdir(path.folder) < 0))
		return -errno;
	if (strlen(path.name) > sizeof(struct sockaddr_un) - PATH_OFFSET)
		return -ENAMETOOLONG;
	address.size = (socklen_t)(PATH_OFFSET + strlen(path.name));
	memcpy((char *)&address.bytes + PATH_OFFSET, path.name, strlen(path.name));
	/* A client that sees the file waits here until it is on the list. */
	pthread_mutex_lock(&reachable.lock);
	result = bind_and_keep(socket.fd, &address);
	pthread_mutex_unlock(&reachable.lock);
	return result;
}
