#include "gateway/runtime/oci/task/hosts.h"

#include <fcntl.h>
#include <sys/file.h>

#include "base/ascii.h"
#include "base/file.h"
#include "base/host_path.h"
#include "gateway/runtime/oci/task/container.h"
#include "gateway/shared/worker_plan.h"

#define FIRST_LINES "127.0.0.1\tlocalhost\n::1\tlocalhost\n"
#define MARK "# Peers\n"

/* The lock is not on the file itself, since a container could hold that for ever. */
int hosts_lock(const char *folder, struct error *err)
{
	auto_free char *path = path_join(folder, "hosts.lock");
	auto_close int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

	if (fd < 0 || TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) < 0)
		return error_errno(err, "cannot lock %s", path);
	return take_fd(&fd);
}

static void add_missing(struct buffer *text, struct cursor lines)
{
	struct cursor line;

	while (cursor_split(&lines, '\n', &line)) {
		auto_free char *whole = mem_printf("\n%.*s\n", (int)line.size, line.data);

		if (!cursor_find(buffer_view(text), whole))
			buffer_add_text(text, whole + 1);
	}
}

/* Adds to the own lines, and replaces the peers' unless that is NULL. */
static int rewrite(const char *folder, struct cursor own, const struct cursor *peers,
		   struct error *err)
{
	auto_free char *path = path_join(folder, TASK_HOSTS_FILE);
	auto_close int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0644);
	auto_buffer struct buffer old = { 0 }, text = { 0 };
	struct cursor rest, head;
	const uint8_t *mark;

	if (fd < 0 || fchmod(fd, 0644) < 0)
		return error_errno(err, "cannot open %s", path);
	if (file_read_fd(fd, path, HOSTS_SIZE_MAX, &old, err) < 0)
		return -1;
	rest = old.size ? buffer_view(&old) : cursor_of_text(FIRST_LINES MARK);
	mark = cursor_find(rest, MARK);
	if (!mark || !cursor_take(&rest, (size_t)(mark - rest.data), &head))
		return error_set(err, "%s has been changed", path);
	cursor_accept(&rest, MARK);
	buffer_add_cursor(&text, head);
	add_missing(&text, own);
	buffer_add_text(&text, MARK);
	buffer_add_cursor(&text, peers ? *peers : rest);
	if (text.size > HOSTS_SIZE_MAX)
		return error_set(err, "/etc/hosts would have more than %d bytes", HOSTS_SIZE_MAX);
	if (lseek(fd, 0, SEEK_SET) < 0 || file_write_all(fd, buffer_view(&text)) < 0 ||
	    ftruncate(fd, (off_t)text.size) < 0)
		return error_errno(err, "cannot write %s", path);
	return 0;
}

int hosts_set_peers(const char *folder, struct cursor lines, struct error *err)
{
	return rewrite(folder, cursor_of_text(""), &lines, err);
}

static int add_own(const json_t *task, struct cursor lines, struct error *err)
{
	auto_free char *folder = container_folder(task);
	auto_close int lock = hosts_lock(folder, err);

	return lock < 0 ? -1 : rewrite(folder, lines, NULL, err);
}

int hosts_provide(json_t *task, const char *name, struct error *err)
{
	auto_free char *folder = container_folder(task), *path = path_join(folder, TASK_HOSTS_FILE);
	struct cursor rest = cursor_of_text(name ? name : "");
	bool is_name = cursor_span(&rest, ascii_is_name_byte).size && !rest.size;
	auto_free char *line = is_name ? mem_printf("127.0.0.1\t%s", name) : mem_strdup("");

	json_object_set_new(task, "hosts", json_of_text(path));
	return add_own(task, cursor_of_text(line), err) < 0 ? -1
							    : hosts_add_engine_lines(task, err);
}

static bool has_word(struct cursor line, const char *word)
{
	for (; word && line.size; cursor_span(&line, ascii_is_blank))
		if (cursor_is(cursor_before(&line, " \t"), word))
			return true;
	return false;
}

/* The engine's line for a member has an address that the member does not get. */
static bool is_stale(struct cursor line, const json_t *member)
{
	return !has_word(line, "127.0.0.1") && !has_word(line, "::1") &&
	       (has_word(line, json_get_text(member, "name")) ||
		has_word(line, json_get_text(member, "hostname")));
}

int hosts_add_engine_lines(const json_t *task, struct error *err)
{
	const char *path = json_get_text(task, "engine_hosts");
	auto_buffer struct buffer text = { 0 }, kept = { 0 };
	struct cursor lines, line, content;

	if (!path || !json_object_get(task, "hosts"))
		return 0;
	if (file_read(path, HOSTS_SIZE_MAX, &text, err) < 0)
		return -1;
	lines = buffer_view(&text);
	for (cursor_skip_bom(&lines); cursor_split(&lines, '\n', &line);) {
		if (!cursor_split(&line, '#', &content))
			continue;
		content = cursor_trim(content, ascii_is_space);
		if (content.size && !is_stale(content, json_object_get(task, "member")))
			buffer_printf(&kept, "%.*s\n", (int)content.size, content.data);
	}
	return add_own(task, buffer_view(&kept), err);
}
