#include "gateway/runtime/bwrap/cgroup.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

#include "base/file.h"
#include "base/host_path.h"

#define PREFIX "outgate-"
#define PERIOD_US 100000 /* of a new cgroup */
#define MOUNT "/sys/fs/cgroup"
#define TEXT_MAX 65536
#define CURE                                                                \
	"start outgate in a cgroup of its own that it may divide, as with " \
	"`systemd-run --user --scope -p Delegate=yes outgate run ...`"

struct version {
	const char *limit, *swap_limit, *events;
	bool swap_limit_is_total;
};

static const struct version version_1 = {
	"memory.limit_in_bytes",
	"memory.memsw.limit_in_bytes",
	"memory.oom_control",
	true,
};
static const struct version version_2 = {
	"memory.max",
	"memory.swap.max",
	"memory.events",
	false,
};

struct cgroup {
	const struct version *version;
	char *parent, *folder;
	char *aside; /* where the caller moved, or NULL */
	struct strings enabled; /* the controllers that we gave the parent's children */
	int lock;
	struct cgroup *next; /* in another hierarchy of v1 */
};

static int put(const char *folder, const char *name, const char *text, struct error *err)
{
	auto_free char *path = path_join(folder, name);

	return file_write(path, text, err);
}

static char *get(const char *folder, const char *name)
{
	auto_free char *path = path_join(folder, name);
	auto_buffer struct buffer text = { 0 };
	struct error ignored;

	return mem_strdup(file_read(path, TEXT_MAX, &text, &ignored) < 0 ? "" : buffer_text(&text));
}

static bool is_listed(struct cursor list, uint8_t separator, const char *controller)
{
	for (struct cursor item; cursor_split(&list, separator, &item);)
		if (cursor_is(item, controller))
			return true;
	return false;
}

/* cgroups(7): each line is ID:CONTROLLERS:PATH, and v2's has no controllers. */
static int find_parent(struct cgroup *cgroup, const char *controller, struct error *err)
{
	auto_free char *text = get("/proc/self", "cgroup");
	struct cursor lines = cursor_of_text(text), line, id, controllers, path = { 0 };

	while (cgroup->version != &version_1 && cursor_split(&lines, '\n', &line)) {
		if (!cursor_until(&line, ':', &id) || !cursor_until(&line, ':', &controllers) ||
		    (controllers.size && !is_listed(controllers, ',', controller)))
			continue;
		cgroup->version = controllers.size ? &version_1 : &version_2;
		path = line;
	}
	if (!cgroup->version)
		return error_set(err, "this kernel has no %s cgroup", controller);
	cgroup->parent = mem_printf(MOUNT "%s%s%.*s", cgroup->version == &version_1 ? "/" : "",
				    cgroup->version == &version_1 ? controller : "", (int)path.size,
				    path.data);
	return 0;
}

static int lock_folder(const char *path, int how)
{
	auto_close int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return fd < 0 || flock(fd, how) < 0 ? -1 : take_fd(&fd);
}

static void sweep(const char *parent)
{
	DIR *items = opendir(parent);

	if (!items)
		return;
	for (const struct dirent *item; (item = readdir(items));) {
		auto_free char *path = path_join(parent, item->d_name);
		auto_close int lock = -1;

		if (strncmp(item->d_name, PREFIX, strlen(PREFIX)) == 0)
			lock = lock_folder(path, LOCK_EX | LOCK_NB);
		if (lock >= 0)
			rmdir(path);
	}
	closedir(items);
}

/* The parent's lock keeps another task from sweeping a folder that is not locked yet. */
static int make_folder(struct cgroup *cgroup, struct error *err)
{
	auto_close int parent_lock = lock_folder(cgroup->parent, LOCK_EX);
	auto_free char *folder = NULL;
	uint64_t id;

	if (parent_lock < 0 || getrandom(&id, sizeof(id), 0) < 0)
		return error_errno(err, "cannot open %s", cgroup->parent);
	sweep(cgroup->parent);
	folder = mem_printf("%s/" PREFIX "%016" PRIx64, cgroup->parent, id);
	if (mkdir(folder, 0755) < 0)
		return error_errno(err, "cannot create a cgroup in %s", cgroup->parent);
	cgroup->folder = take_pointer(&folder);
	cgroup->lock = lock_folder(cgroup->folder, LOCK_EX);
	return cgroup->lock < 0 ? error_errno(err, "cannot lock %s", cgroup->folder) : 0;
}

/* On v2, only a cgroup without processes of its own hands a controller to its children. */
static int move_aside(struct cgroup *cgroup, struct error *err)
{
	auto_free char *members = get(cgroup->parent, "cgroup.procs");
	auto_free char *alone = mem_printf("%d\n", getpid());

	if (strcmp(members, alone) != 0)
		return error_set(err, "other processes share the cgroup %s", cgroup->parent);
	cgroup->aside = mem_printf("%s-monitor", cgroup->folder);
	if (mkdir(cgroup->aside, 0755) < 0)
		return error_errno(err, "cannot create %s", cgroup->aside);
	return put(cgroup->aside, "cgroup.procs", "0", err);
}

static int enable_controller(struct cgroup *cgroup, const char *controller, struct error *err)
{
	auto_free char *enabled = get(cgroup->parent, "cgroup.subtree_control");
	auto_free char *request = mem_printf("+%s", controller);

	if (cgroup->version == &version_1 ||
	    is_listed(cursor_of(enabled, strcspn(enabled, "\n")), ' ', controller))
		return 0;
	if (!cgroup->aside && move_aside(cgroup, err) < 0)
		return -1;
	if (put(cgroup->parent, "cgroup.subtree_control", request, err) < 0)
		return error_prefix(err, "the %s controller is not delegated", controller);
	strings_take(&cgroup->enabled, mem_printf("-%s", controller));
	return 0;
}

static bool machine_has_swap(void)
{
	struct sysinfo machine;

	return sysinfo(&machine) < 0 || machine.totalswap;
}

static int set_limit(const struct cgroup *cgroup, uint64_t bytes, struct error *err)
{
	const struct version *version = cgroup->version;
	auto_free char *limit = mem_printf("%" PRIu64, bytes);
	const char *swap_limit = version->swap_limit_is_total ? limit : "0";

	if (put(cgroup->folder, version->limit, limit, err) < 0)
		return -1;
	if (put(cgroup->folder, version->swap_limit, swap_limit, err) < 0 && machine_has_swap())
		return error_prefix(err, "swap would escape the limit");
	return 0;
}

struct cgroup *cgroup_create(uint64_t bytes, struct error *err)
{
	struct cgroup *cgroup = mem_alloc(sizeof(*cgroup));
	struct error cause;

	cgroup->lock = -1;
	if (find_parent(cgroup, "memory", &cause) == 0 && make_folder(cgroup, &cause) == 0 &&
	    enable_controller(cgroup, "memory", &cause) == 0 &&
	    set_limit(cgroup, bytes, &cause) == 0)
		return cgroup;
	error_format(err, "--memory cannot be enforced: %s; %s", cause.text,
		     cgroup->version == &version_1
			     ? "on cgroup v1 it takes root, or a memory cgroup that you own"
			     : CURE);
	cgroup_free(cgroup);
	return NULL;
}

static int set_quota(struct cgroup *cgroup, uint64_t thousandths, struct error *err)
{
	auto_free char *quota = mem_printf("%" PRIu64, thousandths * PERIOD_US / 1000);

	if (enable_controller(cgroup, "cpu", err) < 0)
		return -1;
	return put(cgroup->folder, cgroup->version == &version_1 ? "cpu.cfs_quota_us" : "cpu.max",
		   quota, err);
}

int cgroup_limit_cpu(struct cgroup **cgroup, uint64_t thousandths, struct error *err)
{
	struct cgroup *own = mem_alloc(sizeof(*own));
	struct error cause;
	int result;

	own->lock = -1;
	result = find_parent(own, "cpu", &cause);
	if (result == 0 && *cgroup && (*cgroup)->version == &version_2 &&
	    own->version == &version_2) {
		result = set_quota(*cgroup, thousandths, &cause);
	} else if (result == 0) {
		result = make_folder(own, &cause) < 0 ? -1 : set_quota(own, thousandths, &cause);
		if (result == 0)
			*(*cgroup ? &(*cgroup)->next : cgroup) = take_pointer(&own);
	}
	if (result < 0)
		error_format(err, "%s; %s", cause.text,
			     own->version == &version_1
				     ? "on cgroup v1 it takes root, or a cpu cgroup that you own"
				     : CURE);
	cgroup_free(own);
	return result;
}

int cgroup_join(const struct cgroup *cgroup, struct error *err)
{
	for (; cgroup; cgroup = cgroup->next)
		if (put(cgroup->folder, "cgroup.procs", "0", err) < 0)
			return error_prefix(err, "--memory or --cpus cannot be enforced");
	return 0;
}

bool cgroup_has_killed(const struct cgroup *cgroup)
{
	auto_free char *events = get(cgroup->folder, cgroup->version->events);

	return strstr(events, "\noom_kill ") && !strstr(events, "\noom_kill 0\n");
}

void cgroup_free(struct cgroup *cgroup)
{
	struct error ignored;

	if (!cgroup)
		return;
	if (cgroup->folder)
		rmdir(cgroup->folder);
	if (cgroup->aside) {
		for (size_t i = 0; i < cgroup->enabled.count; i++)
			put(cgroup->parent, "cgroup.subtree_control", cgroup->enabled.items[i],
			    &ignored);
		put(cgroup->parent, "cgroup.procs", "0", &ignored);
		rmdir(cgroup->aside);
	}
	cleanup_close(&cgroup->lock);
	cgroup_free(cgroup->next);
	strings_free(&cgroup->enabled);
	free(cgroup->aside);
	free(cgroup->folder);
	free(cgroup->parent);
	free(cgroup);
}
