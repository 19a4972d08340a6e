#include "gateway/runtime/oci/roots.h"

#include <fcntl.h>
#include <glob.h>
#include <linux/openat2.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/cursor.h"
#include "base/host_path.h"
#include "gateway/shared/trust_store.h"

static char *path_of(int fd)
{
	auto_free char *link = mem_printf("/proc/self/fd/%d", fd);

	return realpath(link, NULL);
}

/* The image's links are followed as the container would follow them, so none leads to the host. */
static void add_if_file(int root, const char *path, struct strings *found)
{
	struct open_how how = { O_PATH | O_CLOEXEC, 0, RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	auto_close int fd = path_open_how(root, path, how);
	auto_free char *top = path_of(root), *whole = path_of(fd);
	struct cursor inside = cursor_of_text(whole ? whole : "");
	struct stat status;

	if (!top || !whole || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
		return;
	if (found->count < ROOTS_FOUND_MAX &&
	    (strcmp(top, "/") == 0 || cursor_accept(&inside, top)))
		strings_add(found, (const char *)inside.data);
}

static void find(int root, const char *const *patterns, struct strings *found)
{
	auto_free char *top = mem_printf("/proc/self/fd/%d", root);

	for (; *patterns; patterns++) {
		auto_free char *pattern = mem_printf("%s%s", top, *patterns);
		glob_t matches = { 0 };

		if (glob(pattern, GLOB_NOMAGIC, NULL, &matches) == 0)
			for (size_t i = 0; i < matches.gl_pathc && i < ROOTS_FOUND_MAX; i++)
				add_if_file(root, matches.gl_pathv[i] + strlen(top), found);
		globfree(&matches);
	}
}

void roots_find(const char *root, struct strings *bundles, struct strings *stores)
{
	auto_close int folder = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (folder < 0)
		return;
	find(folder, trust_bundle_paths, bundles);
	find(folder, trust_java_store_paths, stores);
}
