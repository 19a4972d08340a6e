#include "gateway/runtime/bwrap/view/idmap.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/linux.h"

static int write_map(pid_t pid, const char *file, const char *map)
{
	auto_free char *path = mem_printf("/proc/%d/%s", pid, file);
	struct error ignored;

	return file_write(path, map, &ignored);
}

/* Nothing can be written that has an unmapped group, so the others stay what they are. */
static char *group_map(gid_t on_disk, gid_t shown)
{
	auto_buffer struct buffer map = { 0 };
	gid_t below = on_disk < ACCOUNT_TASK_IDS ? on_disk : ACCOUNT_TASK_IDS;

	buffer_printf(&map, "%u %u 1\n", on_disk, shown);
	if (below)
		buffer_printf(&map, "0 0 %u\n", below);
	if (below + 1 < ACCOUNT_TASK_IDS)
		buffer_printf(&map, "%u %u %u\n", below + 1, below + 1,
			      ACCOUNT_TASK_IDS - below - 1);
	return mem_strdup(buffer_text(&map));
}

/* Shares the caller's memory, so it touches none. */
__attribute__((no_sanitize_address)) static int hold_namespace(void *unused)
{
	(void)unused;
	return 0;
}

/* A mapping is a user namespace. A child that has exited keeps its own until it is reaped. */
static int make_userns(const struct stat *owner, const struct account *account)
{
	_Alignas(16) char stack[16384];
	pid_t child = clone(hold_namespace, stack + sizeof(stack),
			    CLONE_NEWUSER | CLONE_VM | CLONE_VFORK | SIGCHLD, NULL);
	auto_free char *path = mem_printf("/proc/%d/ns/user", child);
	auto_free char *users = mem_printf("%u %u 1\n", owner->st_uid, account->host_uid);
	auto_free char *groups = group_map(owner->st_gid, account->host_gid);
	int userns = -1, saved;

	if (child < 0)
		return -1;
	if (write_map(child, "uid_map", users) == 0 && write_map(child, "gid_map", groups) == 0)
		userns = open(path, O_RDONLY | O_CLOEXEC);
	saved = errno;
	waitpid(child, NULL, 0);
	errno = saved;
	return userns;
}

int idmap_apply(struct idmap *idmap, int tree, const struct account *account)
{
	struct mount_attr attributes = { .attr_set = MOUNT_ATTR_IDMAP };
	struct stat owner;

	if (fstat(tree, &owner) < 0)
		return -1;
	if (idmap->userns < 0 || idmap->uid != owner.st_uid || idmap->gid != owner.st_gid) {
		idmap_free(idmap);
		*idmap = (struct idmap){ make_userns(&owner, account), owner.st_uid, owner.st_gid };
	}
	if (idmap->userns < 0)
		return -1;
	attributes.userns_fd = (unsigned int)idmap->userns;
	return mount_setattr(tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &attributes,
			     sizeof(attributes));
}

void idmap_free(struct idmap *idmap)
{
	cleanup_close(&idmap->userns);
}
