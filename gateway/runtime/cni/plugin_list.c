#include "gateway/runtime/cni/plugin_list.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/file.h"

#define OWN_TYPE "outgate"

static json_t *plugins_of(const json_t *list)
{
	return json_object_get(list, "plugins");
}

/* The newest that the list offers and we speak, or -1. */
static int version_of(const json_t *list)
{
	const json_t *offered = json_object_get(list, "cniVersions"), *item;
	size_t i;

	for (int version = CNI_VERSION_COUNT - 1; version >= 0; version--) {
		if (cni_member_is(list, "cniVersion", cni_version_names[version]))
			return version;
		json_array_foreach(offered, i, item) {
			if (json_is_string(item) &&
			    !strcmp(json_string_value(item), cni_version_names[version]))
				return version;
		}
	}
	return -1;
}

static int check_list(json_t *list, struct error *err)
{
	const json_t *plugin;
	int version = version_of(list);
	size_t i;

	if (!json_get_text(list, "name") || !json_array_size(plugins_of(list)))
		return error_set(err, "it needs a \"name\", and at least one plugin");
	if (version < 0)
		return error_set(err, "it needs a cniVersion from %s to %s", cni_version_names[0],
				 cni_version_names[CNI_VERSION_COUNT - 1]);
	json_array_foreach(plugins_of(list), i, plugin) {
		const char *type = json_get_text(plugin, "type");

		if (!type || !*type || strchr(type, '/'))
			return error_set(err,
					 "each plugin needs a \"type\", which is a file's name");
	}
	json_object_set_new(list, "cniVersion", json_string(cni_version_names[version]));
	json_object_del(list, "cniVersions");
	return 0;
}

/* A file of any other ending than .conflist holds one plugin. */
static json_t *read_list(const char *path, struct error *err)
{
	auto_buffer struct buffer text = { 0 };
	auto_json json_t *list = NULL;
	struct cursor bytes;
	json_error_t fault;

	if (file_read(path, CNI_INPUT_MAX, &text, err) < 0)
		return NULL;
	bytes = buffer_view(&text);
	cursor_skip_bom(&bytes);
	list = json_loadb(bytes.size ? (const char *)bytes.data : "", bytes.size, 0, &fault);
	if (!list) {
		error_format(err, "%s:%d: %s", path, fault.line, fault.text);
		return NULL;
	}
	if (!cursor_ends_with(cursor_of_text(path), ".conflist"))
		json_object_set_new(list, "plugins", json_pack("[o]", json_copy(list)));
	if (check_list(list, err) == 0)
		return take_pointer(&list);
	error_format_prefix(err, "%s", path);
	return NULL;
}

static bool is_configuration(struct cursor name)
{
	return cursor_ends_with(name, ".conflist") || cursor_ends_with(name, ".conf") ||
	       cursor_ends_with(name, ".json");
}

json_t *plugin_list_load(const char *folder, struct error *err)
{
	auto_with(strings_free) struct strings names = { 0 };

	if (file_list(AT_FDCWD, folder, &names) < 0) {
		error_format_errno(err, "cannot list the delegate's folder, %s", folder);
		return NULL;
	}
	strings_sort(&names);
	for (size_t i = 0; i < names.count; i++) {
		auto_free char *path = mem_printf("%s/%s", folder, names.items[i]);
		auto_json json_t *list = NULL;
		struct stat status;

		if (!is_configuration(cursor_of_text(path)) ||
		    (stat(path, &status) == 0 && S_ISDIR(status.st_mode)))
			continue;
		list = read_list(path, err);
		if (!cni_find_item(plugins_of(list), "type", OWN_TYPE, NULL, NULL))
			return take_pointer(&list);
	}
	error_format(err, "%s has no network of the cluster's yet; is its CNI installed?", folder);
	return NULL;
}

static char *find_program(const struct plugin_call *call, const json_t *plugin, struct error *err)
{
	const char *type = json_get_text(plugin, "type"), *folders = call->path ? call->path : "";
	struct cursor rest = cursor_of_text(folders), folder;

	while (cursor_split(&rest, ':', &folder)) {
		auto_free char *path = mem_printf("%.*s/%s", (int)folder.size, folder.data, type);
		struct stat status;

		if (folder.size && stat(path, &status) == 0 && S_ISREG(status.st_mode))
			return take_pointer(&path);
	}
	error_format(err, "the plugin %s is not in CNI_PATH (%s)", type, folders);
	return NULL;
}

int plugin_list_find_programs(const struct plugin_call *call, struct error *err)
{
	for (size_t i = 0; i < json_array_size(plugins_of(call->list)); i++) {
		auto_free char *path =
			find_program(call, json_array_get(plugins_of(call->list), i), err);

		if (!path)
			return -1;
	}
	return 0;
}

/* Section 3, "Deriving request configuration from plugin configuration". */
static char *derive_request(const struct plugin_call *call, const json_t *plugin,
			    const json_t *previous)
{
	auto_json json_t *request = mem_check(json_deep_copy(plugin)), *granted = json_object();
	const char *name;
	json_t *wanted;

	json_object_set(request, "name", json_object_get(call->list, "name"));
	json_object_set(request, "cniVersion", json_object_get(call->list, "cniVersion"));
	if (previous)
		json_object_set_new(request, "prevResult", json_deep_copy(previous));
	json_object_foreach(json_object_get(request, "capabilities"), name, wanted) {
		if (json_is_true(wanted))
			json_object_set(granted, name, json_object_get(call->capabilities, name));
	}
	if (json_object_size(granted))
		json_object_set(request, "runtimeConfig", granted);
	return mem_check(json_dumps(request, JSON_COMPACT));
}

/* A runtime that gives up kills us and sends DEL, which a plugin still at its ADD would outlast. */
static _Noreturn void become_plugin(const struct plugin_call *call, const char *command,
				    char *program, const int streams[3])
{
	const char *const variables[][2] = {
		{ "CNI_COMMAND", command },   { "CNI_CONTAINERID", call->container_id },
		{ "CNI_NETNS", call->netns }, { "CNI_IFNAME", call->interface },
		{ "CNI_ARGS", call->args },   { "CNI_PATH", call->path },
	};

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (size_t i = 0; i < ARRAY_SIZE(variables); i++)
		setenv(variables[i][0], variables[i][1] ? variables[i][1] : "", 1);
	for (int fd = 0; fd < 3; fd++)
		dup2(streams[fd], fd);
	execv(program, (char *[]){ program, NULL });
	perror(program);
	_exit(127);
}

/* The streams are files, so that neither side waits for the other. Returns the wait status. */
static int run_program(const struct plugin_call *call, const char *command, char *program,
		       const char *request, struct buffer said[2], struct error *err)
{
	auto_close int in = memfd_create("request", MFD_CLOEXEC);
	auto_close int out = memfd_create("result", MFD_CLOEXEC);
	auto_close int complaint = memfd_create("complaint", MFD_CLOEXEC);
	const int streams[] = { in, out, complaint };
	pid_t child = -1;
	int status;

	if (in >= 0 && out >= 0 && complaint >= 0 &&
	    file_write_all(in, cursor_of_text(request)) == 0 && lseek(in, 0, SEEK_SET) == 0)
		child = fork();
	if (child == 0)
		become_plugin(call, command, program, streams);
	if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
		return error_errno(err, "cannot run it");
	for (size_t i = 0; i < 2; i++)
		if (lseek(streams[1 + i], 0, SEEK_SET) < 0 ||
		    file_read_fd(streams[1 + i], "its output", CNI_INPUT_MAX, &said[i], err) < 0)
			return -1;
	return status;
}

/* Section 5, "Error". A plugin that crashed has only its standard error to show. */
static int explain(int status, const json_t *answer, const char *complaint, struct error *err)
{
	const char *message = json_get_text(answer, "msg"),
		   *details = json_get_text(answer, "details");

	if (message)
		return error_set(err, "%s%s%s", message, details ? "; " : "",
				 details ? details : "");
	if (!status)
		return error_set(err, "it printed no result");
	return error_set(err, "it %s %d: %s",
			 WIFEXITED(status) ? "exited with status" : "died of signal",
			 WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status), complaint);
}

/* Replaces *result, unless `result` is NULL or the plugin fails. */
static int run(const struct plugin_call *call, const char *command, size_t index,
	       const json_t *previous, json_t **result, struct error *err)
{
	const json_t *plugin = json_array_get(plugins_of(call->list), index);
	auto_free char *program = find_program(call, plugin, err);
	auto_free char *request = derive_request(call, plugin, previous);
	struct buffer said[2] = { 0 };
	int status = program ? run_program(call, command, program, request, said, err) : -1;
	auto_json json_t *answer = json_loads(buffer_text(&said[0]), 0, NULL);
	bool failed = status || (result && !json_is_object(answer));

	if (failed && status >= 0)
		explain(status, answer, buffer_text(&said[1]), err);
	buffer_free(&said[0]);
	buffer_free(&said[1]);
	if (failed)
		return error_prefix(err, "%s of the cluster's plugin %s", command,
				    json_get_text(plugin, "type"));
	if (result) {
		json_decref(*result);
		*result = take_pointer(&answer);
	}
	return 0;
}

int plugin_list_add(const struct plugin_call *call, json_t **result, struct error *err)
{
	for (size_t i = 0; i < json_array_size(plugins_of(call->list)); i++)
		if (run(call, "ADD", i, *result, result, err) < 0)
			return -1;
	return 0;
}

int plugin_list_del(const struct plugin_call *call, const json_t *result, struct error *err)
{
	const json_t *previous = version_of(call->list) >= CNI_0_4_0 ? result : NULL;
	int outcome = 0;
	struct error failure;

	for (size_t i = json_array_size(plugins_of(call->list)); i--;)
		if (run(call, "DEL", i, previous, NULL, &failure) < 0)
			outcome = error_set(err, "%s", failure.text);
	return outcome;
}

static int run_all(const struct plugin_call *call, const char *command, const json_t *previous,
		   struct error *err)
{
	for (size_t i = 0; i < json_array_size(plugins_of(call->list)); i++)
		if (run(call, command, i, previous, NULL, err) < 0)
			return -1;
	return 0;
}

int plugin_list_check(const struct plugin_call *call, const json_t *result, struct error *err)
{
	if (version_of(call->list) < CNI_0_4_0 ||
	    json_is_true(json_object_get(call->list, "disableCheck")))
		return 0;
	return run_all(call, "CHECK", result, err);
}

int plugin_list_status(const struct plugin_call *call, struct error *err)
{
	return version_of(call->list) < CNI_1_1_0 ? 0 : run_all(call, "STATUS", NULL, err);
}
