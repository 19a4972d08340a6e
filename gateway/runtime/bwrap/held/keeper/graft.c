#include "gateway/runtime/bwrap/held/keeper/graft.h"

#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>

#include "base/linux.h"
#include "gateway/runtime/bwrap/held/keeper/rights.h"
#include "gateway/runtime/bwrap/view/mount_flags.h"

int graft_add_record_outside(struct keeper *keeper, const char *path, unsigned int *number)
{
	const struct account *account = keeper->account;
	auto_close int record = -1;

	if (keeper->store.fd < 0 &&
	    store_create(&keeper->store, keeper->working_folder, keeper->task) < 0)
		return -1;
	record = store_add(&keeper->store, path, number);
	if (record < 0 || fchown(record, account->host_uid, account->host_gid) < 0)
		return -1;
	return take_fd(&record);
}

int graft_add_record(struct keeper *keeper, const char *path, unsigned int *number)
{
	mode_t mask = umask(077);
	int record;

	rights_become_monitor(keeper);
	record = graft_add_record_outside(keeper, path, number);
	rights_become_workload(keeper);
	umask(mask);
	if (record < 0)
		keeper_note(keeper, "changes to held files failed, as %s cannot be written: %s%s",
			    keeper->store.path ? keeper->store.path : "a home", strerror(errno),
			    keeper->store.fd < 0 && !keeper->account->under_root
				    ? "; set XDG_STATE_HOME to a folder of yours"
				    : "");
	return record;
}

/* With raised rights. */
static int clone_outside(struct keeper *keeper, const char *path, bool read_only)
{
	int tree;

	rights_go_outside(keeper);
	tree = mount_flags_clone(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, read_only);
	rights_go_inside(keeper);
	return tree;
}

int graft_clone(struct keeper *keeper, unsigned int record, const char *name, bool read_only)
{
	auto_free char *path =
		mem_printf("%s/" STORE_RECORD "/%s", keeper->store.path, record, name);
	int tree;

	rights_raise(keeper);
	tree = clone_outside(keeper, path, read_only);
	rights_drop(keeper);
	return tree;
}

static int attach(int tree, struct node place)
{
	return move_mount(tree, "", place.folder, place.name, MOVE_MOUNT_F_EMPTY_PATH);
}

int graft_attach(struct keeper *keeper, int tree, struct node place)
{
	int result;

	rights_raise(keeper);
	result = attach(tree, place);
	rights_drop(keeper);
	return result;
}

int graft_detach(struct keeper *keeper, struct node place)
{
	int result;

	rights_raise(keeper);
	result = fchdir(place.folder) < 0 ? -1 : umount2(place.name, MNT_DETACH | UMOUNT_NOFOLLOW);
	rights_drop(keeper);
	return result;
}

/*
 * No mount can take a name away. But a sysctl that has been unregistered answers ENOENT even to
 * lstat(). So we mount one of a loopback link's, in a network namespace that has no other use, and
 * then rename the link.
 */
static int attach_ghost(struct keeper *keeper, struct node place, bool folder)
{
	static struct ifreq link = { .ifr_name = "lo" };
	static unsigned int renamed;
	static int control = -1;
	auto_free char *path = mem_printf("/proc/sys/net/ipv4/conf/%s%s", link.ifr_name,
					  folder ? "" : "/forwarding");
	auto_close int tree = -1;

	if (control < 0 && unshare(CLONE_NEWNET) == 0)
		control = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (control < 0 || (tree = clone_outside(keeper, path, true)) < 0 ||
	    attach(tree, place) < 0)
		return -1;
	snprintf(link.ifr_newname, sizeof(link.ifr_newname), "gone%u", renamed++);
	if (ioctl(control, SIOCSIFNAME, &link) < 0)
		abort();
	memcpy(link.ifr_name, link.ifr_newname, sizeof(link.ifr_name));
	return 0;
}

int graft_ghost(struct keeper *keeper, struct node place)
{
	bool folder = S_ISDIR(tree_mode(place));
	int result;

	rights_raise(keeper);
	result = attach_ghost(keeper, place, folder);
	rights_drop(keeper);
	return result;
}

bool graft_is_ghost(struct node place)
{
	auto_close int fd = openat(place.folder, place.name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;

	return fd >= 0 && fstat(fd, &status) < 0 && errno == ENOENT;
}

bool graft_is_mount(struct node place)
{
	struct statx status;

	if (statx(place.folder, place.name, AT_SYMLINK_NOFOLLOW, 0, &status) < 0)
		return graft_is_ghost(place);
	return status.stx_attributes & STATX_ATTR_MOUNT_ROOT;
}

/* Not inotify, of which a user has few, and whose end would keep the task's waiting. */
void graft_watch(int folder)
{
	fcntl(folder, F_SETSIG, GRAFT_SIGNAL);
	fcntl(folder, F_NOTIFY, DN_CREATE | DN_DELETE);
}
