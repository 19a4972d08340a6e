#include "gateway/runtime/bwrap/view/profile_cover.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/host_path.h"
#include "gateway/options/profile/source.h"
#include "gateway/runtime/bwrap/view/protected_paths.h"
#include "policy/load/own_presets.h"

static int check_file(const struct view *view, const char *path, struct error *err)
{
	auto_with(path_trail_free) struct path_trail trail;
	const char *exposed;

	path_trace(path, &trail);
	exposed = view_can_change(view, trail.end) ? trail.end : NULL;
	for (size_t i = 0; i < trail.steps.count; i++) {
		auto_free char *target = path_read_link(trail.steps.items[i]);

		if (target && view_can_change(view, trail.steps.items[i]))
			exposed = trail.steps.items[i];
	}
	if (exposed)
		return error_set(err,
				 "the profile depends on %s, in a folder that the command may "
				 "write; move it out, or share its folder with --ro",
				 exposed);
	return 0;
}

/* A profile or a preset may be a link into a repository of dotfiles. */
static int lock_folder(struct view *view, const char *folder, struct error *err)
{
	auto_with(strings_free) struct strings names = { 0 };

	if (protect_lock(view, folder, PROTECT_MAKE_FOLDER, err) < 0)
		return -1;
	file_list(AT_FDCWD, folder, &names);
	for (size_t i = 0; i < names.count; i++) {
		auto_free char *path = path_join(folder, names.items[i]);
		auto_free char *target = path_read_link(path);

		if (target && protect_lock(view, path, PROTECT_MAKE_FILE, err) < 0)
			return -1;
	}
	return 0;
}

int profile_cover(struct view *view, const struct strings *files, const struct strings *homes,
		  struct error *err)
{
	auto_with(strings_free) struct strings folders = { 0 };

	for (size_t i = 0; i < files->count; i++)
		if (check_file(view, files->items[i], err) < 0)
			return -1;
	profile_source_folders(homes, &folders);
	own_presets_folders(homes, &folders);
	for (size_t i = 0; i < folders.count; i++)
		if (lock_folder(view, folders.items[i], err) < 0)
			return -1;
	return 0;
}
