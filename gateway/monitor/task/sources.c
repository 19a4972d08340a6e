#include "gateway/monitor/task/sources.h"

#include <fcntl.h>

#include "base/file.h"
#include "gateway/monitor/task/control_client.h"
#include "gateway/monitor/task/monitor.h"

#define FILE_NAME "sources.json"

/* An inode's number is soon used again, but not with the same time of birth. */
struct sources_mark sources_mark(int folder, const char *path)
{
	struct sources_mark mark = { 0 };
	struct statx file = { 0 };

	if (statx(folder, path, AT_EMPTY_PATH, STATX_INO | STATX_BTIME | STATX_CTIME, &file) < 0)
		return mark;
	snprintf(mark.identity, sizeof(mark.identity), "%u:%u %llu %lld.%u", file.stx_dev_major,
		 file.stx_dev_minor, file.stx_ino, file.stx_btime.tv_sec, file.stx_btime.tv_nsec);
	snprintf(mark.stamp, sizeof(mark.stamp), "%s %lld.%u", mark.identity, file.stx_ctime.tv_sec,
		 file.stx_ctime.tv_nsec);
	return mark;
}

json_t *sources_of(const struct policy *policy)
{
	const struct strings *names = policy_roots(policy), *files = policy_files(policy);
	json_t *roots = json_array(), *statements = json_array(), *stamps = json_object();
	auto_free char *folder = names->count ? getcwd(NULL, 0) : NULL;

	for (size_t i = 0; i < names->count; i++)
		json_array_append_new(
			roots,
			json_pack("{so so sb}", "folder",
				  json_of_text(folder && names->items[i][0] != '/' ? folder : "/"),
				  "name", json_of_text(names->items[i]), "confined",
				  policy_has_opener(policy)));
	for (size_t i = 0; i < policy_statement_count(policy); i++) {
		auto_buffer struct buffer text = { 0 };
		const char *origin;

		if (policy_statement_in_root(policy, i))
			continue;
		origin = policy_statement(policy, i, &text);
		json_array_append_new(statements, json_pack("[oo]", json_of_text(origin),
							    json_of_text(buffer_text(&text))));
	}
	for (size_t i = 0; i < files->count; i++)
		json_object_set_new(stamps, files->items[i],
				    json_string(sources_mark(AT_FDCWD, files->items[i]).stamp));
	return mem_check(json_pack("{so so so}", "roots", roots, "statements", statements, "stamps",
				   stamps));
}

static json_t *load(const char *name, struct error *err)
{
	auto_close int folder = registry_open(name, err), fd = -1;
	auto_buffer struct buffer text = { 0 };

	if (folder >= 0)
		fd = openat(folder, FILE_NAME, O_RDONLY | O_CLOEXEC);
	if (fd < 0 || file_read_fd(fd, FILE_NAME, CONTROL_REQUEST_MAX, &text, err) < 0)
		return NULL;
	return json_loads(buffer_text(&text), 0, NULL);
}

json_t *sources_read(const char *name, struct error *err)
{
	json_t *sources = load(name, err);
	/* A task that is starting answers once it has started. */
	auto_json json_t *started = sources ? NULL : client_command(name, "describe", err);

	if (started && !(sources = load(name, err))) {
		errno = ENODATA;
		error_format(err, "the task %s has not noted where its rules came from", name);
	}
	return sources;
}

static void save(struct task *task)
{
	json_t *sources = task->sources;
	int folder = task->entry.fd;
	auto_close int fd =
		openat(folder, FILE_NAME ".new", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	auto_free char *text = NULL;

	json_object_set(sources, "labels", task->plan.options->labels);
	json_object_set_new(sources, "generation",
			    json_integer(json_get_integer(sources, "generation") + 1));
	text = mem_check(json_dumps(sources, JSON_COMPACT));
	if (fd < 0 || file_write_all(fd, cursor_of_text(text)) < 0 ||
	    renameat(folder, FILE_NAME ".new", folder, FILE_NAME) < 0)
		unlinkat(folder, FILE_NAME, 0);
}

/* By its real path too, which is how another task's name for it is compared. */
static void add_locked(json_t *locked, const struct strings *files)
{
	for (size_t i = 0; i < files->count; i++) {
		auto_free char *real = realpath(files->items[i], NULL);
		auto_json json_t *identity =
			json_string(sources_mark(AT_FDCWD, files->items[i]).identity);

		json_object_set(locked, files->items[i], identity);
		json_object_set(locked, real, identity);
	}
}

void sources_begin(struct task *task)
{
	const struct task_options *options = task->plan.options;
	json_t *locked = json_object(), *ceilings = json_array();

	for (size_t layer = 0; layer <= options->judge.ceiling_count; layer++)
		add_locked(locked, policy_files(judge_policy_of(&options->judge, layer)));
	for (size_t i = 0; i < options->judge.ceiling_count - options->replaceable_ceilings; i++)
		json_array_append_new(ceilings, sources_of(options->judge.ceilings[i]));
	task->sources = mem_check(json_pack(
		"{so so so so}", "writable", json_of_strings(&options->writable), "locked", locked,
		"policy", sources_of(options->judge.policy), "ceilings", ceilings));
	save(task);
}

void sources_update(struct task *task, const json_t *request)
{
	json_t *policy = json_object_get(task->sources, "policy");
	auto_json json_t *bare = json_pack("{s[] sO* s{}}", "roots", "statements",
					   json_object_get(request, "statements"), "stamps");
	json_t *given = json_object_get(request, "source");

	given = given ? given : bare;
	if (json_is_true(json_object_get(request, "add"))) {
		json_array_extend(json_object_get(policy, "roots"),
				  json_object_get(given, "roots"));
		json_array_extend(json_object_get(policy, "statements"),
				  json_object_get(given, "statements"));
		json_object_update(json_object_get(policy, "stamps"),
				   json_object_get(given, "stamps"));
	} else {
		/* A refresh gives back the sources that it read, which have them. */
		if (!json_object_get(request, "generation"))
			publish_add_statements(task->publisher,
					       json_object_get(given, "statements"));
		json_object_set(task->sources, "policy", given);
	}
	json_object_set(task->sources, "ceilings", json_object_get(request, "ceiling_sources"));
	save(task);
}
