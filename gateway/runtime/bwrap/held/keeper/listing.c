#include "gateway/runtime/bwrap/held/keeper/listing.h"

#include <dirent.h>
#include <fcntl.h>

#include "base/host_path.h"
#include "gateway/runtime/bwrap/held/keeper/copies.h"
#include "gateway/runtime/bwrap/held/keeper/place.h"

#define BATCH_SIZE 32768

static bool has_copies(const struct keeper *keeper, const char *folder)
{
	size_t size = strlen(folder);

	for (size_t i = 0; i < keeper->copy_count; i++) {
		const char *path = keeper->copy_list[i]->path;

		if (strncmp(path, folder, size) == 0 && strrchr(path, '/') == path + size)
			return true;
	}
	return false;
}

/* Returns the size of what is left. */
static size_t correct(const struct keeper *keeper, const struct place *folder, char *batch,
		      size_t size)
{
	size_t kept = 0;

	for (size_t at = 0, length; at < size; at += length) {
		struct dirent64 *entry = (struct dirent64 *)(batch + at);
		auto_free char *path = path_join(folder->path, entry->d_name);

		length = entry->d_reclen;
		if (copies_find(keeper, path)) {
			entry->d_type = (unsigned char)IFTODT(
				tree_mode((struct node){ folder->folder, entry->d_name }));
			if (!entry->d_type)
				continue;
		}
		memmove(batch + kept, entry, length);
		kept += length;
	}
	return kept;
}

int listing_serve(struct caller *caller, int fd, uint64_t address, size_t size)
{
	_Alignas(struct dirent64) char batch[BATCH_SIZE] = { 0 };
	auto_place struct place folder = PLACE_NONE;
	bool found = place_of_file(caller, caller_find_fd(caller, fd), &folder) == 0 && folder.path;
	auto_close int open = -1;
	ssize_t got;
	size_t kept;

	if (!found || !has_copies(caller->keeper, folder.path) ||
	    (open = caller_copy_fd(caller, fd)) < 0) {
		caller_continue(caller);
		return 0;
	}
	do {
		got = getdents64(open, batch, size < sizeof(batch) ? size : sizeof(batch));
		if (got < 0)
			return -1;
		kept = correct(caller->keeper, &folder, batch, (size_t)got);
	} while (got && !kept);
	if (caller_write(caller, address, batch, kept) < 0)
		return -1;
	caller_answer(caller, (long)kept);
	return 0;
}
