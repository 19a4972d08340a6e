/*
 * Another tool's configuration, in the format that the first byte chooses. A policy takes every
 * statement that comes out, and none can add a line to the file that is written.
 */
#include "policy/import/import.h"
#include "policy/import/reader.h"
#include "tests/fuzz/fuzz.h"

static const struct import_format *choose_format(uint8_t choice)
{
	size_t count = 1;

	while (import_formats[count].name)
		count++;
	return &import_formats[choice % count];
}

/* It could be any file of the machine. */
static bool names_a_file(const struct import_format *format, struct cursor text)
{
	return format->read == import_squid &&
	       (cursor_find(text, "include") || cursor_find(text, "\"") || cursor_find(text, "'") ||
		cursor_find(text, "\\\n") || cursor_find(text, "\\\r"));
}

static void check_result(const struct import *import)
{
	struct error err;

	for (size_t i = 0; i < import->remark_count; i++)
		assert(!strpbrk(import->remarks[i].text, "\r\n\033"));
	for (size_t i = 0; i < import->rule_count; i++) {
		const char *statement = import->rules[i].statement;
		struct policy *policy = policy_new();

		assert(!statement || !strpbrk(statement, "\r\n\033#"));
		fuzz_must(!statement ||
			  policy_add_statement(policy, "input", statement, &err) == 0);
		policy_free(policy);
	}
}

static void fuzz(struct cursor input)
{
	auto_with(import_free) struct import import = { 0 };
	struct strings paths = { 0 };
	struct error err;
	uint8_t choice;

	if (!cursor_u8(&input, &choice) || names_a_file(choose_format(choice), input))
		return;
	strings_add(&paths, fuzz_file(input));
	if (import_files(&import, choose_format(choice), &paths, &err) == 0)
		check_result(&import);
	strings_free(&paths);
}
