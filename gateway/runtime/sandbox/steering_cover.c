#include "gateway/runtime/sandbox/steering_cover.h"

#include "gateway/runtime/sandbox/guard.h"
#include "gateway/runtime/sandbox/path.h"

static int hide_all(struct view *view, const struct strings *paths, struct error *err)
{
	for (size_t i = 0; i < paths->count; i++)
		if (guard_hide(view, paths->items[i], err) < 0)
			return -1;
	return 0;
}

/* The whole folder, so that tomorrow's logs are hidden too, unless the work itself lies in it. */
static int hide_log_folder(struct view *view, const char *folder, struct error *err)
{
	auto_with(strings_free) struct strings days = { 0 };

	if (view_shows(view, folder))
		steering_add_days(folder, &days);
	if (!days.count || path_within(view->working_folder, folder))
		return hide_all(view, &days, err);
	return guard_hide(view, folder, err);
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
		if (hide_log_folder(view, steering->log_folders.items[i], err) < 0)
			return -1;
	for (size_t i = 0; i < steering->locked.count; i++)
		if (guard_lock(view, steering->locked.items[i], GUARD_IGNORE, err) < 0)
			return -1;
	return 0;
}
