/* The commands of a git push: any split reads alike, and no command hides among what was read. */
#include "gateway/http/receive_pack.h"
#include "policy/push.h"
#include "tests/fuzz/fuzz.h"

static enum parse trickle(struct receive_pack *push, struct cursor input)
{
	struct cursor in = cursor_of(input.data, 0);
	enum parse parse = PARSE_MORE;

	for (size_t i = 0; i < input.size && parse == PARSE_MORE; i++) {
		in.size++;
		parse = receive_pack_read(push, &in);
	}
	return parse;
}

/* As a lax server would: the packets before the first flush that begin with two object ids. */
static size_t count_commands(struct cursor input)
{
	char digits[5] = "";
	struct cursor line;
	size_t count = 0;

	while (cursor_copy(&input, digits, 4) &&
	       cursor_take(&input, strtoul(digits, NULL, 16) - 4, &line)) {
		auto_free char *text = mem_strndup(line.data, line.size);
		size_t size = strspn(text, "0123456789abcdefABCDEF");

		count += (size == 40 || size == 64) && text[size] == ' ';
	}
	return count;
}

static void fuzz(struct cursor input)
{
	auto_with(receive_pack_free) struct receive_pack whole = { 0 }, split = { 0 };
	auto_buffer struct buffer report = { 0 };
	struct cursor rest = input;
	enum parse parse = receive_pack_read(&whole, &rest);

	fuzz_must(parse == trickle(&split, input));
	assert(whole.refs.count == split.refs.count);
	if (parse != PARSE_DONE)
		return;
	assert(whole.refs.count == count_commands(input));
	for (size_t i = 0; i < whole.refs.count; i++) {
		struct cursor ref = cursor_of_text(whole.refs.items[i]);

		cursor_accept(&ref, ":");
		assert(push_is_ref(ref) && strcmp(whole.refs.items[i], split.refs.items[i]) == 0);
	}
	receive_pack_refuse(&whole, NULL, "why", cursor_of_text("message\n"), &report);
	assert(cursor_ends_with(buffer_view(&report), "0000"));
}
