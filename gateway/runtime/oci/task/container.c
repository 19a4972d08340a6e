#include "gateway/runtime/oci/task/container.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>

#include "base/ascii.h"
#include "base/file.h"
#include "base/host_path.h"
#include "base/json_keys.h"
#include "base/linux.h"
#include "gateway/monitor/registry.h"
#include "gateway/monitor/task/control_client.h"
#include "gateway/runtime/oci/oci_json.h"
#include "gateway/runtime/oci/spec_fit.h"
#include "gateway/runtime/oci/task/hosts.h"
#include "gateway/runtime/oci/task/late_links.h"
#include "gateway/runtime/oci/task/peers.h"
#include "gateway/shared/dirs.h"

#define NOTE_NAME "container-%s.json"
#define LINK_TABLE_MAX (1 << 20)

char *container_folder(const json_t *task)
{
	return path_parent(json_get_text(task, "resolv_conf"));
}

/* The names of the links in a process's network namespace, as the keys of an object. */
static json_t *links_of(json_int_t pid, struct error *err)
{
	auto_free char *path = mem_printf("/proc/%lld/net/dev", pid);
	auto_buffer struct buffer table = { 0 };
	struct cursor lines, line, name;
	json_t *links;

	if (file_read(path, LINK_TABLE_MAX, &table, err) < 0)
		return NULL;
	links = mem_check(json_object());
	for (lines = buffer_view(&table); cursor_split(&lines, '\n', &line);) {
		cursor_span(&line, ascii_is_blank);
		if (cursor_until(&line, ':', &name))
			json_object_setn_new_nocheck(links, (const char *)name.data, name.size,
						     json_true());
	}
	return links;
}

static char *note_path(const json_t *note, const char *id)
{
	auto_free char *folder = container_folder(json_object_get(note, "supplies"));

	return id ? mem_printf("%s/" NOTE_NAME, folder, id)
		  : path_join(folder, CONTAINER_OWNER_NOTE);
}

int container_write_note(json_t *note, const char *id, struct error *err)
{
	auto_free char *path = note_path(note, id);

	json_object_set_new(note, "env", spec_environment(json_object_get(note, "supplies")));
	return oci_json_write(path, note, err);
}

static int write_notes(const json_t *task, const char *id, json_int_t pid, struct error *err)
{
	auto_json json_t *links = links_of(pid, err), *note = NULL;

	if (!links)
		return -1;
	note = mem_check(json_pack("{sO sI sO sO}", "task", json_object_get(task, "task"), "pid",
				   pid, "links", links, "supplies", task));
	return container_write_note(note, id, err) < 0 ? -1 : container_write_note(note, NULL, err);
}

static bool is_wired_late(const json_t *task)
{
	return json_is_true(json_object_get(json_object_get(task, "member"), "is_wired_late"));
}

/* An engine that adds an eth0 after `create` would fail at ours, before container_check() is asked.
 */
static const char *link_name(const json_t *task)
{
	return is_wired_late(task) || json_is_true(json_object_get(task, "is_step")) ? "outgate0"
										     : NULL;
}

int container_attach(struct spawn *spawn, const json_t *task, const json_t *state,
		     struct error *err)
{
	const char *id = json_get_text(state, "id");
	json_int_t pid = json_get_integer(state, "pid");
	auto_free char *path = mem_printf("/proc/%lld/ns/net", pid);
	auto_json json_t *container = NULL, *started = NULL;
	const char *link = link_name(task);
	auto_close int netns = -1;

	if (!id || strchr(id, '/') || pid <= 0 || pid > INT_MAX)
		return error_set(err, "the runtime gave the hook no container's id and pid");
	netns = open(path, O_RDONLY | O_CLOEXEC);
	if (netns < 0 && errno == EACCES)
		return error_set(err,
				 "the runtime keeps the container's namespace from its own user, "
				 "as crun does; run it under Podman or `unshare -r`, or use runc");
	if (netns < 0)
		return error_errno(err, "cannot open the container's network namespace");
	container = mem_check(json_pack("{ss so}", "id", id, "pid", json_sprintf("%lld", pid)));
	started = spawn_start(spawn, &(struct fence_link){ FENCE_ATTACH, netns, link }, container,
			      err);
	if (!started || (json_object_get(task, "member") && peers_join(task, netns, err) < 0) ||
	    write_notes(task, id, pid, err) < 0)
		return -1;
	return spawn_commit(spawn, err);
}

json_t *container_gather(const char *file)
{
	auto_with(strings_free) struct strings names = { 0 };
	json_t *found = mem_check(json_array());
	struct error ignored;
	auto_free char *all = dirs_task_folder(&ignored);

	if (!all || registry_list(&names, &ignored) < 0)
		return found;
	for (size_t i = 0; i < names.count; i++) {
		auto_free char *path = mem_printf("%s/%s/%s", all, names.items[i], file);

		json_array_append_new(found, oci_json_read(path, &ignored));
	}
	return found;
}

json_t *container_find(const char *id)
{
	auto_free char *file = mem_printf(NOTE_NAME, id);
	auto_json json_t *notes = strchr(id, '/') ? NULL : container_gather(file);

	return json_incref(json_array_get(notes, 0));
}

/* Those that the container was given after it was fenced, as the keys of an object. */
static json_t *added_links(const json_t *note, struct error *err)
{
	json_t *links = links_of(json_get_integer(note, "pid"), err), *value;
	const char *name;

	json_object_foreach(json_object_get(note, "links"), name, value)
		json_object_del(links, name);
	return links;
}

int container_check_links(const json_t *note, struct error *err)
{
	auto_json json_t *added = added_links(note, err);
	bool is_step = json_is_true(json_object_get(json_object_get(note, "supplies"), "is_step"));

	if (json_object_size(added))
		return error_set(err,
				 "the container was given another way out, the link %s; start it "
				 "with --network %s",
				 json_object_iter_key(json_object_iter(added)),
				 is_step ? "ns:/dev/null" : "none");
	return added ? 0 : -1;
}

/* Podman, and Docker in its later versions, wire a container between `create` and `start`. */
int container_check(const char *id, struct error *err)
{
	auto_json json_t *note = container_find(id), *added = NULL;
	const json_t *task = json_object_get(note, "supplies");

	if (!note)
		return error_set(err, "the container %s has no running task; create it again", id);
	if (is_wired_late(task) && !json_object_get(note, "joined") &&
	    (!(added = added_links(note, err)) ||
	     late_links_delete(json_get_integer(note, "pid"), added, err) < 0))
		return -1;
	return container_check_links(note, err) < 0 ? -1 : hosts_add_engine_lines(task, err);
}

static void leave_task(const json_t *note, const char *id)
{
	auto_free char *folder = container_folder(json_object_get(note, "supplies"));
	auto_free char *bundle = mem_printf("%s/" CONTAINER_BUNDLE, folder, id);
	auto_free char *spec = path_join(bundle, "config.json"), *path = note_path(note, id);

	unlink(path);
	unlink(spec);
	rmdir(bundle);
}

void container_await_end(const char *id)
{
	auto_json json_t *note = container_find(id);
	auto_close int process = note ? pidfd_open((pid_t)json_get_integer(note, "pid"), 0) : -1;
	struct error ignored;

	if (json_object_get(note, "joined")) {
		leave_task(note, id);
		return;
	}
	if (!note || (process >= 0 && poll(&(struct pollfd){ process, POLLIN }, 1, 0) == 0))
		return;
	json_decref(client_stop_gone(json_get_text(note, "task"), &ignored));
}
