#include "tests/unit/unit.h"

#include "base/cleanup.h"
#include "base/map.h"
#include "base/set.h"

struct value {
	const char *key;
	int number;
};

static int released;

static void release(void *entry)
{
	released += ((struct value *)entry)->number;
}

TEST(a_set_finds_what_it_holds)
{
	struct value values[] = { { "b", 1 }, { "a", 10 }, { "c", 100 } };
	struct set set = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(values); i++)
		set_add(&set, &values[i], set_by_text);
	set_remove(&set, &values[0], set_by_text);
	assert_null(set_find(&set, &(const char *){ "b" }, set_by_text));
	assert_ptr_equal(set_find(&set, &(const char *){ "a" }, set_by_text), &values[1]);
	set_clear(&set, release);
	assert_int_equal(released, 110);
	assert_null(set_find(&set, &values[1], set_by_text));
}

TEST(a_map_copies_its_keys_and_keeps_their_order)
{
	auto_with(map_free) struct map map = { 0 };
	char key[] = "z";
	struct value *first = map_get(&map, key, sizeof(*first));

	key[0] = 'a';
	assert_null(map_find(&map, key));
	assert_ptr_not_equal(map_get(&map, key, sizeof(*first)), first);
	assert_ptr_equal(map_get(&map, "z", sizeof(*first)), first);
	assert_int_equal(first->number, 0);
	assert_int_equal(map.count, 2);
	assert_ptr_equal(map.items[0], first);
}

static bool is_odd(void *value, void *context)
{
	return ((struct value *)value)->number % 2;
}

TEST(a_large_map_finds_and_sweeps_as_a_small_one_does)
{
	auto_with(map_free) struct map map = { 0 };
	char key[16];

	for (int i = 0; i < 5000; i++) {
		snprintf(key, sizeof(key), "%d", i);
		((struct value *)map_get(&map, key, sizeof(struct value)))->number = i;
	}
	map_sweep(&map, is_odd, NULL);
	for (int i = 0; i < 5000; i++) {
		snprintf(key, sizeof(key), "%d", i);
		assert_ptr_equal(map_find(&map, key), i % 2 ? NULL : map.items[i / 2]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_set_finds_what_it_holds),
		cmocka_unit_test(a_large_map_finds_and_sweeps_as_a_small_one_does),
		cmocka_unit_test(a_map_copies_its_keys_and_keeps_their_order),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
