#include "gateway/runtime/bwrap/view/protected_paths.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/host_path.h"

/* Another sandbox may be at work in the same folder, so no symbolic link is followed. */
static int make_empty(const char *path, mode_t mode)
{
	auto_free char *parent = path_parent(path);
	auto_close int folder = path_open(AT_FDCWD, parent);
	const char *name = basename(path);
	struct stat above;

	if (folder < 0 || fstat(folder, &above) < 0)
		return -1;
	if (S_ISDIR(mode) ? mkdirat(folder, name, mode & 0777) : mknodat(folder, name, mode, 0))
		return errno == EEXIST ? 0 : -1;
	if (geteuid() != 0 || above.st_uid == 0)
		return 0;
	return fchownat(folder, name, above.st_uid, above.st_gid, AT_SYMLINK_NOFOLLOW);
}

/* Whether what stopped us from making or reaching a path stops the workload for good. */
static bool is_barred(const struct view *view, const char *path, int error)
{
	auto_free char *parent = path_parent(path);
	struct stat above;

	if (error == EROFS || !view_can_change(view, path))
		return true;
	return error == EACCES && stat(parent, &above) == 0 && above.st_uid != geteuid();
}

static int trace_and_make(const struct view *view, const char *path, mode_t mode,
			  struct path_trail *trail, struct error *err)
{
	for (;; path_trail_free(trail)) {
		path_trace(path, trail);
		if (!trail->error || trail->error == ENOTDIR || trail->error == ELOOP)
			return 0;
		if (trail->error == ENOENT) {
			if (!mode || !view_can_change(view, trail->end))
				return 0;
			if (make_empty(trail->end, trail->cut_short ? S_IFDIR | 0755 : mode) == 0)
				continue;
			trail->error = errno;
		}
		if (is_barred(view, trail->end, trail->error))
			return 0;
		return error_set(err, "cannot protect %s: %s: %s; mend that, or share it with --ro",
				 path, trail->end, strerror(trail->error));
	}
}

static void pin_steps(struct view *view, const struct path_trail *trail)
{
	for (size_t i = 0; i < trail->steps.count; i++) {
		const char *step = trail->steps.items[i];
		auto_free char *parent = path_parent(step);

		if (view_can_change(view, parent) && strcmp(step, trail->end) != 0)
			view_add(view, VIEW_PIN, step);
	}
}

int protect_lock(struct view *view, const char *path, enum protect_missing missing,
		 struct error *err)
{
	static const mode_t modes[] = {
		[PROTECT_MAKE_FILE] = S_IFREG | 0644,
		[PROTECT_MAKE_FOLDER] = S_IFDIR | 0755,
	};
	auto_with(path_trail_free) struct path_trail trail = { 0 };

	if (trace_and_make(view, path, modes[missing], &trail, err) < 0)
		return -1;
	if (trail.error == ENOENT && missing == PROTECT_IGNORE)
		return 0;
	pin_steps(view, &trail);
	if (trail.error == ELOOP)
		view_add(view, VIEW_PIN, trail.end);
	if (!trail.error && view_can_change(view, trail.end))
		view_add(view, VIEW_LOCK, trail.end);
	return 0;
}

int protect_hide(struct view *view, const char *path, struct error *err)
{
	auto_with(path_trail_free) struct path_trail trail = { 0 };

	if (trace_and_make(view, path, S_IFDIR | 0700, &trail, err) < 0)
		return -1;
	pin_steps(view, &trail);
	if (trail.error || !view_shows(view, trail.end))
		return 0;
	if (path_within(view->working_folder, trail.end))
		return error_set(
			err,
			"%s holds logs or state, which the command must not see, but also the "
			"working folder; name a file or a folder of its own with --log",
			trail.end);
	view_add(view, VIEW_HIDE, trail.end);
	return 0;
}
