/* The CNI plugin's entry. A result or an error is one JSON object, on standard output. */
#include "gateway/runtime/cni/plugin.h"

#include "base/file.h"
#include "base/text.h"
#include "gateway/options/command.h"
#include "gateway/runtime/cni/operations.h"

/* Section 5: an answer has the version that was asked for. */
static const char *version_in_use(const struct cni_request *request)
{
	const char *given = json_get_text(request->config, "cniVersion");

	return given ? given : cni_version_names[CNI_VERSION_COUNT - 1];
}

static enum cni_code print_versions(const struct cni_request *request, struct error *err)
{
	auto_json json_t *answer = mem_check(
		json_pack("{ss s[]}", "cniVersion", version_in_use(request), "supportedVersions"));

	for (size_t i = 0; i < CNI_VERSION_COUNT; i++)
		json_array_append_new(json_object_get(answer, "supportedVersions"),
				      json_string(cni_version_names[i]));
	cli_print_json(answer);
	return CNI_OK;
}

/* Runtimes decode the message, and show it on terminals. */
static void print_error(const struct cni_request *request, enum cni_code code,
			const struct error *err)
{
	auto_free char *message = text_printable(err->text);
	auto_json json_t *answer =
		mem_check(json_pack("{ss si ss}", "cniVersion", version_in_use(request), "code",
				    (int)code, "msg", message));

	cli_print_json(answer);
}

static enum cni_code serve(struct cni_request *request, struct error *err)
{
	static enum cni_code (*const operations[])(const struct cni_request *, struct error *) = {
		[CNI_ADD] = cni_add,	   [CNI_DEL] = cni_del, [CNI_CHECK] = cni_check,
		[CNI_STATUS] = cni_status, [CNI_GC] = cni_gc,	[CNI_VERSION] = print_versions,
	};
	auto_buffer struct buffer input = { 0 };
	enum cni_code code;

	if (file_read_fd(STDIN_FILENO, "standard input", CNI_INPUT_MAX, &input, err) < 0)
		return CNI_IO_FAILURE;
	code = cni_request_read(request, buffer_view(&input), err);
	return code ? code : operations[request->operation](request, err);
}

int cni_main(void)
{
	auto_with(cni_request_free) struct cni_request request = {
		.command = getenv("CNI_COMMAND"),
		.container_id = getenv("CNI_CONTAINERID"),
		.netns = getenv("CNI_NETNS"),
		.interface = getenv("CNI_IFNAME"),
		.args = getenv("CNI_ARGS"),
		.path = getenv("CNI_PATH"),
	};
	struct error err;
	enum cni_code code = serve(&request, &err);

	if (code)
		print_error(&request, code, &err);
	return code ? STATUS_NO : STATUS_OK;
}
