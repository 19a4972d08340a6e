#include "gateway/tools/doctor/doctor.h"

#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "gateway/tools/doctor/checks.h"
#include "gateway/tools/doctor/distribution.h"

#define PATIENCE_SECONDS 120

enum check_id {
	KERNEL,
	APPARMOR,
	SELINUX,
	SECCOMP,
	NAMESPACES,
	VETH,
	NFTABLES,
	NFLOG,
	BUBBLEWRAP,
	CGROUPS,
	RESOLVER,
	CEILING,
	LOG_FOLDER,
	TASK_FOLDER,
	FENCE,
	RUN,
	CHECK_COUNT,
};

#define AFTER(id) (1U << (id))

static const struct check {
	const char *name;
	int (*run)(struct error *note);
	const char *cure; /* for an error that brings none */
	unsigned int needs; /* earlier checks */
	bool optional;
	bool in_place; /* a child would share the cgroup that the check must have to itself */
} checks[CHECK_COUNT] = {
	[KERNEL] = { "kernel", doctor_check_kernel, "upgrade it to 5.14 or later" },
	[APPARMOR] = { "apparmor", doctor_check_apparmor, "run outgate as root" },
	[SELINUX] = { "selinux", doctor_check_selinux, "see `ausearch -m avc -ts recent`",
		      .optional = true },
	[SECCOMP] = { "seccomp", doctor_check_seccomp, "use a kernel with CONFIG_SECCOMP_FILTER" },
	[NAMESPACES] = { "namespaces", doctor_check_namespaces,
			 "use a kernel with CONFIG_USER_NS and CONFIG_NET_NS, and mount /proc",
			 AFTER(APPARMOR) },
	[VETH] = { "veth", doctor_check_veth, "run `modprobe veth` as root", AFTER(NAMESPACES) },
	[NFTABLES] = { "nftables", doctor_check_nftables,
		       "run `modprobe -a nf_tables nft_tproxy` as root", AFTER(VETH) },
	[NFLOG] = { "nflog", doctor_check_nflog, "run `modprobe nfnetlink_log` as root",
		    AFTER(NAMESPACES) },
	[BUBBLEWRAP] = { "bubblewrap", doctor_check_bubblewrap, "install the package bubblewrap" },
	[CGROUPS] = { "cgroups", doctor_check_cgroups, "do without --memory", .optional = true,
		      .in_place = true },
	[RESOLVER] = { "resolver", doctor_check_resolver, "make it a file that you can read" },
	[CEILING] = { "ceiling", doctor_check_ceiling,
		      "mend or remove the file: until then no task starts" },
	[LOG_FOLDER] = { "log_folder", doctor_check_log_folder,
			 "mend the folder, or name another with --log" },
	[TASK_FOLDER] = { "task_folder", doctor_check_task_folder,
			  "mend the folder; if you are not root, set XDG_RUNTIME_DIR to your own" },
	[FENCE] = { "fence", doctor_check_fence,
		    "start no task here, and report this with the output of `uname -a`",
		    AFTER(KERNEL) | AFTER(SECCOMP) | AFTER(NFTABLES) | AFTER(NFLOG) |
			    AFTER(TASK_FOLDER) },
	[RUN] = { "run", doctor_check_run,
		  "in a container, leave /proc unmasked and allow mounts, or use the host",
		  AFTER(FENCE) | AFTER(BUBBLEWRAP) | AFTER(CEILING) },
};

static int await(pid_t child, struct error *note)
{
	int status;

	if (child < 0 || waitpid(child, &status, 0) < 0)
		return error_set(note, "cannot start the check: %s; raise the limit on processes",
				 strerror(errno));
	if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
		return error_set(note, "the check took over %d s", PATIENCE_SECONDS);
	if (WIFSIGNALED(status))
		return error_set(note, "the check was ended: %s", strsignal(WTERMSIG(status)));
	return (signed char)WEXITSTATUS(status);
}

static int run_apart(const struct check *check, struct error *note)
{
	struct error *shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
				    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t child;
	int result;

	if (shared == MAP_FAILED)
		return error_errno(note, "cannot start the check");
	fflush(NULL);
	child = fork();
	if (child == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		alarm(PATIENCE_SECONDS);
		/* The check's own children, a worker among them, get no way to forge its note. */
		madvise(shared, sizeof(*shared), MADV_DONTFORK);
		result = check->run(note);
		*shared = *note;
		_exit(result);
	}
	result = await(child, shared);
	*note = *shared;
	munmap(shared, sizeof(*shared));
	return result;
}

/* Some systems install only a part of their kernel's modules at first. */
static void name_modules_package(struct error *note)
{
	const char *package = strstr(note->text, "`modprobe ") ? distribution_modules() : NULL;
	auto_free char *cure = package ? distribution_install(package) : NULL;
	struct error before = *note;

	if (cure)
		error_format(note, "%s; if a module is not found, first %s", before.text, cure);
}

static enum doctor_status examine(const struct check *check, struct error *note, const char **cure)
{
	int result = check->in_place ? check->run(note) : run_apart(check, note);
	char *semicolon;

	if (result == 0)
		return DOCTOR_OK;
	name_modules_package(note);
	semicolon = strstr(note->text, "; ");
	*cure = semicolon ? semicolon + strlen("; ") : check->cure;
	if (semicolon)
		*semicolon = '\0';
	return check->optional || result == DOCTOR_ONLY_WARN ? DOCTOR_WARNING : DOCTOR_FAILED;
}

size_t doctor_examine(doctor_report_fn *report, void *context)
{
	unsigned int passed = 0;
	size_t failures = 0;

	/* An ignored SIGCHLD is inherited, and would leave nothing to wait for. */
	signal(SIGCHLD, SIG_DFL);
	for (size_t id = 0; id < CHECK_COUNT; id++) {
		struct error note = { "" };
		struct doctor_finding finding = { checks[id].name, DOCTOR_SKIPPED, note.text };
		unsigned int unmet = checks[id].needs & ~passed;

		if (unmet)
			error_format(&note, "it needs %s", checks[__builtin_ctz(unmet)].name);
		else
			finding.status = examine(&checks[id], &note, &finding.cure);
		if (finding.status == DOCTOR_OK || finding.status == DOCTOR_WARNING)
			passed |= AFTER(id);
		failures += finding.status == DOCTOR_FAILED;
		report(context, &finding);
	}
	return failures;
}
