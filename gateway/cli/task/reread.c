#include "gateway/cli/task/reread.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/host_path.h"
#include "gateway/monitor/task/sources.h"

struct reading {
	const json_t *own, *old_stamps;
	json_t *fleet, *stamps;
	const char *beneath; /* the folder that a tenant's files may not lead out of, or NULL */
};

struct opened {
	const char *path;
	struct path_trail trail;
	struct sources_mark mark;
	struct stat status;
};

static bool holds(const json_t *object, const char *key, const char *text)
{
	const char *known = json_get_text(object, key);

	return known && text[0] && strcmp(known, text) == 0;
}

/* A second name for the file could lie anywhere on its file system. */
static bool may_have_link_in(const struct opened *file, const char *folder)
{
	struct stat status;

	return file->status.st_nlink > 1 && stat(folder, &status) == 0 &&
	       status.st_dev == file->status.st_dev;
}

static bool could_write(const json_t *task, bool is_own, const struct opened *file)
{
	bool locked = holds(json_object_get(task, "locked"), is_own ? file->path : file->trail.end,
			    file->mark.identity);
	const json_t *each;
	size_t i;

	json_array_foreach(json_object_get(task, "writable"), i, each) {
		char *folder = (char *)json_string_value(each);

		if (folder &&
		    (may_have_link_in(file, folder) ||
		     (!locked && path_trail_holder(&file->trail, &(struct strings){ &folder, 1 }))))
			return true;
	}
	return false;
}

static const char *find_writer(const struct reading *reading, const struct opened *file)
{
	const char *name;
	json_t *task;

	if (holds(reading->old_stamps, file->path, file->mark.stamp))
		return NULL;
	json_object_foreach(reading->fleet, name, task)
		if (could_write(task, task == reading->own, file))
			return name;
	return NULL;
}

static int open_file(const char *beneath, const char *path)
{
	struct open_how how = { .flags = O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK,
				.resolve = RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS };
	auto_close int folder = beneath ? open(beneath, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;

	if (!beneath)
		return open(path, (int)how.flags);
	return path_open_how(folder, path_within(path, beneath) ? path + strlen(beneath) + 1 : path,
			     how);
}

/* The way is traced first. If no workload holds a step of it, none can change it afterwards. */
static int open_vetted(void *context, const char *name, struct error *err)
{
	struct reading *reading = context;
	auto_free char *folder = getcwd(NULL, 0), *path = NULL;
	struct opened file = { 0 };
	auto_close int fd = -1;
	const char *writer = NULL;
	bool regular;

	if (!folder)
		return error_errno(err, "cannot find the folder of %s", name);
	file.path = path = name[0] == '/' ? mem_strdup(name) : mem_printf("%s/%s", folder, name);
	path_trace(path, &file.trail);
	fd = open_file(reading->beneath, path);
	if (fd < 0)
		error_format_errno(err, "cannot open %s", path);
	file.mark = sources_mark(fd, "");
	regular = fstat(fd, &file.status) == 0 && S_ISREG(file.status.st_mode);
	if (regular)
		writer = find_writer(reading, &file);
	path_trail_free(&file.trail);
	if (!regular)
		return fd < 0 ? -1 : error_set(err, "%s is not a regular file", path);
	if (writer)
		return error_set(
			err,
			"%s has changed, and the workload of %s could have written it; "
			"check it and give it to `reload`, or keep it outside shared folders",
			path, writer);
	json_object_set_new(reading->stamps, path, json_string(file.mark.stamp));
	return take_fd(&fd);
}

static int add_root(struct policy *policy, const json_t *root, struct reading *reading,
		    struct error *err)
{
	const char *folder, *name;
	auto_free char *beneath = NULL;
	int confined;

	if (json_unpack((json_t *)root, "{ss ss sb}", "folder", &folder, "name", &name, "confined",
			&confined) < 0)
		return error_set(err, "the task's note of its files is malformed");
	if (chdir(folder) < 0)
		return error_errno(err, "cannot enter %s, where %s was", folder, name);
	reading->beneath = beneath = confined ? path_parent(name) : NULL;
	policy_open_with(policy, open_vetted, reading);
	return policy_add_file(policy, name, err);
}

static int add_all(struct policy *policy, const json_t *source, struct reading *reading,
		   struct error *err)
{
	const char *origin, *text;
	json_t *each;
	size_t i;

	json_array_foreach(json_object_get(source, "roots"), i, each)
		if (add_root(policy, each, reading, err) < 0)
			return -1;
	json_array_foreach(json_object_get(source, "statements"), i, each)
		if (json_unpack(each, "[ss]", &origin, &text) == 0 &&
		    policy_add_statement(policy, origin, text, err) < 0)
			return -1;
	return policy_seal(policy, err);
}

struct policy *reread_source(json_t *source, const json_t *own, json_t *fleet, struct error *err)
{
	auto_json json_t *stamps = mem_check(json_object());
	struct reading reading = { own, json_object_get(source, "stamps"), fleet, stamps };
	struct policy *policy = policy_new();

	if (add_all(policy, source, &reading, err) < 0) {
		policy_free(policy);
		return NULL;
	}
	json_object_set(source, "stamps", stamps);
	return policy;
}
