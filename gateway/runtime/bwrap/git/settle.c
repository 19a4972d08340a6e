#include "gateway/runtime/bwrap/git/settle.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/host_path.h"
#include "gateway/runtime/bwrap/git/config/credentials.h"
#include "gateway/runtime/bwrap/git/config/lockfile.h"
#include "gateway/runtime/bwrap/git/config/merge.h"
#include "gateway/runtime/bwrap/git/index.h"
#include "gateway/runtime/bwrap/git/role.h"
#include "gateway/runtime/bwrap/git/steps.h"

/* The git folder whose settings are being judged. */
struct repository {
	const struct git *git;
	const char *folder;
};

static void note(struct git *git, const char *text, const char *detail)
{
	strings_take(&git->notes, mem_printf("%s%s", text, detail));
}

/* Sets `before` or `after`, with the mode of the host's file. */
static void store(struct git *git, const struct held_change *change, const char *side,
		  const struct buffer *content)
{
	auto_close int fd = -1;
	struct stat host;

	unlink(side);
	fd = open(side, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
	if (fd < 0 || file_write_all(fd, buffer_view(content)) < 0 ||
	    (lstat(change->path, &host) == 0 && fchmod(fd, host.st_mode & 0777) < 0))
		note(git, "cannot bring a held file up to date: ", strerror(errno));
}

static bool drop(const struct held_change *change)
{
	unlink(change->after);
	unlink(change->before);
	return false;
}

/* The real path, unless it is missing, or the way has a link that a workload could aim anew. */
static char *resolve(const struct git *git, const char *path)
{
	auto_with(path_trail_free) struct path_trail trail;

	path_trace(path, &trail);
	for (size_t i = 0; i < trail.steps.count; i++) {
		const char *step = trail.steps.items[i];

		if (path_within(step, "/proc") ||
		    (view_can_change(&git->reach, step) && S_ISLNK(git_type_of(step))))
			return NULL;
	}
	return trail.error ? NULL : take_pointer(&trail.end);
}

static bool config_is_inert(const char *path, const struct git_surroundings *around)
{
	auto_git_config struct git_config config = { 0 };

	if (!S_ISREG(git_type_of(path)) || !git_read_config(path, &config))
		return false;
	git_config_each(setting, &config)
		if (!git_is_inert(setting, around))
			return false;
	return true;
}

static bool always(const void *context, const char *path)
{
	return true;
}

static bool never(const void *context, const char *path)
{
	return false;
}

static bool folder_is_harmless(const struct git *git, const char *real);

/* Of a file that steers git. */
static bool file_is_inert(const struct git *git, const char *folder, const char *path)
{
	static const struct git_surroundings around = { true, always, never, NULL };
	const char *name = path + strlen(folder) + 1;
	auto_free char *common = NULL;

	if (strcmp(name, "config") == 0)
		return config_is_inert(path, &around);
	if (name == basename(path) && git_is_index(name))
		return !git_index_file_is_forged(folder, path);
	if (strcmp(name, "commondir") != 0)
		return false;
	common = git_common_folder(folder);
	return !git_has(common, "commondir") && folder_is_harmless(git, common);
}

/* By its content: a repository may have come with the checkout, hooks and all. */
static bool folder_is_inert(const struct git *git, const char *folder)
{
	auto_with(strings_free) struct strings paths = { 0 };

	git_list_steering(folder, &paths);
	for (size_t i = 0; i < paths.count; i++)
		if (!file_is_inert(git, folder, paths.items[i]))
			return false;
	return true;
}

static bool folder_is_harmless(const struct git *git, const char *real)
{
	return git_is_reserved(git, real) || folder_is_inert(git, real);
}

/* Git tries PATH/.git and PATH, and only then other names (enter_repo() in its path.c). */
static bool is_harmless_remote(const void *context, const char *path)
{
	const struct repository *repository = context;
	const struct git *git = repository->git;
	auto_free char *above = path_parent(repository->folder);
	bool has_checkout = strcmp(basename(repository->folder), ".git") == 0;
	auto_free char *whole = path_join(has_checkout ? above : repository->folder, path);
	auto_free char *real = resolve(git, whole), *folder = real ? git_folder_of(real) : NULL;

	if (!real || (!folder && !git_has(real, "objects")))
		return false;
	return !view_can_change(&git->reach, real) ||
	       folder_is_harmless(git, folder ? folder : real);
}

/* Any other would let `git checkout` write files anywhere. */
static bool is_own_worktree(const void *context, const char *path)
{
	const struct repository *repository = context;
	const struct git *git = repository->git;
	auto_free char *whole = path_join(repository->folder, path), *real = resolve(git, whole);
	auto_free char *dot_git = path_join(whole, ".git");

	return real && git_is_guarded(git, repository->folder) &&
	       strstr(repository->folder, "/modules/") && git_in_reach(git, real) &&
	       !git_is_guarded(git, real) && !S_ISDIR(git_type_of(dot_git)) &&
	       !git_has_program(git, real, git->relative_programs.count);
}

/* A missing file is an empty one. */
static bool read_version(const char *path, struct git_config *config)
{
	mode_t type = git_type_of(path);

	return !type || (S_ISREG(type) && git_read_config(path, config));
}

static bool differs(const struct buffer *a, const struct buffer *b)
{
	return !cursor_equal(buffer_view(a), buffer_view(b));
}

/* What stays held is the step from the host's new file to one with every change. */
static void settle_config(struct git *git, const struct held_change *change)
{
	auto_git_config struct git_config base = { 0 }, copy = { 0 }, host = { 0 };
	auto_free char *folder = path_parent(change->path);
	struct repository repository = { git, folder };
	struct git_surroundings around = { !git_type_of(change->before), is_harmless_remote,
					   is_own_worktree, &repository };
	struct git_merge merge = { &base, &copy, &host, &around };
	auto_buffer struct buffer inert = { 0 }, all = { 0 };
	auto_with(git_lock_release) struct git_lock lock;
	struct error err;
	int result = git_lock_take(&lock, change->path, &err);

	if (!read_version(change->before, &base) || !read_version(change->after, &copy) ||
	    !read_version(change->path, &host))
		return;
	git_merge_inert(&merge, &inert);
	git_merge_all(&merge, &all);
	if (result == 0 && (differs(&inert, &host.text) || !git_type_of(change->path)))
		result = git_lock_commit(&lock, buffer_view(&inert), &err);
	if (result < 0)
		note(git, "git's new settings stay held: ", err.text);
	if (git_type_of(change->path))
		store(git, change, change->before, result < 0 ? &host.text : &inert);
	store(git, change, change->after, &all);
}

static bool replace(struct git *git, const char *path, const struct buffer *content)
{
	auto_with(git_lock_release) struct git_lock lock;
	struct error err;

	if (git_lock_take(&lock, path, &err) == 0 &&
	    git_lock_commit(&lock, buffer_view(content), &err) == 0)
		return true;
	note(git, "", err.text);
	return false;
}

static bool settle_steps(struct git *git, const struct held_change *change)
{
	auto_buffer struct buffer before = { 0 }, after = { 0 }, host = { 0 }, inert = { 0 };

	git_read(change->before, &before);
	git_read(change->path, &host);
	if (!git_read(change->after, &after))
		return false;
	if (git_add_inert_steps(&inert, basename(change->path), buffer_view(&after),
				buffer_view(&before)))
		return true;
	if (inert.size && !differs(&host, &before) && replace(git, change->path, &inert))
		store(git, change, change->before, &inert);
	return false;
}

/* The host's lines keep their credentials, and its new ones stay. */
static bool settle_log(struct git *git, const struct held_change *change)
{
	auto_buffer struct buffer before = { 0 }, after = { 0 }, host = { 0 }, shown = { 0 };
	struct cursor added;

	git_read(change->before, &before);
	git_read(change->path, &host);
	if (!git_read(change->after, &after))
		return false;
	added = buffer_view(&after);
	if (cursor_accept(&added, buffer_text(&before))) {
		buffer_add_cursor(&host, added);
		if (replace(git, change->path, &host))
			store(git, change, change->before, &after);
		return false;
	}
	git_add_without_credentials(&shown, buffer_view(&host));
	if (differs(&shown, &before))
		return false;
	store(git, change, change->before, &host);
	return true;
}

/* Through a pointer, the settings of one repository come to hold in another folder. */
static bool pointer_is_harmless(struct git *git, const struct held_change *change)
{
	auto_free char *top = path_parent(change->path), *old = git_folder_of(top);
	auto_free char *target = git_read_pointer(change->after, "gitdir: ", top);
	auto_free char *real = target ? resolve(git, target) : NULL;

	if (!real || !git_in_reach(git, real) || !folder_is_harmless(git, real))
		return false;
	if (old)
		return strcmp(old, real) == 0;
	git_touched_add_checkout(&git->touched, real, top);
	if (!git_is_reserved(git, real))
		git_touched_add_whole(&git->touched, real);
	git_find_repositories(git, real);
	return !git_has_program(git, top, git->relative_programs.count);
}

static bool commondir_is_harmless(const struct git *git, const struct held_change *change)
{
	auto_free char *folder = path_parent(change->path), *worktrees = path_parent(folder);
	auto_free char *common = path_parent(worktrees);
	auto_free char *target = git_read_pointer(change->after, "", folder);
	auto_free char *real = target ? resolve(git, target) : NULL;

	return git_same_value(real, common) && strcmp(basename(worktrees), "worktrees") == 0 &&
	       folder_is_harmless(git, common) && git_has(common, "objects");
}

/* Objects that the workload could read anyway, so that no push reveals others, and not forge. */
static bool alternates_are_harmless(const struct git *git, const struct held_change *change)
{
	auto_free char *info = path_parent(change->path), *objects = path_parent(info);
	auto_buffer struct buffer text = { 0 };
	struct cursor rest, line;

	if (!git_read(change->after, &text))
		return false;
	for (rest = buffer_view(&text); cursor_split(&rest, '\n', &line);) {
		auto_free char *given = mem_strndup(line.data, line.size);
		auto_free char *path = path_join(objects, given), *real = resolve(git, path);
		auto_free char *folder = real ? path_parent(real) : NULL;

		if (!real || given[0] == '"' || strstr(given, "..") ||
		    !view_shows(&git->reach, real) || strcmp(basename(real), "objects") != 0 ||
		    (view_can_change(&git->reach, real) && !git_is_reserved(git, folder)))
			return false;
	}
	return true;
}

static bool head_is_harmless(struct git *git, const struct held_change *change)
{
	auto_free char *folder = path_parent(change->path);

	if (git_type_of(change->before) || folder_is_inert(git, folder))
		return true;
	note(git, "applying HEAD makes git obey the hooks and settings that are in ", folder);
	return false;
}

static bool index_is_harmless(struct git *git, const struct held_change *change)
{
	if (git_passes(git, change->path, change->after))
		return true;
	strings_take(&git->notes,
		     mem_printf(HELD_WARNING "%s " GIT_FORGED "; drop it", change->path));
	return false;
}

/* A setting may be what protects the user, so it goes only with its repository. */
static bool removal_is_harmless(enum git_role role, const char *path)
{
	auto_git_config struct git_config config = { 0 };
	auto_free char *parent = path_parent(path);

	if (role == GIT_CONFIG && git_read_config(path, &config) && git_has_credentials(&config))
		return false;
	if (role == GIT_CONFIG || role == GIT_COMMONDIR)
		return !git_has(parent, "HEAD");
	return role != GIT_PROGRAM && role != GIT_NOTHING;
}

/* The host's, or one that was left by a git that the end of the task cut short. */
static bool is_lock(const struct git *git, const char *path)
{
	const char *ending = strrchr(basename(path), '.');
	auto_free char *locked = ending ? mem_strndup(path, (size_t)(ending - path)) : NULL;
	enum git_role role = locked ? git_role_of(git, locked, S_IFREG) : GIT_NOTHING;

	return role != GIT_NOTHING && role != GIT_PROGRAM && strcmp(ending, ".lock") == 0;
}

bool git_settle(void *context, const struct held_change *change)
{
	struct git *git = context;
	mode_t type = git_type_of(change->after);
	enum git_role role = strings_have(&git->configs, change->path)
				     ? GIT_CONFIG
				     : git_role_of(git, change->path, type ? type : S_IFREG);

	if ((role == GIT_KEPT && !type) || is_lock(git, change->path))
		return drop(change);
	if (!type)
		return removal_is_harmless(role, change->path);
	if (!S_ISREG(type))
		return false;
	if (strings_have(&git->logs, change->path) && role != GIT_PROGRAM)
		return settle_log(git, change);
	switch (role) {
	case GIT_CONFIG:
		settle_config(git, change);
		return false;
	case GIT_STEPS:
		return settle_steps(git, change);
	case GIT_POINTER:
		return pointer_is_harmless(git, change);
	case GIT_COMMONDIR:
		return commondir_is_harmless(git, change);
	case GIT_ALTERNATES:
		return alternates_are_harmless(git, change);
	case GIT_INDEX:
		return index_is_harmless(git, change);
	case GIT_HEAD:
		return head_is_harmless(git, change);
	default:
		return role == GIT_KEPT;
	}
}

void git_finish(void *context, const struct held_outcome *outcome, struct strings *notes)
{
	struct git *git = context;

	strings_add_all(notes, &git->notes);
	git_touched_check(&git->touched, outcome, notes);
	git_hidden_unmark(&git->hidden);
}
