#include "gateway/runtime/bwrap/view/steering_cover.h"

#include "base/host_path.h"
#include "gateway/runtime/bwrap/view/protected_paths.h"

static int hide_all(struct view *view, const struct strings *paths, struct error *err)
{
	for (size_t i = 0; i < paths->count; i++)
		if (protect_hide(view, paths->items[i], err) < 0)
			return -1;
	return 0;
}

/* The whole folder, so that tomorrow's logs are hidden too, unless the work itself lies in it. */
static int hide_log_folder(struct view *view, const char *folder, struct error *err)
{
	auto_with(strings_free) struct strings days = { 0 };
	auto_free char *real = NULL;

	if (view_shows(view, folder))
		steering_add_days(folder, &days);
	real = days.count ? realpath(folder, NULL) : NULL;
	if (!real || path_within(view->working_folder, real))
		return hide_all(view, &days, err);
	return protect_hide(view, folder, err);
}

/* A place that --log has named for some task is a folder or a file. */
static int hide_logs_at(struct view *view, const char *place, struct error *err)
{
	auto_with(strings_free) struct strings files = { 0 };

	if (view_shows(view, place))
		steering_add_log_files(place, &files);
	return files.count ? hide_all(view, &files, err) : hide_log_folder(view, place, err);
}

int steering_cover(struct view *view, const struct steering *steering, struct error *err)
{
	for (const struct view_entry *entry = view->entries; entry < view->entries + view->count;
	     entry++)
		if (view_is_hosts(entry->kind) && steering_lies_among_logs(steering, entry->path))
			return error_set(
				err,
				"%s lies among tasks' logs, which the command must not see; "
				"share a copy",
				entry->path);
	if (hide_all(view, &steering->hidden, err) < 0)
		return -1;
	for (size_t i = 0; i < steering->log_folders.count; i++)
		if (hide_logs_at(view, steering->log_folders.items[i], err) < 0)
			return -1;
	for (size_t i = 0; i < steering->locked.count; i++)
		if (protect_lock(view, steering->locked.items[i], PROTECT_IGNORE, err) < 0)
			return -1;
	return 0;
}
