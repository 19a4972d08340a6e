#include "gateway/runtime/oci/membership.h"

#include <fcntl.h>
#include <sys/xattr.h>

#include "base/ascii.h"
#include "base/file.h"
#include "base/host_path.h"
#include "gateway/runtime/oci/engine.h"
#include "gateway/runtime/oci/ports.h"
#include "gateway/runtime/oci/spec.h"
#include "gateway/shared/dirs.h"

#define FILE_SIZE_MAX (1 << 20)
#define ROOT_AARDVARK "/run/containers/networks/aardvark-dns"

/* One that could not stand in a hosts file is passed over. */
static void add_name(json_t *member, const char *network, struct cursor name)
{
	json_t *networks = json_object_get(member, "networks");
	struct cursor rest = name;

	if (!cursor_span(&rest, ascii_is_name_byte).size || rest.size)
		return;
	if (!json_object_get(member, "name"))
		json_object_set_new(member, "name",
				    json_stringn((const char *)name.data, name.size));
	if (!json_object_get(networks, network))
		json_object_set_new(networks, network, json_array());
	json_array_append_new(json_object_get(networks, network),
			      json_stringn((const char *)name.data, name.size));
}

static struct cursor text_of(const json_t *value)
{
	return cursor_of(json_string_value(value), json_string_length(value));
}

/* Docker's own networks have no names for their containers. */
static void read_docker(const json_t *config, json_t *member)
{
	const json_t *settings = json_object_get(config, "NetworkSettings");
	struct cursor name = text_of(json_object_get(config, "Name"));
	json_t *endpoint, *alias;
	const char *network;
	size_t i;

	cursor_accept(&name, "/");
	json_object_foreach(json_object_get(settings, "Networks"), network, endpoint) {
		if (strcmp(network, "none") == 0 || strcmp(network, "host") == 0 ||
		    strcmp(network, "bridge") == 0) {
			json_object_clear(json_object_get(member, "networks"));
			return;
		}
		add_name(member, network, name);
		json_array_foreach(json_object_get(endpoint, "Aliases"), i, alias)
			add_name(member, network, text_of(alias));
	}
}

/* A file for each network, with lines of "ID IPV4 IPV6 NAME,NAME...". "%int" marks an internal one.
 */
static void read_aardvark(const char *folder, const char *id, json_t *member)
{
	auto_with(strings_free) struct strings files = { 0 };
	struct error ignored;

	file_list(AT_FDCWD, folder, &files);
	for (size_t i = 0; i < files.count; i++) {
		auto_free char *path = path_join(folder, files.items[i]);
		auto_free char *network = mem_strndup(files.items[i], strcspn(files.items[i], "%"));
		auto_buffer struct buffer text = { 0 };
		struct cursor lines, line, field, name;

		if (file_read(path, FILE_SIZE_MAX, &text, &ignored) < 0)
			continue;
		for (lines = buffer_view(&text); cursor_split(&lines, '\n', &line);) {
			if (!cursor_until(&line, ' ', &field) || !cursor_is(field, id) ||
			    !cursor_until(&line, ' ', &field) ||
			    !cursor_until(&line, ' ', &field) || !cursor_split(&line, ' ', &field))
				continue;
			while (cursor_split(&field, ',', &name))
				add_name(member, network, name);
		}
	}
}

/* The folder in which the engine has one for each container, by a file that it mounts from there.
 */
static char *find_containers(const json_t *spec, const char *id)
{
	const char *source = spec_mount_source(spec, "/etc/hostname");
	const char *end = source ? strstr(source, id) : NULL;

	return end ? mem_strndup(source, (size_t)(end - source)) : NULL;
}

/* Podman's is RUNROOT/DRIVER-containers/. */
static char *find_aardvark(const json_t *spec, const char *id)
{
	auto_free char *containers = find_containers(spec, id);

	if (!containers)
		return NULL;
	return dirs_is_root() ? mem_strdup(ROOT_AARDVARK)
			      : mem_printf("%s../networks/aardvark-dns", containers);
}

/* Root's Podman has conmon, our parent, hold the host's ports. A user's runs rootlessport. */
static bool podman_publishes(const char *id)
{
	const char *user = getenv("XDG_RUNTIME_DIR");
	auto_free char *rootlessport = mem_printf("%s/libpod/tmp/rp/%s", user ? user : "", id);
	auto_free char *folder = mem_printf("/proc/%d/fd", getppid());
	auto_with(strings_free) struct strings fds = { 0 };

	file_list(AT_FDCWD, folder, &fds);
	for (size_t i = 0; i < fds.count; i++) {
		auto_free char *path = path_join(folder, fds.items[i]);
		char protocol[32] = "";

		if (getxattr(path, "system.sockprotoname", protocol, sizeof(protocol) - 1) > 0 &&
		    (strncmp(protocol, "TCP", 3) == 0 || strncmp(protocol, "UDP", 3) == 0))
			return true;
	}
	return access(rootlessport, F_OK) == 0;
}

int membership_take(json_t *spec, const char *id, json_t **found, struct error *err)
{
	auto_json json_t *member = mem_check(json_pack("{s{}}", "networks")), *docker = NULL;
	json_t *networks = json_object_get(member, "networks"), *names;
	const char *path = spec_network_path(spec), *network;
	auto_free char *engine = NULL;

	if (path && !*path && engine_read(spec, id, ENGINE_CONFIG, &docker, err) < 0)
		return -1;
	if (docker && (engine = find_containers(spec, id)))
		read_docker(docker, member);
	if (path && *path && (engine = find_aardvark(spec, id)))
		read_aardvark(engine, id, member);
	if (!json_object_size(networks))
		return 0;
	if (!docker && podman_publishes(id))
		return error_set(err, "Podman's own ports would lead nowhere; " PORTS_PODMAN_CURE);
	if (docker && !spec_drop_docker_network(spec))
		json_object_set_new(member, "is_wired_late", json_true());
	spec_set_new_network(spec);
	json_object_foreach(networks, network, names)
		add_name(member, network, text_of(json_object_get(spec, "hostname")));
	json_object_set(member, "hostname", json_object_get(spec, "hostname"));
	json_object_set_new(member, "engine", json_of_text(engine));
	*found = take_pointer(&member);
	return 0;
}

json_t *membership_networks(const json_t *member)
{
	auto_buffer struct buffer list = { 0 };
	const char *network;
	json_t *names;

	json_object_foreach(json_object_get(member, "networks"), network, names)
		buffer_printf(&list, "%s%s", list.size ? "," : "", network);
	return json_of_text(buffer_text(&list));
}
