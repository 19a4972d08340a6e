#include "gateway/runtime/bwrap/git/folder_cache.h"

#include <fcntl.h>
#include <time.h>

#include "base/file.h"
#include "base/host_path.h"
#include "gateway/runtime/bwrap/git/config/files.h"
#include "gateway/runtime/bwrap/git/plumbing.h"
#include "gateway/runtime/bwrap/held/store/store.h"
#include "gateway/runtime/bwrap/held/store/tree.h"

/* Shares take turns in these many files. */
#define SLOTS 61
#define FILE_MAX (1 << 28)
/* In entries read, of which these many take about half a millisecond. */
#define WORTH_SAVING 2000
#define WORK_OF_OPEN 20
/* Above any tick of the clock that stamps files. */
#define TICK_NS 50000000LL
#define KEY_SIZE 72
/* The table has a place for so many bytes of the file, which is about three for a folder. */
#define BYTES_PER_PLACE 12
#define PROBES_MAX 16

static void write_key(char *key, const struct stat *folder)
{
	snprintf(key, KEY_SIZE, "%llx %llx %llx %lx", (unsigned long long)folder->st_ino,
		 (unsigned long long)folder->st_dev, (unsigned long long)folder->st_ctim.tv_sec,
		 folder->st_ctim.tv_nsec);
}

/* The place that has the key, or an empty one for it. With neither, the folder is just read. */
static const char **find_place(const struct folder_cache *cache, const char *key, uint64_t inode)
{
	size_t first = (size_t)(inode * 0x9e3779b97f4a7c15 >> 32);

	for (size_t i = 0; cache->key_count && i < PROBES_MAX; i++) {
		const char **place = &cache->keys[(first + i) % cache->key_count];

		if (!*place || strcmp(*place, key) == 0)
			return place;
	}
	return NULL;
}

/* A crash may leave zeros in the file, which would cut a listing short. They give an empty key. */
static bool load_listings(struct folder_cache *cache)
{
	struct cursor rest = buffer_view(&cache->loaded), key, text;

	cache->key_count = rest.size / BYTES_PER_PLACE + 1;
	cache->keys = mem_alloc(cache->key_count * sizeof(*cache->keys));
	while (rest.size) {
		const char **place, *start = (const char *)rest.data;

		if (!cursor_until(&rest, '\0', &key) || !key.size ||
		    !cursor_until(&rest, '\0', &text))
			return false;
		place = find_place(cache, start, strtoull(start, NULL, 16));
		if (place)
			*place = start;
	}
	return true;
}

void folder_cache_open(struct folder_cache *cache, const char *kind, const struct stat *share)
{
	struct error ignored;
	auto_free char *home = store_home(&ignored);

	*cache = (struct folder_cache){ 0 };
	clock_gettime(CLOCK_REALTIME, &cache->begun);
	if (!home)
		return;
	cache->path = mem_printf("%s/%s-%lu", home, kind, (unsigned long)(share->st_ino % SLOTS));
	git_read_up_to(cache->path, FILE_MAX, &cache->loaded);
	if (!load_listings(cache))
		cache->key_count = 0;
}

const char *folder_cache_find(struct folder_cache *cache, const struct stat *folder)
{
	const char **place, *listing;
	char key[KEY_SIZE];

	write_key(key, folder);
	place = find_place(cache, key, folder->st_ino);
	if (!place || !*place)
		return NULL;
	listing = *place + strlen(key) + 1;
	git_add_path(&cache->kept, key);
	git_add_path(&cache->kept, listing);
	return listing;
}

/* Another change within the same tick would leave the ctime as it is. Some tick in seconds. */
static bool has_settled(const struct folder_cache *cache, struct timespec changed)
{
	return changed.tv_nsec && changed.tv_sec <= cache->begun.tv_sec &&
	       (changed.tv_sec < cache->begun.tv_sec - 1 ||
		(cache->begun.tv_sec - changed.tv_sec) * 1000000000LL + cache->begun.tv_nsec >
			changed.tv_nsec + TICK_NS);
}

void folder_cache_add(struct folder_cache *cache, const struct stat *folder, const char *listing,
		      size_t entries)
{
	char key[KEY_SIZE];

	if (!has_settled(cache, folder->st_ctim))
		return;
	write_key(key, folder);
	git_add_path(&cache->kept, key);
	git_add_path(&cache->kept, listing);
	cache->unsaved += WORK_OF_OPEN + entries;
}

/* A failure only costs the next search time. */
void folder_cache_save(const struct folder_cache *cache)
{
	auto_free char *home = NULL, *draft = NULL;
	struct error ignored;

	if (!cache->path || cache->unsaved < WORTH_SAVING)
		return;
	home = path_parent(cache->path);
	draft = mem_printf("%s.%d", cache->path, getpid());
	if (file_make_folders(home, 0700, &ignored) < 0 ||
	    tree_write((struct node){ AT_FDCWD, draft }, buffer_view(&cache->kept)) < 0 ||
	    rename(draft, cache->path) < 0)
		unlink(draft);
}

void folder_cache_free(struct folder_cache *cache)
{
	free(cache->path);
	buffer_free(&cache->loaded);
	buffer_free(&cache->kept);
	free(cache->keys);
}
