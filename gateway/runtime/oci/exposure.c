#include "gateway/runtime/oci/exposure.h"

#include "base/host_path.h"
#include "gateway/monitor/steering_files.h"
#include "gateway/runtime/oci/install.h"
#include "gateway/runtime/oci/spec.h"

static const char *find_holder(const struct strings *shared, const char *path)
{
	for (size_t i = 0; i < shared->count; i++)
		if (path_within(path, shared->items[i]))
			return shared->items[i];
	return NULL;
}

/* A link on the way to the file is as good as the file. */
static int check_locked(const struct strings *writable, const char *file, struct error *err)
{
	auto_with(path_trail_free) struct path_trail trail = { 0 };
	const char *holder;

	path_trace(file, &trail);
	holder = path_trail_holder(&trail, writable);
	if (holder)
		return error_set(
			err,
			"the container could change %s, which steers or records its task, since it can write %s; "
			"keep that elsewhere, or mount this read-only",
			file, holder);
	return 0;
}

static int check_hidden(const struct strings *visible, const struct strings *writable,
			const char *file, struct error *err)
{
	auto_with(path_trail_free) struct path_trail trail = { 0 };
	const char *holder;

	path_trace(file, &trail);
	holder = find_holder(visible, trail.end);
	if (holder)
		return error_set(err,
				 "the container could read %s, which is for credentials or logs, "
				 "since it is given %s; keep those elsewhere, or mount less",
				 file, holder);
	return check_locked(writable, file, err);
}

/* What --log has named for another task, a file or a folder, matters only while it has logs. */
static int check_logs_at(const struct strings *visible, const struct strings *writable,
			 const char *place, struct error *err)
{
	auto_with(strings_free) struct strings files = { 0 }, days = { 0 };

	if (find_holder(visible, place))
		steering_add_days(place, &days);
	if (days.count)
		return check_hidden(visible, writable, place, err);
	steering_add_log_files(place, &files);
	for (size_t i = 0; i < files.count; i++)
		if (check_hidden(visible, writable, files.items[i], err) < 0)
			return -1;
	return 0;
}

int exposure_check(const json_t *spec, struct task_options *options, const char *options_file,
		   struct error *err)
{
	auto_with(strings_free) struct strings visible = { 0 }, writable = { 0 };
	auto_with(steering_free) struct steering steering = { 0 };

	spec_list_shared(spec, &visible, &writable);
	strings_add_all(&options->writable, &writable);
	if (steering_list(options, &steering, err) < 0)
		return -1;
	install_list_wrappers(&steering.locked);
	if (options_file)
		strings_add(&steering.locked, options_file);
	for (size_t i = 0; i < steering.locked.count; i++)
		if (check_locked(&writable, steering.locked.items[i], err) < 0)
			return -1;
	for (size_t i = 0; i < steering.hidden.count; i++)
		if (check_hidden(&visible, &writable, steering.hidden.items[i], err) < 0)
			return -1;
	for (size_t i = 0; i < steering.log_folders.count; i++)
		if (check_logs_at(&visible, &writable, steering.log_folders.items[i], err) < 0)
			return -1;
	for (size_t i = 0; i < visible.count; i++)
		if (steering_lies_among_logs(&steering, visible.items[i]))
			return error_set(err,
					 "the container is given %s, which lies among tasks' "
					 "logs; give it a copy",
					 visible.items[i]);
	return 0;
}
