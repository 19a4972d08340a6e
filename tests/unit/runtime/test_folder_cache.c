#include "tests/unit/unit.h"

#include "gateway/runtime/bwrap/git/folder_cache.h"

#define MS 1000000L

static bool is_kept(struct timespec changed)
{
	struct folder_cache cache = { .begun = { 100, 20 * MS } };
	bool kept;

	folder_cache_add(&cache, &(struct stat){ .st_ctim = changed }, "a/", 1);
	kept = cache.kept.size > 0;
	folder_cache_free(&cache);
	return kept;
}

static void a_folder_that_could_change_within_its_tick_is_not_kept(void **state)
{
	assert_true(is_kept((struct timespec){ 1, 1 }));
	assert_true(is_kept((struct timespec){ 99, 900 * MS }));
	assert_false(is_kept((struct timespec){ 99, 990 * MS }));
	assert_false(is_kept((struct timespec){ 100, 10 * MS }));
	assert_false(is_kept((struct timespec){ 100, 900 * MS }));
	assert_false(is_kept((struct timespec){ 101, 1 }));
	assert_false(is_kept((struct timespec){ 99, 0 }));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_folder_that_could_change_within_its_tick_is_not_kept),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
