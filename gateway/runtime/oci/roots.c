#include "gateway/runtime/oci/roots.h"

#include <fcntl.h>
#include <glob.h>
#include <linux/openat2.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/host_path.h"
#include "gateway/shared/trust_store.h"

static char *path_of(int fd)
{
	auto_free char *link = mem_printf("/proc/self/fd/%d", fd);

	return realpath(link, NULL);
}

/*
 * Its path in the container, if it is of that type. The image's links are followed as the container
 * would follow them, so none leads to the host.
 */
static char *resolve(int root, const char *path, mode_t type)
{
	struct open_how how = { O_PATH | O_CLOEXEC, 0, RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	auto_close int fd = path_open_how(root, path, how);
	auto_free char *top = fd < 0 ? NULL : path_of(root), *whole = top ? path_of(fd) : NULL;
	struct stat status;

	if (!whole || fstat(fd, &status) < 0 || (status.st_mode & S_IFMT) != type ||
	    !path_within(whole, top))
		return NULL;
	return mem_strdup(top[1] ? whole + strlen(top) : whole);
}

static void add_if_file(int root, const char *path, struct strings *found)
{
	auto_free char *inside = resolve(root, path, S_IFREG);

	if (inside && found->count < ROOTS_FOUND_MAX)
		strings_add(found, inside);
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

char *roots_find_anchors(const char *root)
{
	auto_close int folder = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
	auto_free char *inside = resolve(folder, TRUST_ANCHORS, S_IFDIR);

	if (!inside || !inside[0] || faccessat(folder, inside + 1, W_OK, 0) < 0)
		return NULL;
	return take_pointer(&inside);
}
