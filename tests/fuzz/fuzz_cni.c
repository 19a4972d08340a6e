/*
 * A request to the CNI plugin: CNI_COMMAND and CNI_ARGS on a line each, then the configuration.
 * What a pod says never becomes more than one part of a path, every word is an option that the
 * configuration may set, and CHECK accepts the result of ADD.
 */
#include "gateway/runtime/cni/result.h"
#include "gateway/runtime/cni/settings.h"
#include "tests/fuzz/fuzz.h"

static bool stays_in_its_folder(const char *name)
{
	return !name || (name[0] && name[0] != '.' && !strchr(name, '/'));
}

static void check_settings(const struct cni_request *request)
{
	auto_with(cni_settings_free) struct cni_settings settings = { 0 };
	struct error err;

	if (cni_settings_read(&settings, request, &err))
		return;
	assert(stays_in_its_folder(settings.pod_namespace));
	assert(stays_in_its_folder(settings.pod_policy));
	assert(!settings.pod_policy ||
	       (settings.pod_namespace && settings.policy_folder[0] == '/'));
	for (size_t i = 0; i < settings.words.count; i++) {
		struct cursor word = cursor_of_text(settings.words.items[i]);

		fuzz_must(cursor_accept(&word, "--"));
		fuzz_must(!cursor_accept(&word, "allow") && !cursor_accept(&word, "secret"));
	}
}

static void check_result(struct cni_request *request)
{
	const struct cni_link_state survey = {
		true, "02:6f:75:74:00:02", 1500, { { true, true }, { true, true } }
	};
	struct error err;
	bool had_ours;

	if (cni_result_check_previous(request, &err))
		return;
	had_ours = cni_find_item(
		json_object_get(json_object_get(request->config, "prevResult"), "interfaces"),
		"name", request->interface, NULL, NULL);
	json_object_set_new(request->config, "prevResult", cni_result_make(request, &survey));
	fuzz_must(cni_result_compare(request, &survey, &err) == 0 || had_ours ||
		  request->version < CNI_0_3_0);
}

static char *take_line(struct cursor *input)
{
	struct cursor line;

	return cursor_until(input, '\n', &line) ? mem_strndup(line.data, line.size) : NULL;
}

static void fuzz(struct cursor input)
{
	auto_free char *command = take_line(&input);
	auto_free char *args = take_line(&input);
	auto_with(cni_request_free) struct cni_request request = { command, "container",
								   "/run/netns/pod", "eth0", args };
	struct error err;

	if (cni_request_read(&request, input, &err) || request.operation == CNI_VERSION)
		return;
	check_settings(&request);
	check_result(&request);
}
