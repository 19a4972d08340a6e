#include "gateway/runtime/bwrap/git/plumbing.h"

#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/host_path.h"
#include "gateway/runtime/bwrap/git/config/files.h"
#include "gateway/runtime/bwrap/git/index.h"

/* Git may take these, and for each MiB of a pack that it checks a second and 16 MiB more. */
#define SECONDS_MAX 30
#define MEMORY_MIB_MAX 4096
#define MEMORY_MIB_PER_MIB 16
#define OUTPUT_MAX (1 << 30)
#define LOCK_TRIES 20
#define LOCK_PAUSE_US 50000
/* Stands for the checkout. No workload can put a file there, so none reaches a filter. */
#define NO_CHECKOUT "/proc/self/fdinfo"

static const char *const command[] = {
	"git",
	"--no-replace-objects",
	"--literal-pathspecs",
	"--work-tree=.",
	"-c",
	"core.hooksPath=/dev/null",
	"-c",
	"core.fsmonitor=false",
	"-c",
	"core.untrackedCache=keep",
};

static int become_owner(const char *folder)
{
	struct stat owner;

	if (stat(folder, &owner) < 0)
		return -1;
	if (geteuid() != 0 || owner.st_uid == 0)
		return 0;
	return setgroups(0, NULL) < 0 || setgid(owner.st_gid) < 0 ? -1 : setuid(owner.st_uid);
}

static int limit_memory(rlim_t most)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_DATA, &limit) < 0)
		return -1;
	limit.rlim_cur = MIN(limit.rlim_cur, most);
	return setrlimit(RLIMIT_DATA, &limit);
}

/* In the child. The caller's PATH may lead into a share. */
static void execute(const char *folder, int index, const char *const *arguments,
		    unsigned int pack_mib)
{
	auto_with(strings_free) struct strings words = { 0 };
	auto_free char *other = mem_printf("/proc/self/fd/%d", index);

	for (size_t i = 0; i < ARRAY_SIZE(command); i++)
		strings_add(&words, command[i]);
	while (*arguments)
		strings_add(&words, *arguments++);
	if (clearenv() != 0 || setenv("PATH", "/usr/local/bin:/usr/bin:/bin", 1) < 0 ||
	    setenv("GIT_DIR", folder, 1) < 0 || setenv("GIT_ALLOW_PROTOCOL", "", 1) < 0 ||
	    (index >= 0 &&
	     (fcntl(index, F_SETFD, 0) < 0 || setenv("GIT_INDEX_FILE", other, 1) < 0)) ||
	    chdir(NO_CHECKOUT) < 0 || become_owner(folder) < 0)
		return;
	signal(SIGALRM, SIG_DFL);
	sigprocmask(SIG_SETMASK, &(sigset_t){ 0 }, NULL);
	alarm(SECONDS_MAX + pack_mib);
	if (limit_memory((MEMORY_MIB_MAX + (rlim_t)MEMORY_MIB_PER_MIB * pack_mib) << 20) == 0)
		execvp(words.items[0], words.items);
}

static bool run(const char *folder, int index, const char *const *arguments, struct cursor input,
		struct buffer *output, unsigned int pack_mib)
{
	auto_close int given = memfd_create("input", MFD_CLOEXEC);
	auto_close int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
	int ends[2], status = -1;
	struct error ignored;
	pid_t child;

	if (file_write_all(given, input) < 0 || lseek(given, 0, SEEK_SET) < 0 ||
	    pipe2(ends, O_CLOEXEC) < 0)
		return false;
	child = fork();
	if (child == 0) {
		if (dup2(given, STDIN_FILENO) >= 0 && dup2(ends[1], STDOUT_FILENO) >= 0 &&
		    dup2(null, STDERR_FILENO) >= 0)
			execute(folder, index, arguments, pack_mib);
		_exit(EXIT_FAILURE);
	}
	close(ends[1]);
	if (child > 0 && file_read_fd(ends[0], "git", OUTPUT_MAX, output, &ignored) < 0)
		kill(child, SIGKILL);
	close(ends[0]);
	return child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0;
}

bool git_plumb(const char *folder, int index, const char *const *arguments, struct cursor input,
	       struct buffer *output)
{
	return run(folder, index, arguments, input, output, 0);
}

/* In no repository, whose other objects git would compare with these. */
bool git_index_fits_pack(const char *index, size_t hash_size)
{
	auto_free char *pack = mem_printf("%.*spack", (int)(strlen(index) - strlen("idx")), index);
	auto_free char *folder = path_parent(index);
	const char *arguments[] = { "index-pack", "--verify", pack,
				    hash_size == GIT_SHA256_SIZE ? "--object-format=sha256" : NULL,
				    NULL };
	auto_buffer struct buffer output = { 0 };
	struct stat file;

	return lstat(pack, &file) == 0 && S_ISREG(file.st_mode) &&
	       run(folder, -1, arguments, cursor_of_text(""), &output,
		   (unsigned int)(file.st_size >> 20));
}

static int compare_entries(const void *first, const void *second)
{
	const struct git_entry *a = first, *b = second;

	return strcmp(a->path, b->path)
		       ?: strcmp(strrchr(a->version, ' '), strrchr(b->version, ' '));
}

bool git_is_unmerged(const struct git_entry *entry)
{
	return entry->version[0] && strcmp(strrchr(entry->version, ' '), " 0") != 0;
}

/* An entry that is out of order could be neither found nor replaced. */
static bool may_follow(const struct git_entry *last, const struct git_entry *entry)
{
	return compare_entries(last, entry) < 0 &&
	       (git_is_unmerged(last) || strcmp(last->path, entry->path) != 0);
}

/* A line is "TAG MODE OBJECT STAGE" from an index, or "MODE TYPE OBJECT", then a tab and a path. */
static bool parse_entries(struct git_entries *entries, bool of_index)
{
	struct cursor rest = buffer_view(&entries->text), line, words, first, type;

	while (cursor_until(&rest, '\0', &line)) {
		struct git_entry entry = { 0 };

		if (!cursor_until(&line, '\t', &words) || !cursor_until(&words, ' ', &first) ||
		    (!of_index && !cursor_until(&words, ' ', &type)))
			return false;
		entry.path = (const char *)line.data;
		entry.skipped = cursor_is(first, "S");
		if (of_index)
			snprintf(entry.version, sizeof(entry.version), "%.*s", (int)words.size,
				 words.data);
		else
			snprintf(entry.version, sizeof(entry.version), "%.*s %.*s 0",
				 (int)first.size, first.data, (int)words.size, words.data);
		if (of_index && entries->count &&
		    !may_follow(&entries->items[entries->count - 1], &entry))
			return false;
		entries->items = mem_grow(entries->items, entries->count, sizeof(entry));
		entries->items[entries->count++] = entry;
	}
	if (!of_index && entries->count)
		qsort(entries->items, entries->count, sizeof(*entries->items), compare_entries);
	return true;
}

bool git_read_index(const char *folder, int index, const char *below, struct git_entries *entries)
{
	const char *arguments[] = { "ls-files", "-z", "-t", "--stage", "--", below, NULL };

	return git_plumb(folder, index, arguments, cursor_of_text(""), &entries->text) &&
	       parse_entries(entries, true);
}

bool git_read_tree(const char *folder, const char *commit, struct git_entries *entries)
{
	const char *arguments[] = { "ls-tree", "-z", "-r", "--full-tree", commit, NULL };

	return git_plumb(folder, -1, arguments, cursor_of_text(""), &entries->text) &&
	       parse_entries(entries, false);
}

struct git_entry git_entries_find(const struct git_entries *entries, const char *path)
{
	size_t low = 0, high = entries->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (strcmp(entries->items[middle].path, path) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low && strcmp(entries->items[low - 1].path, path) == 0 ? entries->items[low - 1]
								      : (struct git_entry){ path };
}

void git_entries_free(struct git_entries *entries)
{
	buffer_free(&entries->text);
	free(entries->items);
	*entries = (struct git_entries){ 0 };
}

void git_add_path(struct buffer *list, const char *path)
{
	buffer_add(list, path, strlen(path) + 1);
}

void git_edits_set(struct git_edits *edits, const char *folder, const struct git_entry *entry)
{
	buffer_printf(&edits->versions, "0 %0*d\t", 2 * (int)git_hash_size(folder), 0);
	git_add_path(&edits->versions, entry->path);
	if (entry->version[0]) {
		buffer_printf(&edits->versions, "%s\t", entry->version);
		git_add_path(&edits->versions, entry->path);
	}
	if (entry->version[0] && entry->skipped)
		git_add_path(&edits->skipped, entry->path);
}

/* An editor's git may have the lock for a moment. */
static bool update(const char *folder, const char *option, const char *source,
		   const struct buffer *input)
{
	const char *arguments[] = { "update-index", "-z", option, source, NULL };
	auto_buffer struct buffer output = { 0 };

	for (int left = LOCK_TRIES; input->size; usleep(LOCK_PAUSE_US)) {
		if (git_plumb(folder, -1, arguments, buffer_view(input), &output))
			break;
		if (!--left)
			return false;
	}
	return true;
}

/* The index keeps its time, by which git knows the entries whose files it must read again. */
bool git_edits_commit(const struct git_edits *edits, const char *folder)
{
	auto_free char *index = path_join(folder, "index");
	struct stat before;
	bool existed = lstat(index, &before) == 0, done;

	done = update(folder, "--index-info", NULL, &edits->versions) &&
	       update(folder, "--skip-worktree", "--stdin", &edits->skipped) &&
	       update(folder, "--no-skip-worktree", "--stdin", &edits->unskipped);
	if (existed && (edits->versions.size || edits->skipped.size || edits->unskipped.size))
		utimensat(AT_FDCWD, index, (struct timespec[]){ before.st_atim, before.st_mtim },
			  AT_SYMLINK_NOFOLLOW);
	return done;
}

void git_edits_free(struct git_edits *edits)
{
	buffer_free(&edits->versions);
	buffer_free(&edits->skipped);
	buffer_free(&edits->unskipped);
}
