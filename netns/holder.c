#include "netns/holder.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/host_path.h"

static bool leads_there(const struct holder *holder)
{
	struct stat found;

	return holder->path && stat(holder->path, &found) == 0 &&
	       file_is_same(&found, &holder->netns);
}

bool holder_remains(struct holder *holder)
{
	auto_with(strings_free) struct strings names = { 0 };

	/* Only a listing that worked can show that nobody is left. */
	if (leads_there(holder) || file_list(AT_FDCWD, "/proc", &names) < 0)
		return true;
	for (size_t i = 0; i < names.count; i++) {
		long pid = strtol(names.items[i], NULL, 10);

		if (!pid || pid == holder->ours)
			continue;
		free(holder->path);
		holder->path = mem_printf("/proc/%ld/ns/net", pid);
		if (leads_there(holder))
			return true;
	}
	return false;
}

bool holder_find(struct holder *holder, int netns, pid_t ours)
{
	auto_free char *link = mem_printf("/proc/self/fd/%d", netns);

	*holder = (struct holder){ .ours = ours, .path = path_read_link(link) };
	return fstat(netns, &holder->netns) == 0 && holder_remains(holder);
}
