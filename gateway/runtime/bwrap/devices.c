/*
 * bubblewrap's --dev would do, but it reads the host's whole table of mounts again for each device,
 * and a host that runs containers has hundreds.
 */
#include "gateway/runtime/bwrap/devices.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/linux.h"
#include "base/memory.h"
#include "gateway/runtime/bwrap/mounts.h"
#include "gateway/runtime/bwrap/streams.h"
#include "gateway/runtime/bwrap/stub/stub.h"
#include "gateway/runtime/bwrap/view/mount_flags.h"
#include "gateway/shared/dirs.h"

/* Where it is put together. */
#define DEV MOUNTS_STAGE "/dev"

static const char *const devices[] = { "null", "zero", "full", "random", "urandom", "tty" };

static const struct {
	const char *path, *target;
} links[] = {
	{ DEV "/fd", "/proc/self/fd" },	      { DEV "/stdin", "/proc/self/fd/0" },
	{ DEV "/stdout", "/proc/self/fd/1" }, { DEV "/stderr", "/proc/self/fd/2" },
	{ DEV "/ptmx", "pts/ptmx" },
};

static int bind_device(const char *source, const char *name, struct error *err)
{
	auto_free char *path = mem_printf(DEV "/%s", name);

	if (mknod(path, S_IFREG, 0) < 0 || mount(source, path, NULL, MS_BIND, NULL) < 0)
		return error_errno(err, "cannot share %s with the sandbox", source);
	return 0;
}

/*
 * With this as /dev/console, ttyname() finds a name for the caller's terminal. Under root the
 * workload could not open that, so the stub opens its streams anew through /dev/tty.
 */
static const char *console(void)
{
	for (int fd = 0; dirs_is_root() && fd <= STUB_STDERR; fd++)
		if (streams_is_terminal(fd))
			return "/dev/tty";
	return ttyname(STDOUT_FILENO);
}

static int bind_devices(struct error *err)
{
	const char *terminal = console();

	for (size_t i = 0; i < ARRAY_SIZE(devices); i++) {
		auto_free char *source = mem_printf("/dev/%s", devices[i]);

		if (bind_device(source, devices[i], err) < 0)
			return -1;
	}
	return terminal ? bind_device(terminal, "console", err) : 0;
}

static int fill(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(links); i++)
		if (symlink(links[i].target, links[i].path) < 0)
			return -1;
	if (mkdir(DEV "/pts", 0755) < 0 || mkdir(DEV "/shm", 0755) < 0 ||
	    mount("devpts", DEV "/pts", "devpts", MS_NOSUID | MS_NOEXEC, "ptmxmode=666,mode=620") <
		    0)
		return -1;
	return mount(MOUNTS_ROOT "/dev/shm", DEV "/shm", NULL, MS_BIND | MS_REC, NULL);
}

int devices_mount(struct error *err)
{
	if (mkdir(DEV, 0755) < 0 || mount(DEV, DEV, NULL, MS_BIND, NULL) < 0 || fill() < 0)
		return error_errno(err, "cannot make the sandbox's /dev");
	if (bind_devices(err) < 0)
		return -1;
	if (mount_flags_freeze(DEV) < 0 || mount(DEV, MOUNTS_ROOT "/dev", NULL, MS_MOVE, NULL) < 0)
		return error_errno(err, "cannot mount the sandbox's /dev");
	return 0;
}
