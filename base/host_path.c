#include "base/host_path.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/cursor.h"

#define LINKS_MAX 40 /* as the kernel has it */

bool path_within(const char *path, const char *folder)
{
	size_t size = strlen(folder);

	return size == 1 ||
	       (strncmp(path, folder, size) == 0 && (path[size] == '/' || path[size] == '\0'));
}

char *path_join(const char *folder, const char *name)
{
	if (name[0] == '/')
		return mem_strdup(name);
	return mem_printf("%s/%s", strcmp(folder, "/") == 0 ? "" : folder, name);
}

char *path_parent(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash && slash != path ? mem_strndup(path, (size_t)(slash - path)) : mem_strdup("/");
}

bool path_is_dots(const char *name)
{
	return strcmp(name, ".") == 0 || strcmp(name, "..") == 0;
}

bool path_is_link(const char *path)
{
	struct stat status;

	return lstat(path, &status) == 0 && S_ISLNK(status.st_mode);
}

char *path_read_link(const char *path)
{
	char target[PATH_MAX];
	ssize_t size = readlink(path, target, sizeof(target));

	return size > 0 ? mem_strndup(target, (size_t)size) : NULL;
}

static void move_end(struct path_trail *trail, char *end)
{
	free(trail->end);
	trail->end = end;
}

static void follow(struct path_trail *trail, const char *path, unsigned int *links);

static void step(struct path_trail *trail, const char *name, unsigned int *links)
{
	auto_free char *target = NULL;

	move_end(trail, path_join(trail->end, name));
	target = path_read_link(trail->end);
	if (!target && errno != EINVAL) {
		trail->error = errno;
		return;
	}
	strings_add(&trail->steps, trail->end);
	if (target && ++*links > LINKS_MAX) {
		trail->error = ELOOP;
	} else if (target) {
		move_end(trail, path_parent(trail->end));
		follow(trail, target, links);
	}
}

static void follow(struct path_trail *trail, const char *path, unsigned int *links)
{
	struct cursor rest = cursor_of_text(path), part;

	if (path[0] == '/')
		move_end(trail, mem_strdup("/"));
	while (cursor_split(&rest, '/', &part)) {
		auto_free char *name = mem_strndup(part.data, part.size);

		if (!name[0] || strcmp(name, ".") == 0)
			continue;
		if (trail->error)
			trail->cut_short = true;
		else if (strcmp(name, "..") == 0)
			move_end(trail, path_parent(trail->end));
		else
			step(trail, name, links);
	}
}

void path_trace(const char *path, struct path_trail *trail)
{
	unsigned int links = 0;

	*trail = (struct path_trail){ .end = mem_strdup("/") };
	follow(trail, path, &links);
}

void path_trail_free(struct path_trail *trail)
{
	strings_free(&trail->steps);
	free(take_pointer(&trail->end));
}

/* A folder cannot be replaced from inside, so to enter it and leave at once by ".." is safe. */
static bool holds_step(const char *folder, const char *step, const char *end)
{
	return path_within(step, folder) &&
	       (strcmp(step, folder) != 0 || !end || path_within(end, folder));
}

const char *path_trail_holder(const struct path_trail *trail, const struct strings *folders)
{
	for (size_t i = 0; i < trail->steps.count; i++)
		for (size_t j = 0; j < folders->count; j++)
			if (holds_step(folders->items[j], trail->steps.items[i], trail->end))
				return folders->items[j];
	return NULL;
}

int path_open(int root, const char *path)
{
	struct open_how how = {
		.flags = O_PATH | O_NOFOLLOW | O_CLOEXEC,
		.resolve = RESOLVE_NO_SYMLINKS | (root == AT_FDCWD ? 0 : RESOLVE_IN_ROOT),
	};

	return path_open_how(root, path, how);
}

int path_open_how(int folder, const char *path, struct open_how how)
{
	return (int)syscall(SYS_openat2, folder, path, &how, sizeof(how));
}
