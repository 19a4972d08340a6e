#include <sys/xattr.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "gateway/monitor/selinux.h"
#include "tests/unit/unit.h"

#define COMMON "system_u:object_r:container_file_t:s0"

static void share(const char *path, const char *label, const char *expected)
{
	char found[256] = "";
	struct error err;

	assert_int_equal(selinux_share(path, label, &err), 0);
	assert_true(getxattr(path, "security.selinux", found, sizeof(found) - 1) > 0);
	assert_string_equal(found, expected);
}

/* Without SELinux a label is just an attribute, which root may set. */
TEST(a_file_of_several_containers_has_no_categories)
{
	char path[] = "/tmp/selinux-XXXXXX";
	auto_close int fd = geteuid() == 0 ? mkstemp(path) : -1;

	if (fd < 0)
		skip();
	share(path, COMMON ":c1,c2", COMMON ":c1,c2");
	share(path, COMMON ":c1,c2", COMMON ":c1,c2");
	share(path, COMMON ":c3,c4", COMMON);
	share(path, COMMON ":c5,c6", COMMON);
	unlink(path);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_file_of_several_containers_has_no_categories),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
