#include "gateway/runtime/oci/task/joiner.h"

#include "base/file.h"
#include "base/host_path.h"
#include "gateway/runtime/oci/caller.h"
#include "gateway/runtime/oci/engine.h"
#include "gateway/runtime/oci/spec_fit.h"
#include "gateway/runtime/oci/task/container.h"
#include "gateway/runtime/oci/task/hosts.h"

json_t *joiner_find_owner(const json_t *spec)
{
	const char *wanted = spec_network_path(spec);
	auto_json json_t *notes = NULL;
	struct stat its, fenced;
	json_t *note;
	size_t i;

	if (!wanted || !*wanted || stat(wanted, &its) < 0)
		return NULL;
	notes = container_gather(CONTAINER_OWNER_NOTE);
	json_array_foreach(notes, i, note) {
		auto_free char *path =
			mem_printf("/proc/%lld/ns/net", json_get_integer(note, "pid"));

		if (stat(path, &fenced) == 0 && file_is_same(&its, &fenced))
			return json_incref(note);
	}
	return NULL;
}

/* A pod's mounts are given to each of its containers, so the owner's own file is no conflict. */
static int take_file(const json_t *owner, const char *name, char **file, struct error *err)
{
	const char *shared = json_get_text(json_object_get(owner, "supplies"), name);

	if (*file && (!shared || strcmp(*file, shared) != 0))
		return error_set(
			err,
			"the container shares the network and the task of %s, so it cannot "
			"bring its own " SPEC_FOLDER "/%s; mount that in the pod, or in the "
			"container that owns the network",
			json_get_text(owner, "task"), name);
	if (shared && !*file)
		*file = mem_strdup(shared);
	return 0;
}

int joiner_take_terms(const json_t *owner, const json_t *wrapper, struct spec_files *files,
		      struct error *err)
{
	if (!json_equal(wrapper, json_object_get(json_object_get(owner, "supplies"), "wrapper")))
		return error_set(err,
				 "the container would share the task of %s, which was started with "
				 "other options; give both the same runtime, or restart that one",
				 json_get_text(owner, "task"));
	if (take_file(owner, "policy", &files->policy, err) < 0)
		return -1;
	return take_file(owner, "options", &files->options, err);
}

static bool owner_writes(const json_t *owner, const char *path)
{
	json_t *folder;
	size_t i;

	json_array_foreach(json_object_get(json_object_get(owner, "supplies"), "writable"), i,
			   folder)
		if (path_within(path, json_string_value(folder)))
			return true;
	return false;
}

/*
 * A command that the task runs on the host is kept from what the workload can write, but that was
 * settled at the task's start (monitor/host_program.h). The engine's own files for the container,
 * which are its root and those named by its ID, are on no command's way. An ID that a person
 * chose could be part of any path.
 */
static int check_writable(const json_t *owner, const json_t *spec, const char *id,
			  const struct task_options *options, struct error *err)
{
	const char *given = json_get_text(json_object_get(spec, "root"), "path");
	auto_free char *root = given ? realpath(given, NULL) : NULL;

	if (!options->ask_command && !options->secret_commands.count)
		return 0;
	for (size_t i = 0; i < options->writable.count; i++) {
		const char *path = options->writable.items[i];

		if (!owner_writes(owner, path) && !(root && strcmp(path, root) == 0) &&
		    !(id && strlen(id) == ENGINE_ID_SIZE && strstr(path, id)))
			return error_set(
				err,
				"the task of %s runs a command on the host, which must not "
				"see what the container can write; mount %s read-only, or "
				"in the pod or the container that owns the network too",
				json_get_text(owner, "task"), path);
	}
	return 0;
}

int joiner_admit(const json_t *owner, json_t *spec, const char *id,
		 const struct task_options *options, struct error *err)
{
	auto_json json_t *note = json_deep_copy(owner);
	json_t *supplies = json_object_get(note, "supplies");
	const char *hosts = spec_mount_source(spec, "/etc/hosts");
	/* Without a network Podman lists no names, but it tells conmon, our parent. */
	auto_free char *name = caller_option(getppid(), "-n", "--name");

	json_object_set_new(note, "joined", json_true());
	json_object_set_new(supplies, "has_peers", json_true());
	json_object_set_new(supplies, "engine_hosts", hosts ? json_of_text(hosts) : json_null());
	if (spec_check_devices(spec, err) < 0 ||
	    check_writable(owner, spec, id, options, err) < 0 ||
	    container_check_links(note, err) < 0 || hosts_provide(supplies, name, err) < 0 ||
	    spec_fit(spec, supplies, NULL, err) < 0)
		return -1;
	return id ? container_write_note(note, id, err) : 0;
}

char *joiner_make_bundle(const json_t *owner, const char *id, struct error *err)
{
	auto_free char *folder = container_folder(json_object_get(owner, "supplies"));
	auto_free char *bundle = mem_printf("%s/" CONTAINER_BUNDLE, folder, id);

	/* Not the folder above it, which goes when the task does. */
	if (mkdir(bundle, 0700) == 0 || errno == EEXIST)
		return take_pointer(&bundle);
	error_format_errno(err, "cannot make %s", bundle);
	return NULL;
}
