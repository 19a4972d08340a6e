#include "gateway/runtime/oci/spec.h"

#include <sys/stat.h>

#include "base/ascii.h"
#include "gateway/runtime/oci/ports.h"

#define NO_OTHER_NETWORK "; outgate gives it its only network, so start it with --network none"

void spec_files_free(struct spec_files *files)
{
	free(files->policy);
	free(files->options);
}

static bool text_is(const json_t *value, const char *text)
{
	return json_is_string(value) && strcmp(json_string_value(value), text) == 0;
}

static bool has_option(const json_t *mount, const char *name)
{
	json_t *option;
	size_t i;

	json_array_foreach(json_object_get(mount, "options"), i, option)
		if (text_is(option, name))
			return true;
	return false;
}

static bool is_bind(const json_t *mount)
{
	return text_is(json_object_get(mount, "type"), "bind") || has_option(mount, "bind") ||
	       has_option(mount, "rbind");
}

/* Docker 25 and later write :ro as "rro" where the runtime knows that. */
static bool is_read_only(const json_t *mount)
{
	return (has_option(mount, "ro") || has_option(mount, "rro")) && !has_option(mount, "rw") &&
	       !has_option(mount, "rrw");
}

/* In most images /var/run is /run. */
char *spec_destination(const json_t *mount)
{
	const char *given = json_get_text(mount, "destination");
	struct cursor rest = cursor_of_text(given ? given : ""), part;
	auto_buffer struct buffer path = { 0 };

	while (cursor_split(&rest, '/', &part)) {
		if (cursor_is(part, "run") && strcmp(buffer_text(&path), "/var") == 0)
			buffer_free(&path);
		if (part.size && !cursor_is(part, "."))
			buffer_printf(&path, "/%.*s", (int)part.size, part.data);
	}
	return mem_strdup(buffer_text(&path));
}

static void anchor(json_t *object, const char *key, const char *bundle)
{
	const char *path = json_get_text(object, key);
	auto_free char *whole = path && path[0] != '/' ? mem_printf("%s/%s", bundle, path) : NULL;

	if (whole)
		json_object_set_new(object, key, json_of_text(whole));
}

void spec_anchor(json_t *spec, const char *bundle)
{
	json_t *root = json_object_get(spec, "root"), *mount;
	auto_free char *real = NULL;
	size_t i;

	anchor(root, "path", bundle);
	/* Some builds of runc 1.1 mount in the wrong place if the root's path has a "." in it. */
	if (json_get_text(root, "path") && (real = realpath(json_get_text(root, "path"), NULL)))
		json_object_set_new(root, "path", json_of_text(real));
	json_array_foreach(json_object_get(spec, "mounts"), i, mount)
		if (is_bind(mount))
			anchor(mount, "source", bundle);
}

static bool is_network(const json_t *namespace)
{
	return text_is(json_object_get(namespace, "type"), "network");
}

/* config-linux.md, "Namespaces": one that is not listed is inherited from the runtime. */
const char *spec_network_path(const json_t *spec)
{
	const char *found = NULL;
	json_t *entry;
	size_t i;

	json_array_foreach(json_object_get(json_object_get(spec, "linux"), "namespaces"), i, entry)
		if (is_network(entry) && !(found && *found))
			found = json_get_text(entry, "path") ? json_get_text(entry, "path") : "";
	return found;
}

void spec_set_new_network(json_t *spec)
{
	json_t *all = json_object_get(json_object_get(spec, "linux"), "namespaces");

	for (size_t i = json_array_size(all); i--;)
		if (is_network(json_array_get(all, i)))
			json_array_remove(all, i);
	json_array_append_new(all, json_pack("{ss}", "type", "network"));
}

bool spec_drop_docker_network(json_t *spec)
{
	json_t *hooks = json_object_get(json_object_get(spec, "hooks"), "prestart");

	for (size_t i = 0; i < json_array_size(hooks); i++)
		if (text_is(json_array_get(json_object_get(json_array_get(hooks, i), "args"), 0),
			    "libnetwork-setkey"))
			return json_array_remove(hooks, i) == 0;
	return false;
}

int spec_check_network(const json_t *spec, struct error *err)
{
	const char *path = spec_network_path(spec);

	if (path && strncmp(path, "/proc/", strlen("/proc/")) == 0)
		return error_set(err,
				 "the container asks for the network at %s, which is no fenced "
				 "container's; start that container, or create the pod, with this "
				 "runtime and --network none",
				 path);
	if (path && *path)
		return error_set(err,
				 "the container asks for the network at %s" NO_OTHER_NETWORK
				 "; " PORTS_PODMAN_CURE,
				 path);
	if (!path)
		return error_set(err,
				 "the container asks for the host's network" NO_OTHER_NETWORK
				 " or, in config.json, list the namespace {\"type\": \"network\"}");
	return spec_check_devices(spec, err);
}

int spec_check_devices(const json_t *spec, struct error *err)
{
	const json_t *platform = json_object_get(spec, "linux");

	if (json_object_size(json_object_get(platform, "netDevices")))
		return error_set(err, "the container asks for a network device" NO_OTHER_NETWORK);
	return 0;
}

static int take_file(const json_t *mount, const char *place, struct spec_files *files,
		     struct error *err)
{
	const char *source = json_get_text(mount, "source");
	char **file = strcmp(place, SPEC_FOLDER "/policy") == 0	   ? &files->policy
		      : strcmp(place, SPEC_FOLDER "/options") == 0 ? &files->options
								   : NULL;
	struct stat status;

	if (!file || *file)
		return error_set(err,
				 "nothing may be mounted at %s: " SPEC_FOLDER
				 " takes one file named policy and one named options",
				 place);
	if (!is_bind(mount) || !source || stat(source, &status) < 0 || !S_ISREG(status.st_mode))
		return error_set(err,
				 "what is mounted at %s is not a regular file; Docker's -v makes a "
				 "folder of a missing file, and an image's volume is never read",
				 place);
	if (!is_read_only(mount))
		return error_set(err, "%s must be mounted read-only; add :ro", place);
	*file = mem_strdup(source);
	return 0;
}

int spec_take_files(json_t *spec, struct spec_files *files, struct error *err)
{
	json_t *mounts = json_object_get(spec, "mounts");

	for (size_t i = json_array_size(mounts); i--;) {
		auto_free char *place = spec_destination(json_array_get(mounts, i));
		struct cursor rest = cursor_of_text(place);

		if (cursor_is(rest, SPEC_INTERLOCK))
			json_array_remove(mounts, i);
		if (!cursor_accept(&rest, SPEC_FOLDER) || (rest.size && rest.data[0] != '/'))
			continue;
		if (take_file(json_array_get(mounts, i), place, files, err) < 0)
			return -1;
		json_array_remove(mounts, i);
	}
	return 0;
}

static void add_shared(const char *path, bool read_only, struct strings *visible,
		       struct strings *writable)
{
	auto_free char *real = path ? realpath(path, NULL) : NULL;

	if (real)
		strings_add(visible, real);
	if (real && !read_only)
		strings_add(writable, real);
}

void spec_list_shared(const json_t *spec, struct strings *visible, struct strings *writable)
{
	const json_t *root = json_object_get(spec, "root");
	json_t *mount;
	size_t i;

	add_shared(json_get_text(root, "path"), json_is_true(json_object_get(root, "readonly")),
		   visible, writable);
	json_array_foreach(json_object_get(spec, "mounts"), i, mount)
		if (is_bind(mount))
			add_shared(json_get_text(mount, "source"), is_read_only(mount), visible,
				   writable);
}

void spec_host_name(const json_t *spec, char name[HOST_NAME_MAX + 1])
{
	const char *given = json_get_text(spec, "hostname");
	struct cursor rest;

	if (given && *given)
		snprintf(name, HOST_NAME_MAX + 1, "%s", given);
	else
		gethostname(name, HOST_NAME_MAX + 1);
	rest = cursor_of_text(name);
	cursor_span(&rest, ascii_is_name_byte);
	if (rest.size)
		name[0] = '\0';
}

bool spec_find_mount(const json_t *mounts, const char *destination, size_t *index)
{
	for (*index = 0; *index < json_array_size(mounts); ++*index) {
		auto_free char *place = spec_destination(json_array_get(mounts, *index));

		if (strcmp(place, destination) == 0)
			return true;
	}
	return false;
}

const char *spec_mount_source(const json_t *spec, const char *destination)
{
	const json_t *mounts = json_object_get(spec, "mounts");
	size_t index;

	if (!spec_find_mount(mounts, destination, &index) ||
	    !is_bind(json_array_get(mounts, index)))
		return NULL;
	return json_get_text(json_array_get(mounts, index), "source");
}
