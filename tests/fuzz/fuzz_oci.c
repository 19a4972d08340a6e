/*
 * The input is read three ways: as a container's configuration, as its options file, and as a
 * runtime's command line, with a NUL after each word.
 */
#include "gateway/runtime/oci/invocation.h"
#include "gateway/runtime/oci/oci_json.h"
#include "gateway/runtime/oci/options.h"
#include "gateway/runtime/oci/spec_fit.h"
#include "tests/fuzz/fuzz.h"

static void check_reads_back(const json_t *document)
{
	auto_buffer struct buffer text = { 0 };
	auto_json json_t *again = NULL;
	struct error err;

	oci_json_format(document, &text);
	again = oci_json_parse(buffer_view(&text), "again", &err);
	fuzz_must(json_equal(document, again));
}

static json_t *last_of(const json_t *array)
{
	return json_array_get(array, json_array_size(array) - 1);
}

static void check_fitted(json_t *spec)
{
	json_t *env = json_object_get(json_object_get(spec, "process"), "env"), *entry;
	json_t *hook = last_of(json_object_get(json_object_get(spec, "hooks"), "createRuntime"));
	auto_with(spec_files_free) struct spec_files left = { 0 };
	struct error err;
	size_t i;

	fuzz_must(strcmp(json_get_text(hook, "path"), "/hook") == 0);
	json_array_foreach(env, i, entry)
		if (json_is_string(entry) && strncmp(json_string_value(entry), "TOKEN=", 6) == 0)
			fuzz_must(i == json_array_size(env) - 1);
	fuzz_must(strcmp(json_string_value(last_of(env)), "TOKEN=placeholder") == 0);
	fuzz_must(spec_check_network(spec, &err) == 0);
	fuzz_must(spec_take_files(spec, &left, &err) == 0 && !left.policy && !left.options);
	check_reads_back(spec);
}

static void fuzz_spec(struct cursor input)
{
	auto_with(spec_files_free) struct spec_files files = { 0 };
	auto_with(strings_free) struct strings hook = { 0 };
	struct error err;
	auto_json json_t *spec = oci_json_parse(input, "input", &err);
	auto_json json_t *task =
		json_pack("{ss s{ss}}", "resolv_conf", "/resolv", "env", "TOKEN", "placeholder");

	if (!spec)
		return;
	check_reads_back(spec);
	spec_anchor(spec, "/bundle");
	strings_add(&hook, "/hook");
	if (spec_check_network(spec, &err) == 0 && spec_take_files(spec, &files, &err) == 0 &&
	    spec_fit(spec, task, &hook, &err) == 0)
		check_fitted(spec);
}

static void fuzz_options(struct cursor input)
{
	auto_with(strings_free) struct strings words = { 0 };
	struct error err;

	if (oci_options_parse(input, "input", &words, &err) < 0)
		return;
	for (size_t i = 0; i < words.count; i++) {
		struct cursor word = cursor_of_text(words.items[i]);

		fuzz_must(cursor_accept(&word, "--task=") || cursor_accept(&word, "--label=") ||
			  cursor_accept(&word, "--publish="));
	}
}

static void fuzz_command_line(struct cursor input)
{
	auto_with(invocation_free) struct invocation call = { 0 };
	auto_with(strings_free) struct strings words = { 0 };
	struct error err;

	strings_add(&words, "runc");
	for (struct cursor word; cursor_split(&input, '\0', &word);)
		strings_take(&words, mem_strndup(word.data, word.size));
	if (invocation_parse(words.items, &call, &err) < 0)
		return;
	/* No word is lost but those that name the input. */
	fuzz_must((call.options.count + call.operands.count < words.count) == (call.input != NULL));
}

static void fuzz(struct cursor input)
{
	fuzz_spec(input);
	fuzz_options(input);
	fuzz_command_line(input);
}
