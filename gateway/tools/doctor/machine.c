/* Programs, files and folders. Nothing here opens a socket, or leaves anything behind. */
#include <libgen.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>

#include "base/file.h"
#include "dns/resolver/resolver.h"
#include "dns/wire/lines.h"
#include "gateway/options/policy_options.h"
#include "gateway/runtime/bwrap/launch.h"
#include "gateway/shared/dirs.h"
#include "gateway/tools/doctor/checks.h"
#include "gateway/tools/doctor/distribution.h"

#define RESOLV_CONF "/etc/resolv.conf"
#define OLDEST_BUBBLEWRAP "0.4.0" /* for --userns */
#define FILE_MAX (64 << 20)
#define TRIAL_MEMORY (64 << 20)

/* "bubblewrap 0.6.1", or nothing if the program does not say. */
static void ask_version(int program, struct buffer *version)
{
	char name[] = "bwrap", option[] = "--version", *words[] = { name, option, NULL };
	auto_close int output = memfd_create("version", MFD_CLOEXEC);
	pid_t child = output < 0 ? -1 : fork();
	struct error ignored;

	if (child == 0) {
		if (dup2(output, STDOUT_FILENO) >= 0 && dup2(output, STDERR_FILENO) >= 0)
			fexecve(dup(program), words, (char *[]){ NULL });
		_exit(EXIT_FAILURE);
	}
	if (child < 0 || waitpid(child, NULL, 0) < 0 || lseek(output, 0, SEEK_SET) < 0 ||
	    file_read_fd(output, "the version", 256, version, &ignored) < 0)
		buffer_free(version);
}

int doctor_check_bubblewrap(struct error *note)
{
	auto_close int program = launch_find_bubblewrap(&(struct view){ 0 }, note);
	auto_free char *cure = distribution_install("bubblewrap"), *version = NULL;
	auto_buffer struct buffer answer = { 0 };
	struct cursor lines, line;

	if (program < 0)
		return error_set(note, "bubblewrap (bwrap) is not on PATH; %s", cure);
	ask_version(program, &answer);
	lines = buffer_view(&answer);
	if (!cursor_split(&lines, '\n', &line) || !cursor_accept(&line, "bubblewrap ")) {
		error_format(note, "bwrap is on PATH");
		return 0;
	}
	version = mem_strndup((const char *)line.data, line.size);
	if (strverscmp(version, OLDEST_BUBBLEWRAP) < 0)
		return error_set(note, "bubblewrap %s is older than " OLDEST_BUBBLEWRAP "; %s",
				 version, cure);
	error_format(note, "bubblewrap %s is on PATH", version);
	return 0;
}

int doctor_check_cgroups(struct error *note)
{
	struct cgroup *cgroup = cgroup_create(TRIAL_MEMORY, note);

	if (!cgroup)
		return -1;
	cgroup_free(cgroup);
	error_format(note, "--memory can be enforced");
	return 0;
}

/* As for a task, a missing file is an empty one. */
static int read_if_there(const char *path, struct buffer *text, struct error *err)
{
	return access(path, F_OK) == 0 ? file_read(path, FILE_MAX, text, err) : 0;
}

static bool names_a_server(struct cursor conf)
{
	struct cursor line;

	while (dns_next_line(&conf, &line))
		if (cursor_is(dns_next_word(&line), "nameserver"))
			return true;
	return false;
}

int doctor_check_resolver(struct error *note)
{
	auto_buffer struct buffer conf = { 0 }, hosts = { 0 }, list = { 0 };
	union ip_socket servers[RESOLVER_SERVERS_MAX];
	size_t count;

	if (read_if_there(RESOLV_CONF, &conf, note) < 0 ||
	    read_if_there("/etc/hosts", &hosts, note) < 0)
		return -1;
	if (!names_a_server(buffer_view(&conf))) {
		error_format(note,
			     RESOLV_CONF " names no server, so look-ups will go to 127.0.0.1; "
					 "add a `nameserver` line, or use --resolver");
		return DOCTOR_ONLY_WARN;
	}
	count = resolver_parse_conf(buffer_view(&conf), -1, servers);
	for (size_t i = 0; i < count; i++) {
		struct ip address = ip_from_socket(&servers[i], NULL);

		buffer_printf(&list, "%s%s", i ? ", " : "", ip_format(&address).text);
	}
	error_format(note, "look-ups will go to %s", buffer_text(&list));
	return 0;
}

int doctor_check_ceiling(struct error *note)
{
	auto_with(judge_free) struct judge judge = { 0 };

	if (options_load_ceilings(&(struct strings){ 0 }, &judge, note) < 0)
		return -1;
	error_format(note, OPTIONS_MACHINE_CEILING " %s",
		     judge.ceiling_count ? "loads, and applies to every task" : "is not there");
	return 0;
}

/* The folder, or else the nearest above it, in which a task would make it. */
static int check_folder(const char *path, struct error *note)
{
	auto_free char *copy = mem_strdup(path), *inside = NULL;
	char *nearest = copy;
	struct statvfs space;
	struct stat status;

	while (lstat(nearest, &status) < 0 && errno == ENOENT)
		nearest = dirname(nearest);
	inside = mem_printf("%s/.", nearest);
	if (access(inside, W_OK | X_OK) < 0 || statvfs(inside, &space) < 0)
		return error_errno(note, "cannot write in %s", nearest);
	if (space.f_blocks && !(dirs_is_root() ? space.f_bfree : space.f_bavail))
		return error_set(note, "the file system of %s is full; make room there", nearest);
	error_format(note, "%s", path);
	return 0;
}

int doctor_check_log_folder(struct error *note)
{
	auto_free char *folder = dirs_log_folder(note);

	return folder ? check_folder(folder, note) : -1;
}

int doctor_check_task_folder(struct error *note)
{
	auto_free char *folder = dirs_task_folder(note);

	/* `run` does without. */
	return folder ? check_folder(folder, note) : DOCTOR_ONLY_WARN;
}
