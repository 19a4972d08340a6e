#include "gateway/runtime/bwrap/sysfs.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "base/file.h"
#include "base/linux.h"
#include "gateway/runtime/bwrap/mounts.h"
#include "gateway/runtime/bwrap/view/mount_flags.h"

#define CGROUPS "/sys/fs/cgroup"
#define SHOWN_CGROUPS MOUNTS_ROOT CGROUPS
#define LIST_MAX 65536
#define SAFE (MS_NOSUID | MS_NODEV | MS_NOEXEC)

static const char *const harmless[] = {
	"/sys/devices/system/cpu",
	"/sys/devices/system/node",
	"/sys/kernel/mm",
};

void sysfs_add(struct view *view)
{
	for (size_t i = 0; i < ARRAY_SIZE(harmless); i++)
		if (!view_shows(view, harmless[i]) && access(harmless[i], F_OK) == 0)
			view_add(view, VIEW_SYSTEM, harmless[i]);
	if (!view_shows(view, CGROUPS))
		view_add(view, VIEW_FOLDER, CGROUPS);
}

static bool is_leaf(const char *cgroup)
{
	struct stat status;

	return stat(cgroup, &status) == 0 && status.st_nlink == 2;
}

static int show(const char *cgroup, const char *place)
{
	auto_close int tree = mount_flags_clone(AT_FDCWD, cgroup, 0, true);

	if (tree < 0)
		return -1;
	return move_mount(tree, "", AT_FDCWD, place, MOVE_MOUNT_F_EMPTY_PATH);
}

/* Java heeds no limit unless all its controllers are mounted. So the others are, under a cover. */
static void show_controllers(struct cursor controllers, const char *cgroup)
{
	auto_free char *place =
		mem_printf(SHOWN_CGROUPS "/%.*s", (int)controllers.size, controllers.data);

	if (mkdir(place, 0755) == 0 && show(cgroup, place) == 0 && !is_leaf(cgroup) &&
	    mount("outgate", place, "tmpfs", SAFE | MS_RDONLY, "mode=555") < 0)
		umount2(place, MNT_DETACH);
}

/* cgroups(7): each line is ID:CONTROLLERS:PATH, and v2's has no controllers. */
static void show_line(struct cursor line, bool unified)
{
	auto_free char *cgroup = NULL;
	struct cursor id, controllers;

	if (!cursor_until(&line, ':', &id) || !cursor_until(&line, ':', &controllers))
		return;
	cgroup = mem_printf(CGROUPS "/%.*s%.*s", (int)controllers.size, controllers.data,
			    (int)line.size, line.data);
	if (strstr(cgroup, "/.."))
		return;
	if (unified && !controllers.size && is_leaf(cgroup))
		show(cgroup, SHOWN_CGROUPS);
	id = controllers;
	if (!unified && (cursor_accept(&id, "cpu") || cursor_is(controllers, "memory")))
		show_controllers(controllers, cgroup);
}

void sysfs_mount_cgroup(const struct view *view, bool limited)
{
	auto_buffer struct buffer list = { 0 };
	struct cursor lines, line;
	struct statfs system;
	struct error ignored;
	bool unified;

	if (view_shows(view, CGROUPS) || statfs(CGROUPS, &system) < 0)
		return;
	unified = system.f_type == CGROUP2_SUPER_MAGIC;
	/* Version 1 takes many mounts, which would slow every start. */
	if ((!unified && !limited) ||
	    file_read("/proc/self/cgroup", LIST_MAX, &list, &ignored) < 0 ||
	    (!unified && mount("outgate", SHOWN_CGROUPS, "tmpfs", SAFE, "mode=755,size=4k") < 0))
		return;
	for (lines = buffer_view(&list); cursor_split(&lines, '\n', &line);)
		show_line(line, unified);
	if (!unified && mount_flags_freeze(SHOWN_CGROUPS) < 0)
		umount2(SHOWN_CGROUPS, MNT_DETACH);
}
