#include "gateway/runtime/oci/install.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "gateway/monitor/registry.h"
#include "gateway/runtime/oci/oci_json.h"
#include "gateway/shared/dirs.h"

#define NOTICE "# Written by `outgate oci --install`, which replaces it.\n"

/* An engine never meets half a file. One that exists keeps its mode, and a link to it stays. */
static int replace_file(const char *given, struct cursor content, mode_t mode,
			struct strings *written, struct error *err)
{
	auto_free char *target = realpath(given, NULL);
	const char *path = target ? target : given;
	auto_free char *folder = mem_strndup(path, (size_t)(strrchr(path, '/') - path));
	struct stat old;

	if (file_make_folders(folder, 0755, err) < 0 ||
	    file_replace(path, content, stat(path, &old) == 0 ? old.st_mode & 0777 : mode, err) < 0)
		return -1;
	strings_add(written, given);
	return 0;
}

static void format_script(const struct strings *command, struct buffer *script)
{
	buffer_add_text(script, "#!/bin/sh\n" NOTICE "exec");
	for (size_t i = 0; i < command->count; i++)
		text_add_shell_word(script, command->items[i]);
	buffer_add_text(script, " \"$@\"\n");
}

static int format_docker(const char *path, const char *name, const char *script,
			 struct buffer *settings, struct error *err)
{
	struct stat status;
	bool is_new = stat(path, &status) < 0 ? errno == ENOENT : status.st_size == 0;
	auto_json json_t *daemon = is_new ? mem_check(json_object()) : oci_json_read(path, err);

	if (!daemon)
		return -1;
	if (json_object_set_new(oci_json_member(daemon, "runtimes", JSON_OBJECT), name,
				json_pack("{ss}", "path", script)) < 0)
		return error_set(err, "%s: runtimes is not an object", path);
	oci_json_format(daemon, settings);
	return 0;
}

static void format_podman(const char *name, const char *script, struct buffer *settings)
{
	auto_json json_t *list = mem_check(json_pack("[o]", json_of_text(script)));

	/* JSON's arrays of strings are TOML's too. */
	buffer_printf(settings, NOTICE "[engine.runtimes]\n\"%s\" = ", name);
	oci_json_format(list, settings);
}

static char *settings_folder(void)
{
	return dirs_is_root() ? mem_strdup("/etc") : dirs_config_folder();
}

int install_runtime(const char *engine, const char *name, const struct strings *command,
		    struct strings *written, struct error *err)
{
	auto_free char *folder = settings_folder(), *script_path = NULL, *settings_path = NULL;
	auto_buffer struct buffer script = { 0 }, settings = { 0 };

	if (!folder)
		return error_set(err, "neither XDG_CONFIG_HOME nor HOME is set");
	if (registry_check_name(name, err) < 0)
		return error_prefix(err, "--name follows the rules for a task's name");
	script_path = mem_printf("%s/outgate/%s/%s", folder, engine, name);
	if (strcmp(engine, "docker") == 0) {
		settings_path = mem_printf("%s/docker/daemon.json", folder);
		if (format_docker(settings_path, name, script_path, &settings, err) < 0)
			return -1;
	} else if (strcmp(engine, "podman") == 0) {
		settings_path = mem_printf("%s/containers/containers.conf.d/%s.conf", folder, name);
		format_podman(name, script_path, &settings);
	} else if (strcmp(engine, "buildkit") != 0) {
		return error_set(
			err, "--install takes docker or podman, or buildkit for builds, not '%s'",
			engine);
	}
	format_script(command, &script);
	if (replace_file(script_path, buffer_view(&script), 0755, written, err) < 0)
		return -1;
	if (!settings_path)
		return 0;
	return replace_file(settings_path, buffer_view(&settings), 0644, written, err);
}

void install_list_wrappers(struct strings *paths)
{
	static const char *const engines[] = { "docker", "podman", "buildkit" };
	auto_free char *settings = settings_folder();

	for (size_t i = 0; settings && i < ARRAY_SIZE(engines); i++) {
		auto_free char *folder = mem_printf("%s/outgate/%s", settings, engines[i]);
		auto_with(strings_free) struct strings names = { 0 };

		file_list(AT_FDCWD, folder, &names);
		for (size_t j = 0; j < names.count; j++)
			strings_take(paths, mem_printf("%s/%s", folder, names.items[j]));
	}
}

char *install_find_program(const char *name, struct error *err)
{
	const char *search = getenv("PATH");
	struct cursor rest = cursor_of_text(search ? search : ""), folder;

	if (strchr(name, '/') && access(name, X_OK) == 0)
		return file_absolute(name, err);
	while (!strchr(name, '/') && cursor_split(&rest, ':', &folder)) {
		auto_free char *path = mem_printf("%.*s/%s", (int)folder.size, folder.data, name);

		if (access(path, X_OK) == 0)
			return file_absolute(path, err);
	}
	error_set(err, "cannot find the runtime %s; install it, or give its path", name);
	return NULL;
}
