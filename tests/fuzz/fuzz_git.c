/* The host's git configuration and, after a NUL, the workload's copy of it. Or an index. */
#include "tests/fuzz/fuzz.h"

#include "gateway/runtime/bwrap/git/index.h"
#include "gateway/runtime/bwrap/git/steps.h"
#include "tests/unit/git_model.h"

static void check_change(void *unused, const char *path, const char *old, const char *new)
{
	assert(strcmp(old, new) != 0 && !git_path_is_forged(cursor_of_text(path)));
}

static void fuzz(struct cursor input)
{
	auto_git_config struct git_config host = { 0 }, copy = { 0 };
	auto_buffer struct buffer steps = { 0 }, again = { 0 };
	struct cursor first, none = cursor_of_text("");

	git_index_is_forged(input, 20);
	if (git_index_compare(none, input, 20, check_change, NULL))
		assert(git_index_compare(input, input, 20, check_change, NULL));
	git_add_inert_steps(&steps, "git-rebase-todo", input, none);
	assert(git_add_inert_steps(&again, "git-rebase-todo", buffer_view(&steps), none));
	if (!cursor_split(&input, '\0', &first) || !model_parses(&host, first))
		return;
	assert(model_reads_back(&host));
	if (model_parses(&copy, input))
		assert(model_merges_safely(&host, &copy));
}
