/* What the kernel's security modules, and seccomp, leave to a task. These checks only read. */
#include <seccomp.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/host_path.h"
#include "gateway/monitor/selinux.h"
#include "gateway/tools/doctor/checks.h"
#include "gateway/tools/doctor/distribution.h"

#define RESTRICTION "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"
#define PROFILE "/etc/apparmor.d/outgate"
#define CONTAINER_LABEL "system_u:object_r:container_file_t:s0"

/* Where SELinux's usual policies let a program do all that outgate does. */
static const char *const free_domains[] = {
	":unconfined_t:",
	":unconfined_service_t:",
	":container_runtime_t:",
	":spc_t:",
};

/* The first line of a file of the kernel's. Empty if it cannot be read. */
static char *read_setting(const char *path)
{
	auto_buffer struct buffer text = { 0 };
	struct error ignored;

	if (file_read(path, 4096, &text, &ignored) < 0)
		return mem_strdup("");
	return mem_strndup(buffer_text(&text), strcspn(buffer_text(&text), "\n"));
}

/* Through any folder on the way. What the user owns, they can make writable. */
static bool user_can_replace(const char *path)
{
	auto_with(path_trail_free) struct path_trail trail = { 0 };
	struct stat status;

	path_trace(path, &trail);
	strings_add(&trail.steps, trail.end);
	for (size_t i = 0; geteuid() != 0 && i < trail.steps.count; i++)
		if (stat(trail.steps.items[i], &status) < 0 || status.st_uid == geteuid() ||
		    access(trail.steps.items[i], W_OK) == 0)
			return true;
	return false;
}

/*
 * The profile names the program's path, and a tarball may have been unpacked anywhere. Where the
 * user can replace the program, it would lift the restriction for any other.
 */
static int advise_profile(const char *fault, struct error *note)
{
	static const char plain[] = "/+-._0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
				    "abcdefghijklmnopqrstuvwxyz";
	auto_free char *program = path_read_link("/proc/self/exe");
	auto_free char *bin = path_parent(program ? program : "/"), *prefix = path_parent(bin);
	auto_free char *shipped = path_join(prefix, "share/outgate/apparmor/outgate");

	if (!program || program[strspn(program, plain)] || access(shipped, R_OK) < 0 ||
	    user_can_replace(program) || user_can_replace(shipped))
		return error_set(note,
				 "%s; install all of outgate under a plain path that only root can "
				 "write, such as /usr/local, and run its doctor",
				 fault);
	return error_set(note,
			 "%s; as root, run `sed 's|^profile outgate [^ ]*|profile outgate %s|' "
			 "%s | install -m 644 /dev/stdin " PROFILE " && apparmor_parser -r " PROFILE
			 "`",
			 fault, program, shipped);
}

int doctor_check_apparmor(struct error *note)
{
	auto_free char *restricted = read_setting(RESTRICTION);
	auto_free char *label = read_setting("/proc/self/attr/apparmor/current");

	if (strcmp(label, "outgate (unconfined)") == 0) {
		advise_profile("the loaded profile is that of outgate 1.0, which passes to every "
			       "program that outgate starts",
			       note);
		return DOCTOR_ONLY_WARN;
	}
	if (label[0] && strcmp(label, "unconfined") != 0)
		error_format(note, "outgate runs under the profile %s", label);
	else if (strcmp(restricted, "1") != 0)
		error_format(note, "it does not restrict user namespaces");
	else if (geteuid() == 0)
		error_format(note, "it restricts user namespaces, but root needs no profile");
	else
		return advise_profile("it restricts user namespaces, and outgate has no profile",
				      note);
	return 0;
}

static bool is_free_domain(const char *label)
{
	for (size_t i = 0; i < ARRAY_SIZE(free_domains); i++)
		if (strstr(label, free_domains[i]))
			return true;
	return false;
}

int doctor_check_selinux(struct error *note)
{
	auto_free char *label = read_setting("/proc/self/attr/current"), *cure = NULL;
	struct error ignored;

	if (!selinux_is_enforcing()) {
		error_format(note, "it is off or permissive");
		return 0;
	}
	if (!is_free_domain(label))
		return error_set(
			note,
			"it confines outgate as %s; if a check fails, see what `ausearch -m "
			"avc -ts recent` names, or log in as unconfined_u",
			label);
	if (file_write(SELINUX_FOLDER "/context", CONTAINER_LABEL, &ignored) < 0 &&
	    errno == EINVAL) {
		cure = distribution_install("container-selinux");
		return error_set(note, "its policy has no label for a container's files; %s", cure);
	}
	error_format(note, "it is enforcing, and a container's files will get its label");
	return 0;
}

/* The checks `fence` and `run` then try the filters, and name a call that one refuses. */
int doctor_check_seccomp(struct error *note)
{
	const struct scmp_version *library = seccomp_version();
	auto_free char *actions = read_setting("/proc/sys/kernel/seccomp/actions_avail");

	if (!strstr(actions, "user_notif"))
		return error_set(note, "the kernel has no seccomp filters that can notify");
	if (library->major == 2 && library->minor < 5)
		return error_set(note, "libseccomp 2.%u is too old; upgrade it to 2.5 or later",
				 library->minor);
	error_format(note, "filters can be loaded, with libseccomp %u.%u.%u", library->major,
		     library->minor, library->micro);
	return 0;
}
