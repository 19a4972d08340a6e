#include "gateway/runtime/bwrap/held/keeper/links.h"

#include <dirent.h>
#include <fcntl.h>

#include "base/file.h"
#include "base/host_path.h"
#include "base/units.h"
#include "gateway/runtime/bwrap/held/keeper/rights.h"

#define NAMES_MAX (1 << 22)
#define TEXT_MAX (1 << 28)
/* The host may make new links. So a census serves only for these many times as long as it took. */
#define CENSUS_LIFE 20

struct links_name {
	uint64_t inode;
	uint32_t folder, name; /* where they begin in the text */
};

static void hold_target(struct rules *rules, const char *link, struct strings *targets)
{
	char *real = realpath(link, NULL);

	rules_add_trail(rules, link, HELD_PRIVATE);
	if (real)
		strings_take(targets, real);
}

/* Of a held folder only the top is read, as an editor keeps all its extensions in one. */
static void look_outside(struct rules *rules, const char *folder, bool is_held,
			 struct strings *targets)
{
	DIR *items = rules_govern(rules, folder) ? NULL : opendir(folder);

	if (!items)
		return;
	for (const struct dirent *item; (item = readdir(items));) {
		mode_t type = tree_type_of(items, item);
		auto_free char *path = NULL;
		enum held_verdict named;

		if (!S_ISLNK(type) && (!S_ISDIR(type) || is_held || path_is_dots(item->d_name)))
			continue;
		path = path_join(folder, item->d_name);
		named = is_held ? HELD_PRIVATE : rules_judge_names(rules, path);
		if (named && S_ISLNK(type))
			hold_target(rules, path, targets);
		else if (named)
			look_outside(rules, path, named == HELD_PRIVATE, targets);
	}
	closedir(items);
}

/* Tools also obey what they find in the home, and in the folders above the one they work in. */
static void look_around(struct rules *rules, struct strings *targets)
{
	auto_free char *home = realpath(getenv("HOME") ?: "", NULL);

	if (home)
		look_outside(rules, home, false, targets);
	for (size_t i = 0; i < rules->ground.count; i++) {
		const char *share = rules->ground.entries[i].path;

		for (const char *at = share; (at = strchr(at, '/')); at++) {
			auto_free char *above = mem_strndup(share, (size_t)(at - share) ?: 1);

			look_outside(rules, above, false, targets);
		}
	}
}

/* In the host's view, as an earlier workload may have closed the folder of a link. */
void links_note_symbolic(struct keeper *keeper)
{
	struct rules *rules = &keeper->rules;
	auto_with(strings_free) struct strings found = { 0 }, targets = { 0 };
	mode_t mask;

	if (keeper->links.knows_symbolic || !rules->hooks.list_links)
		return;
	keeper->links.knows_symbolic = true;
	mask = umask(077);
	rights_become_monitor(keeper);
	if (!rules->hooks.list_links(rules->hooks.context, &found))
		keeper_fail(keeper, "cannot search the shares for links to held files");
	for (size_t i = 0; i < found.count; i++)
		if (rules_judge_names(rules, found.items[i]))
			hold_target(rules, found.items[i], &targets);
	look_around(rules, &targets);
	rights_become_workload(keeper);
	umask(mask);
	/* A folder among them may have more links. */
	for (size_t i = 0; i < targets.count; i++)
		rules_survey(rules, targets.items[i]);
}

static uint32_t add_text(struct links *links, const char *text)
{
	size_t start = links->text.size;

	buffer_add(&links->text, text, strlen(text) + 1);
	return (uint32_t)start;
}

static void count_folder(struct keeper *keeper, struct node node, const char *path,
			 unsigned int depth)
{
	struct links *links = &keeper->links;
	int fd = tree_open(node);
	DIR *items = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent *item;
	uint32_t folder;

	/* Another user's closed folder is no workload's doing. */
	if (!items) {
		links->is_partial |= errno != EACCES && errno != ENOENT && errno != ENOTDIR;
		return;
	}
	folder = add_text(links, path);
	links->is_partial |= depth == TREE_DEPTH_MAX;
	while (!links->is_partial && (item = readdir(items))) {
		struct node entry = { dirfd(items), item->d_name };
		mode_t type = tree_type_of(items, item);

		if (S_ISDIR(type) && !path_is_dots(entry.name)) {
			auto_free char *inner = path_join(path, entry.name);

			if (rules_govern(&keeper->rules, inner))
				count_folder(keeper, entry, inner, depth + 1);
		} else if (S_ISREG(type)) {
			links->names = mem_grow(links->names, links->count, sizeof(*links->names));
			links->names[links->count++] =
				(struct links_name){ item->d_ino, folder,
						     add_text(links, entry.name) };
		}
		links->is_partial |= links->count > NAMES_MAX || links->text.size > TEXT_MAX;
	}
	closedir(items);
}

static int by_inode(const void *first, const void *second)
{
	const struct links_name *a = first, *b = second;

	return (a->inode > b->inode) - (a->inode < b->inode);
}

/* In the host's view, since the workload's has copies in place of held files. */
static void take_census(struct keeper *keeper)
{
	const struct view *ground = &keeper->rules.ground;
	struct links *links = &keeper->links;
	uint64_t begun_ms = units_now_ms();

	free(take_pointer(&links->names));
	buffer_free(&links->text);
	links->count = 0;
	links->is_partial = false;
	rights_become_monitor(keeper);
	for (const struct view_entry *share = ground->entries;
	     share < ground->entries + ground->count; share++)
		if (share->kind == VIEW_WRITABLE)
			count_folder(keeper, (struct node){ AT_FDCWD, share->path }, share->path,
				     0);
	rights_become_workload(keeper);
	if (links->count)
		qsort(links->names, links->count, sizeof(*links->names), by_inode);
	links->due_ms = begun_ms + (units_now_ms() - begun_ms) * CENSUS_LIFE;
}

static bool examine_outside(const struct keeper *keeper, const char *path, struct stat *status)
{
	bool exists;

	rights_become_monitor(keeper);
	exists = lstat(path, status) == 0;
	rights_become_workload(keeper);
	return exists;
}

/*
 * The strictest verdict on any name that the file had at the census. That is stale if a held name
 * has gone, as the number may have passed to another file. That of git's index often does.
 */
static enum held_verdict judge_names(const struct keeper *keeper, const struct stat *file,
				     bool *is_stale)
{
	const struct links *links = &keeper->links;
	const char *text = (const char *)buffer_view(&links->text).data;
	enum held_verdict strictest = HELD_FREE;
	size_t at = 0;

	for (size_t end = links->count; at < end;) {
		size_t middle = at + (end - at) / 2;

		if (links->names[middle].inode < file->st_ino)
			at = middle + 1;
		else
			end = middle;
	}
	for (; at < links->count && links->names[at].inode == file->st_ino; at++) {
		auto_free char *path =
			path_join(text + links->names[at].folder, text + links->names[at].name);
		enum held_verdict verdict = rules_judge(&keeper->rules, path, S_IFREG).verdict;
		struct stat named;

		if (verdict < HELD_PRIVATE || verdict <= strictest)
			continue;
		if (!examine_outside(keeper, path, &named) || named.st_ino != file->st_ino)
			*is_stale = true;
		else if (named.st_dev != file->st_dev)
			continue;
		strictest = verdict;
	}
	return strictest;
}

void links_note_hard(struct keeper *keeper, const char *path, const struct stat *file)
{
	const struct links *links = &keeper->links;
	enum held_verdict verdict;
	bool is_stale = false;

	links_note_symbolic(keeper);
	verdict = judge_names(keeper, file, &is_stale);
	if (is_stale || units_now_ms() >= links->due_ms) {
		take_census(keeper);
		verdict = judge_names(keeper, file, &is_stale);
	}
	if (links->is_partial && verdict < HELD_PRIVATE) {
		keeper_note(keeper, "files with several names were held, as the shares are too "
				    "large or too deep to find their other names");
		verdict = HELD_PRIVATE;
	}
	if (verdict >= HELD_PRIVATE)
		rules_add(&keeper->rules, path, verdict);
}
