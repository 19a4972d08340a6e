/*
 * From a socket to the process that holds it, through /proc.
 *
 * - The newest processes come first, and the descriptors that are read have a limit.
 * - A process is read through one descriptor for its folder, so its pid cannot change hands.
 * - A socket that different programs hold has no name.
 * - Only links are read, and never followed: no file system of the sandbox's gets a say.
 */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/netlink.h>
#include <sched.h>
#include <sys/param.h>

#include "base/file.h"
#include "gateway/ident/ident.h"
#include "netns/netlink.h"

#define PID_LIMIT (1 << 22) /* see pid_max in proc(5) */
#define STATUS_MAX (1 << 20) /* it lists up to 65,536 groups */

struct link_text {
	char text[sizeof("socket:[18446744073709551615]")];
};

struct search {
	const struct ident_plan *plan;
	const struct ident_question *question;
	int home;
	struct link_text netns, socket; /* the socket's is empty until it is found */
	size_t descriptors_left;
	bool over;
	struct process found;
};

/* Seen in another namespace. On a busy host they are most of the work, so they are left for last.
 */
static uint8_t outsiders[PID_LIMIT / NBBY];

static bool link_is(int folder, const char *name, const struct link_text *wanted)
{
	struct link_text link = { 0 };

	return readlinkat(folder, name, link.text, sizeof(link.text) - 1) > 0 &&
	       strcmp(link.text, wanted->text) == 0;
}

/* Only a socket in the sandbox's namespace can ask about it, and none may stay there. */
static bool find_socket(struct search *search, int member)
{
	auto_close int netns = openat(member, "ns/net", O_RDONLY | O_CLOEXEC), diag = -1;
	struct stat status;
	uint32_t inode;

	if (fstat(netns, &status) < 0 || status.st_ino != search->plan->netns ||
	    setns(netns, CLONE_NEWNET) < 0)
		return false;
	diag = netlink_open(NETLINK_SOCK_DIAG, 0);
	if (setns(search->home, CLONE_NEWNET) < 0)
		_exit(1);
	inode = ident_find_socket(diag, search->question);
	snprintf(search->socket.text, sizeof(search->socket.text), "socket:[%u]", inode);
	search->over = !inode;
	return inode;
}

static bool read_exe(int member, struct process *process)
{
	char path[PATH_MAX];
	ssize_t size = readlinkat(member, "exe", path, sizeof(path));
	const char *cut = size > PROCESS_EXE_MAX ? "..." : "";
	int kept = (int)MIN(size, PROCESS_EXE_MAX - (ssize_t)strlen(cut));

	return size > 0 && snprintf(process->exe, sizeof(process->exe), "%s%.*s", cut, kept,
				    path + size - kept) > 0;
}

/* The last of `NSpid`. The kernel escapes a line break in the name, which comes before it. */
static bool read_pid(int member, struct process *process)
{
	auto_close int fd = openat(member, "status", O_RDONLY | O_CLOEXEC);
	auto_buffer struct buffer status = { 0 };
	struct error ignored;
	struct cursor lines, line;
	uint64_t pid;

	if (fd < 0 || file_read_fd(fd, "status", STATUS_MAX, &status, &ignored) < 0)
		return false;
	for (lines = buffer_view(&status); cursor_split(&lines, '\n', &line);)
		if (cursor_accept(&line, "NSpid:"))
			while (cursor_accept(&line, "\t") && cursor_decimal(&line, PID_LIMIT, &pid))
				process->pid = (uint32_t)pid;
	return process->pid;
}

/* Of several that run the same program, the oldest is left. */
static void take_holder(struct search *search, const struct process *holder)
{
	if (search->plan->has_stub && holder->pid == 1)
		return;
	search->over = search->found.pid && strcmp(search->found.exe, holder->exe) != 0;
	search->found = search->over ? (struct process){ 0 } : *holder;
	search->descriptors_left = MIN(search->descriptors_left, IDENT_DESCRIPTORS_AFTER);
}

static DIR *open_folder(int base, const char *name)
{
	auto_close int fd = openat(base, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);

	if (folder)
		fd = -1;
	return folder;
}

static void search_member(struct search *search, int member)
{
	DIR *fds = open_folder(member, "fd");
	struct process holder = { 0 };

	if (!fds)
		return;
	for (struct dirent *fd; search->descriptors_left && (fd = readdir(fds));) {
		search->descriptors_left--;
		if (fd->d_type != DT_LNK || !link_is(dirfd(fds), fd->d_name, &search->socket))
			continue;
		/* It may have closed the socket and become another program in between. */
		if (read_exe(member, &holder) && read_pid(member, &holder) &&
		    link_is(dirfd(fds), fd->d_name, &search->socket))
			take_holder(search, &holder);
		break;
	}
	closedir(fds);
}

static void search_process(struct search *search, int proc, uint32_t pid)
{
	char name[sizeof("4294967295")];
	auto_close int member = -1;

	snprintf(name, sizeof(name), "%u", pid);
	member = openat(proc, name, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (!link_is(member, "ns/net", &search->netns)) {
		outsiders[pid / NBBY] |= (uint8_t)(1 << pid % NBBY);
		return;
	}
	outsiders[pid / NBBY] &= (uint8_t) ~(1 << pid % NBBY);
	if (search->socket.text[0] || find_socket(search, member))
		search_member(search, member);
}

/* In rising order. */
static uint32_t *list_pids(DIR *proc, size_t *count)
{
	uint32_t *pids = NULL;
	uint64_t pid;

	for (struct dirent *entry; (entry = readdir(proc));) {
		if (!cursor_is_decimal(cursor_of_text(entry->d_name), PID_LIMIT - 1, &pid))
			continue;
		pids = mem_grow(pids, *count, sizeof(*pids));
		pids[(*count)++] = (uint32_t)pid;
	}
	return pids;
}

void ident_find_process(const struct ident_plan *plan, int home,
			const struct ident_question *question, struct process *process)
{
	struct search search = { plan, question, home, .descriptors_left = IDENT_DESCRIPTORS_MAX };
	DIR *proc = open_folder(AT_FDCWD, "/proc");
	size_t count = 0;
	auto_free uint32_t *pids = proc ? list_pids(proc, &count) : NULL;

	snprintf(search.netns.text, sizeof(search.netns.text), "net:[%ju]", (uintmax_t)plan->netns);
	/* An outsider may have joined the sandbox since, or have left its pid to a member. */
	for (int outside = 0; outside < 2 && !search.found.pid; outside++)
		for (size_t i = count; i-- && !search.over && search.descriptors_left;)
			if ((outsiders[pids[i] / NBBY] >> pids[i] % NBBY & 1) == outside)
				search_process(&search, dirfd(proc), pids[i]);
	if (proc)
		closedir(proc);
	*process = search.found;
}
