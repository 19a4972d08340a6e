#include "gateway/runtime/bwrap/held/keeper/undo.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/host_path.h"
#include "base/units.h"
#include "gateway/runtime/bwrap/held/keeper/copies.h"
#include "gateway/runtime/bwrap/held/keeper/graft.h"
#include "gateway/runtime/bwrap/held/keeper/rights.h"
#include "gateway/runtime/bwrap/held/store/changes.h"
#include "gateway/runtime/bwrap/held/store/placeholder.h"

#define FILES_MAX 4096
#define VERSIONS_MAX 1024
/* Between two looks lie these many times as long as the first took, and a pause. */
#define LOOK_SHARE 10
#define PAUSE_MS 10

struct file {
	const char *path;
	char *git_folder;
	int own; /* the user's file, or -1 for none */
	struct strings workloads, users; /* versions */
	unsigned int record; /* or 0 */
	bool is_staged, is_committed; /* one of the workload's */
	bool was_undone, was_changed;
};

struct folder {
	const char *path;
	int fd;
};

static void watch(struct undo *undo, const char *path)
{
	auto_close int found = map_find(&undo->folders, path) ? -1 : path_open(AT_FDCWD, path);
	int fd = found < 0 ? -1 : tree_open((struct node){ found, "." });

	if (fd < 0)
		return;
	((struct folder *)map_get(&undo->folders, path, sizeof(struct folder)))->fd = fd;
	graft_watch(fd);
}

/* O_PATH. -1 unless the host has a file or a link there. */
static int open_hosts(const char *path)
{
	auto_close int fd = path_open(AT_FDCWD, path);
	struct stat status;

	return fd >= 0 && fstat(fd, &status) == 0 &&
			       (S_ISREG(status.st_mode) || S_ISLNK(status.st_mode)) &&
			       !placeholder_is((struct node){ AT_FDCWD, path })
		       ? take_fd(&fd)
		       : -1;
}

static bool host_still_has(const char *path, int fd)
{
	auto_close int hosts = open_hosts(path);
	struct stat first, second;

	if (fd < 0 || hosts < 0)
		return fd == hosts;
	return fstat(fd, &first) == 0 && fstat(hosts, &second) == 0 &&
	       file_is_same(&first, &second);
}

static int save(const struct keeper *keeper, int fd, struct node to)
{
	auto_free char *number = mem_printf("%d", fd);
	auto_close int source = -1;
	auto_buffer struct buffer target = { 0 };

	if (fd < 0)
		return 0;
	if (tree_read((struct node){ fd, "" }, 0, &target) == 0)
		return symlinkat(buffer_text(&target), to.folder, to.name);
	source = openat(keeper->descriptors, number, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	return tree_copy_file(source, to);
}

/* An empty file runs nothing, and may be one that the user has only begun to write. */
static bool is_workloads(const struct keeper *keeper, const struct file *file, const char *copy)
{
	struct stat status;

	if (lstat(copy, &status) < 0 || !status.st_size)
		return false;
	for (size_t i = 0; i < file->workloads.count; i++)
		if (keeper->rules.hooks.has_version(copy, file->workloads.items[i]))
			return true;
	return false;
}

/*
 * The record comes first, so that a SIGKILL loses neither version. True if it is to stay. What this
 * puts back is opened by the next look, like any file that is as the user's was.
 */
static bool put_back(struct keeper *keeper, struct file *file, int record, bool is_last)
{
	auto_free char *held = keeper_find_record(keeper, file->path);
	struct change back = { file->path, .before = { record, STORE_AFTER },
			       .after = { record, STORE_BEFORE } };
	struct error err;
	struct stat owner;

	if (keeper->account->under_root && fstat(file->own, &owner) == 0)
		back.owner = &owner;
	if (store_set_text(record, "path", file->path) < 0 ||
	    change_apply(&back, false, &err) < 0) {
		file->was_changed |= is_last;
		return is_last;
	}
	file->was_undone = true;
	return !held;
}

/* Git may begin and end while we look. So the file must be the same before and after. */
static void look_at(struct keeper *keeper, struct file *file, bool is_last)
{
	auto_free char *folder = path_parent(file->path), *location = NULL, *copy = NULL;
	auto_close int hosts = -1, record = -1;
	unsigned int number;
	bool saved, differs;

	watch(&keeper->undo, file->git_folder);
	watch(&keeper->undo, folder);
	if (host_still_has(file->path, file->own))
		return;
	hosts = open_hosts(file->path);
	if (!is_last && (keeper->rules.hooks.is_at_work(file->git_folder) ||
			 !host_still_has(file->path, hosts)))
		return;
	record = graft_add_record_outside(keeper, "", &number);
	if (record < 0) {
		file->was_changed = true;
		return;
	}
	location = mem_printf("%s/" STORE_RECORD, keeper->store.path, number);
	copy = path_join(location, STORE_AFTER);
	saved = save(keeper, file->own, (struct node){ record, STORE_BEFORE }) == 0 &&
		save(keeper, hosts, (struct node){ record, STORE_AFTER }) == 0;
	differs = !saved || changes_differ(&(struct record){ record, location, file->path });
	if (!saved || !differs || !is_workloads(keeper, file, copy)) {
		file->was_changed |= differs && file->workloads.count;
		cleanup_close(&file->own);
		file->own = take_fd(&hosts);
	} else if (put_back(keeper, file, record, is_last)) {
		file->record = number;
		return;
	}
	unlinkat(record, "path", 0);
	tree_remove((struct node){ AT_FDCWD, location });
}

static bool knows(const struct file *file, const char *version)
{
	return !version[0] || strings_have(&file->workloads, version) ||
	       strings_have(&file->users, version);
}

static bool add_version(struct keeper *keeper, struct file *file, const char *const *offer)
{
	const char *old = offer[HELD_OFFER_OLD], *version = offer[HELD_OFFER_NEW];
	bool is_users = keeper->rules.hooks.has_version(file->path, version);

	if (file->workloads.count + file->users.count >= VERSIONS_MAX)
		return false;
	if (!knows(file, old))
		strings_add(&file->users, old);
	look_at(keeper, file, false);
	strings_add(is_users ? &file->users : &file->workloads, version);
	return true;
}

static bool expect(struct keeper *keeper, const char *const *offer)
{
	const char *path = offer[HELD_OFFER_PATH], *version = offer[HELD_OFFER_NEW];
	struct file *file = map_find(&keeper->undo.files, path);

	if (!file) {
		if (keeper->rules.hooks.has_version(path, version))
			return true;
		if (keeper->undo.files.count == FILES_MAX)
			return false;
		file = map_get(&keeper->undo.files, path, sizeof(*file));
		file->git_folder = mem_strdup(offer[HELD_OFFER_FOLDER]);
		file->own = open_hosts(path);
	}
	if (!knows(file, version) && !add_version(keeper, file, offer))
		return false;
	*(offer[HELD_OFFER_STAGED][0] ? &file->is_staged : &file->is_committed) =
		strings_have(&file->workloads, version);
	if (!file->is_staged && !file->is_committed && host_still_has(path, file->own))
		strings_free(&file->workloads);
	return true;
}

/* Returns the mask to go back to. */
static mode_t go_outside(const struct keeper *keeper)
{
	rights_become_monitor(keeper);
	return umask(077);
}

static void come_back(const struct keeper *keeper, mode_t mask)
{
	umask(mask);
	rights_become_workload(keeper);
}

/* Paths are judged in the workload's view. False if there are too many. */
static bool expect_held(struct keeper *keeper, struct cursor offers)
{
	const char *offer[HELD_OFFER_FIELDS];
	bool fits = offers.size < HELD_OFFERS_FULL;

	while (held_take_texts(&offers, offer, HELD_OFFER_FIELDS)) {
		const char *path = offer[HELD_OFFER_PATH], *version = offer[HELD_OFFER_NEW];
		mode_t mask;

		if (!map_find(&keeper->undo.files, path) &&
		    (!version[0] || !keeper_is_held(keeper, path, held_type_of(version))))
			continue;
		mask = go_outside(keeper);
		fits &= expect(keeper, offer);
		come_back(keeper, mask);
	}
	free(take_pointer(&keeper->last_folder));
	return fits;
}

void undo_expect(struct keeper *keeper, const char *path, const char *file)
{
	const struct held_hooks *hooks = &keeper->rules.hooks;
	auto_buffer struct buffer offers = { 0 };
	mode_t mask;

	if (!hooks->may_offer || !hooks->may_offer(path))
		return;
	mask = go_outside(keeper);
	hooks->list_offers(hooks->context, path, file, &offers);
	come_back(keeper, mask);
	if (!expect_held(keeper, buffer_view(&offers)))
		keeper_note(keeper, HELD_WARNING "too many versions of held files were staged to "
						 "undo it if your git wrote one");
}

int undo_resume(struct keeper *keeper)
{
	struct undo *undo = &keeper->undo;
	uint64_t begun;
	mode_t mask;

	if (!undo->has_news || !undo->files.count)
		return -1;
	begun = units_now_ms();
	if (begun < undo->due_ms)
		return (int)(undo->due_ms - begun);
	undo->has_news = false;
	for (size_t i = 0; i < undo->folders.count; i++)
		graft_watch(((struct folder *)undo->folders.items[i])->fd);
	mask = go_outside(keeper);
	for (size_t i = 0; i < undo->files.count; i++)
		look_at(keeper, undo->files.items[i], false);
	come_back(keeper, mask);
	undo->due_ms = begun + LOOK_SHARE * (units_now_ms() - begun) + PAUSE_MS;
	return -1;
}

void undo_finish(struct keeper *keeper)
{
	auto_with(strings_free) struct strings undone = { 0 }, changed = { 0 };
	auto_free char *first = NULL, *second = NULL;

	for (size_t i = 0; i < keeper->undo.files.count; i++) {
		struct file *file = keeper->undo.files.items[i];
		const char *name =
			change_name(&(struct change){ file->path }, keeper->working_folder);

		look_at(keeper, file, true);
		if (file->was_undone)
			strings_add(&undone, name);
		if (file->was_changed)
			strings_add(&changed, name);
	}
	if (undone.count)
		keeper_note(keeper,
			    HELD_WARNING "your git wrote the command's version of held files, and "
					 "that was undone: %s",
			    first = held_join_names(&undone));
	if (changed.count)
		keeper_note(keeper,
			    HELD_WARNING
			    "held files changed on the host after the command had staged "
			    "or committed its own; review them, unless you did that: %s",
			    second = held_join_names(&changed));
}

unsigned int undo_find_record(const struct keeper *keeper, const char *path)
{
	const struct file *file = map_find(&keeper->undo.files, path);

	return file ? file->record : 0;
}
