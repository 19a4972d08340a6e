#include "gateway/monitor/task/pod_cgroup.h"

#include <fcntl.h>

#include "base/file.h"

#define MOUNT "/sys/fs/cgroup"
/* A process leaves its cgroup a moment after its descriptors have closed. */
#define REMOVE_TRIES 200
#define REMOVE_PAUSE_US 1000

/* On v2 a cgroup with children can hold no process, so the task has one of its own. */
static void each_folder(const char *parent, void (*visit)(const char *folder))
{
	auto_with(strings_free) struct strings hierarchies = { 0 };

	if (!parent || parent[0] != '/' || !parent[1] || strstr(parent, "/.."))
		return;
	if (access(MOUNT "/cgroup.procs", F_OK) == 0)
		strings_add(&hierarchies, ".");
	else
		file_list(AT_FDCWD, MOUNT, &hierarchies);
	for (size_t i = 0; i < hierarchies.count; i++) {
		auto_free char *folder =
			mem_printf(MOUNT "/%s%s/outgate", hierarchies.items[i], parent);

		visit(folder);
	}
}

/* A new cpuset of v1 has no processor, and takes nobody. */
static void join(const char *folder)
{
	auto_free char *members = mem_printf("%s/cgroup.procs", folder);
	struct error unsaid;

	if ((mkdir(folder, 0755) == 0 || errno == EEXIST) && file_write(members, "0", &unsaid) < 0)
		rmdir(folder);
}

static void remove_folder(const char *folder)
{
	for (int tries = 0; rmdir(folder) < 0 && errno == EBUSY && tries < REMOVE_TRIES; tries++)
		usleep(REMOVE_PAUSE_US);
}

void pod_cgroup_join(const char *parent)
{
	each_folder(parent, join);
}

void pod_cgroup_remove(const char *parent)
{
	each_folder(parent, remove_folder);
}
