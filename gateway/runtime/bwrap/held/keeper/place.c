#include "gateway/runtime/bwrap/held/keeper/place.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/statfs.h>

#include "base/host_path.h"
#include "gateway/runtime/bwrap/held/keeper/copies.h"
#include "gateway/runtime/bwrap/held/keeper/rights.h"
#include "gateway/runtime/bwrap/held/keeper/screen.h"
#include "gateway/runtime/bwrap/held/store/placeholder.h"

#define LINKS_MAX 40 /* as the kernel has it */
#define PROC_ROOT_INODE 1
#define REMOVED " (deleted)" /* in /proc, after the path of an open file */

void place_free(struct place *place)
{
	int saved = errno;

	cleanup_close(&place->folder);
	free(place->name);
	free(place->path);
	*place = (struct place)PLACE_NONE;
	errno = saved;
}

static const char *link_to(int fd)
{
	static char links[2][sizeof("self/fd/2147483647")];
	static unsigned int turn;
	char *link = links[turn++ % ARRAY_SIZE(links)];

	snprintf(link, sizeof(*links), "self/fd/%d", fd);
	return link;
}

struct node place_node(const struct caller *caller, const struct place *place)
{
	if (place->name)
		return (struct node){ place->folder, place->name };
	return (struct node){ caller->keeper->proc, link_to(place->folder) };
}

int place_open(const struct place *place)
{
	if (place->name)
		return openat(place->folder, place->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	return fcntl(place->folder, F_DUPFD_CLOEXEC, 0);
}

int place_examine(const struct place *place, struct stat *status)
{
	return fstatat(place->folder, place->name ?: "", status,
		       AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH);
}

mode_t place_mode(const struct place *place)
{
	struct stat status;

	return place_examine(place, &status) < 0 ? 0 : status.st_mode;
}

bool place_is_taken(const struct place *place)
{
	bool taken = place_mode(place) &&
		     !(place->name && placeholder_is((struct node){ place->folder, place->name }));

	errno = EEXIST;
	return taken;
}

static char *read_link(struct node link)
{
	char target[PATH_MAX];
	ssize_t size = readlinkat(link.folder, link.name, target, sizeof(target));

	return size < 0 ? NULL : mem_strndup(target, (size_t)size);
}

static char *path_of(const struct caller *caller, int fd)
{
	return read_link((struct node){ caller->keeper->descriptors, basename(link_to(fd)) });
}

int place_of_file(struct caller *caller, int file, struct place *place)
{
	struct stat status;

	place_free(place);
	place->folder = file;
	if (file < 0 || fstat(file, &status) < 0 || !(place->path = path_of(caller, file)))
		return -1;
	if (place->path[0] != '/' || !status.st_nlink)
		free(take_pointer(&place->path));
	return 0;
}

/* The keeper may trace all in the sandbox, but the workload may not trace the stub. */
static bool belongs_to_stub(const char *path)
{
	struct cursor rest = cursor_of_text(path ?: "");
	auto_free char *folder = NULL;
	uint64_t number;

	if (!cursor_accept(&rest, "/proc/") || !cursor_decimal(&rest, INT_MAX, &number))
		return false;
	folder = mem_printf("/proc/%d", (int)number);
	return caller_is_stub(folder);
}

struct walk {
	struct caller *caller;
	unsigned int links, depth;
};

static int find(struct walk *walk, int base, const char *path, bool follow, struct place *place);

/* The kernel goes as far as there is no link. Those we follow ourselves. */
static int open_folder(struct walk *walk, int base, const char *path)
{
	struct open_how how = { O_PATH | O_DIRECTORY | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS };
	int folder = path_open_how(base, path, how);
	auto_place struct place place = PLACE_NONE;
	auto_close int found = -1;

	if (folder >= 0 || errno != ELOOP || walk->depth == TREE_DEPTH_MAX)
		return folder;
	walk->depth++;
	if (find(walk, base, path, true, &place) == 0)
		found = place_open(&place);
	walk->depth--;
	return found < 0 ? -1 : openat(found, ".", (int)how.flags);
}

static int own_descriptor(struct caller *caller, const char *path)
{
	auto_free char *folder =
		caller_learn(caller) < 0 ? NULL : mem_printf("/proc/%d/fd/", caller->own_process);
	struct cursor rest = cursor_of_text(path);
	uint64_t number;

	return folder && cursor_accept(&rest, folder) && cursor_decimal(&rest, INT_MAX, &number)
		       ? (int)number
		       : -1;
}

/* A link of a process in /proc leads to an open file, whatever its text says. */
static int follow_magic(struct caller *caller, struct place *place)
{
	int own = own_descriptor(caller, place->path);
	int file = own >= 0 ? caller_find_fd(caller, own)
			    : openat(place->folder, place->name, O_PATH | O_CLOEXEC);

	if (file < 0 && errno == EBADF)
		errno = ENOENT;
	if (place_of_file(caller, file, place) < 0)
		return -1;
	place->descriptor = own;
	return 0;
}

/* Sets *target, unless the place is no link or has been followed already. */
static int read_target(struct caller *caller, struct place *place, char **target)
{
	bool is_self = strcmp(place->path, "/proc/self") == 0;
	struct statfs system;
	struct stat folder;

	if (is_self || strcmp(place->path, "/proc/thread-self") == 0) {
		if (caller_learn(caller) < 0)
			return -1;
		*target =
			is_self ? mem_printf("%d", caller->own_process)
				: mem_printf("%d/task/%d", caller->own_process, caller->own_thread);
		return 0;
	}
	if (path_within(place->path, "/proc") && own_descriptor(caller, place->path) >= 0)
		return follow_magic(caller, place);
	*target = read_link((struct node){ place->folder, place->name });
	if (!*target)
		return 0;
	if (fstatfs(place->folder, &system) < 0 || fstat(place->folder, &folder) < 0)
		return -1;
	if (system.f_type == PROC_SUPER_MAGIC && folder.st_ino != PROC_ROOT_INODE) {
		free(take_pointer(target));
		return follow_magic(caller, place);
	}
	if (!copies_find_above(caller->keeper, place->path))
		rules_note_link(&caller->keeper->rules, place->path);
	return 0;
}

static int follow_last(struct walk *walk, struct place *place)
{
	auto_free char *target = NULL;
	auto_close int folder = -1;
	bool slash = place->slash;
	int result;

	if (!place->path)
		return place_of_file(walk->caller, place_open(place), place);
	result = read_target(walk->caller, place, &target);
	if (result == 0 && target) {
		errno = ELOOP;
		if (++walk->links > LINKS_MAX)
			return -1;
		folder = take_fd(&place->folder);
		result = find(walk, folder, target, true, place);
	}
	place->slash |= slash;
	return result;
}

static int find(struct walk *walk, int base, const char *path, bool follow, struct place *place)
{
	size_t end = strlen(path), start;
	auto_free char *parent = NULL, *real = NULL;

	place_free(place);
	errno = ENOENT;
	if (!end)
		return -1;
	for (; end && path[end - 1] == '/'; end--)
		place->slash = true;
	for (start = end; start && path[start - 1] != '/'; start--)
		continue;
	place->name = end ? mem_strndup(path + start, end - start) : mem_strdup(".");
	parent = start || !end ? mem_strndup(path, start ?: 1) : mem_strdup(".");
	place->folder = open_folder(walk, base, parent);
	if (place->folder < 0 || !(real = path_of(walk->caller, place->folder)))
		return -1;
	/* The kernel makes and removes nothing by these names. */
	if (!path_is_dots(place->name))
		place->path = path_join(real, place->name);
	if (place_is_stubs(&(struct place){ .path = real }))
		return -1;
	return follow ? follow_last(walk, place) : 0;
}

int place_find(struct caller *caller, int base, const char *path, bool follow, struct place *place)
{
	return find(&(struct walk){ caller }, base, path, follow, place);
}

static bool share_mount(int first, int second)
{
	struct statx a, b;

	return statx(first, "", AT_EMPTY_PATH, STATX_MNT_ID, &a) == 0 &&
	       statx(second, "", AT_EMPTY_PATH, STATX_MNT_ID, &b) == 0 &&
	       a.stx_mnt_id == b.stx_mnt_id;
}

static int lead_into(struct place *place, struct copy *copy)
{
	const char *rest = place->path + strlen(copy->path);
	auto_free char *parent = path_parent(rest);
	int folder;

	place->copy = copy;
	place->is_top = !rest[0];
	errno = ENOENT;
	if (!place->is_top && copy->root < 0)
		return -1;
	if (!place->name && share_mount(place->folder, copy->root))
		return 0;
	folder = place->is_top ? fcntl(copy->record, F_DUPFD_CLOEXEC, 0)
			       : path_open(copy->root, parent);
	cleanup_close(&place->folder);
	free(place->name);
	place->folder = folder;
	place->name = mem_strdup(place->is_top ? STORE_AFTER : basename(rest));
	return folder < 0 ? -1 : 0;
}

bool place_is_stubs(const struct place *place)
{
	bool is = belongs_to_stub(place->path);

	errno = EACCES;
	return is;
}

static bool is_borrowed(const struct keeper *keeper, const char *path)
{
	const struct held_hooks *hooks = &keeper->rules.hooks;

	return hooks->is_borrowed && hooks->is_borrowed(hooks->context, path);
}

/* The kernel would open it again for writing, on the host's mount, though it was given to read. */
static bool is_input(const struct keeper *keeper, const struct place *place)
{
	struct statx file;
	bool is = !place->name && S_ISREG(keeper->input.stx_mode) &&
		  statx(place->folder, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &file) == 0 &&
		  file.stx_mnt_id == keeper->input.stx_mnt_id &&
		  file.stx_ino == keeper->input.stx_ino;

	errno = EACCES;
	return is;
}

int place_admit(struct caller *caller, struct place *place, mode_t type)
{
	struct keeper *keeper = caller->keeper;
	auto_free char *parent = NULL, *top = NULL;
	struct ruling ruling;
	struct copy *copy;

	/* The keeper's sysctls are not the workload's. */
	if (place_is_stubs(place) || (place->path && path_within(place->path, "/proc/sys")))
		return -1;
	if (is_input(keeper, place) || screen_admit(caller, place, -1) < 0)
		return -1;
	if (!place->path || !rules_govern(&keeper->rules, place->path))
		return 0;
	links_note_symbolic(keeper);
	copy = copies_find_above(keeper, place->path);
	parent = path_parent(place->path);
	if (!copy)
		rules_survey(&keeper->rules, parent);
	ruling = rules_judge(&keeper->rules, place->path, type ?: place_mode(place) & S_IFMT);
	/* What is replaced counts as much as what replaces it. */
	if (type && ruling.verdict < HELD_PRIVATE && S_ISLNK(place_mode(place)))
		ruling = rules_judge(&keeper->rules, place->path, S_IFLNK);
	place->verdict = ruling.verdict
				 ?: is_borrowed(keeper, place->path) ? HELD_ON_THE_WAY
								     : HELD_FREE;
	errno = ruling.verdict == HELD_REFUSED ? EROFS : type ? EEXIST : ENOENT;
	if (ruling.verdict == HELD_REFUSED || (copy && copy->is_veil))
		return -1;
	if (!copy && ruling.verdict != HELD_PRIVATE)
		return 0;
	top = copy ? mem_strdup(copy->path) : mem_strndup(place->path, ruling.length);
	copy = copies_take(keeper, top);
	caller->postponed = !copy && errno == EAGAIN;
	/* With no place for a store, git must still be able to take its lock. */
	if (!copy && keeper->store.fd < 0 && ruling.is_draft && ruling.is_checked)
		return 0;
	if (!copy || lead_into(place, copy) < 0)
		return -1;
	if (type && place->is_top && copies_check_ground(copy, type) < 0)
		return place_commit(caller, place, -1);
	return 0;
}

int place_make_own(struct caller *caller, const struct place *place, const char *name)
{
	struct node node = { place->folder, place->name };
	auto_free char *path = NULL;
	struct stat file;
	char *removed;

	if (name && is_borrowed(caller->keeper, name))
		return 0;
	if (!place->path || place_examine(place, &file) < 0 || !S_ISREG(file.st_mode) ||
	    (place->name && file.st_nlink == 1))
		return 0;
	path = mem_strdup(place->path);
	removed = place->name ? NULL : strstr(basename(path), REMOVED);
	if (removed)
		*removed = '\0';
	if ((file.st_nlink == 1 && !removed) || !is_borrowed(caller->keeper, path) ||
	    !rules_govern(&caller->keeper->rules, path))
		return 0;
	errno = EROFS;
	if (!place->name || rules_judge(&caller->keeper->rules, path, S_IFREG).verdict)
		return -1;
	return tree_replace(node, node, 0, NULL);
}

int place_mind_links(struct caller *caller, const struct place *place)
{
	struct rules *rules = &caller->keeper->rules;
	struct stat file;

	if (place_make_own(caller, place, NULL) < 0)
		return -1;
	if (!place->path || !rules_govern(rules, place->path) || place_examine(place, &file) < 0)
		return 0;
	/* An open file may have lost the name by which it was opened, and so have only the other.
	 */
	if (S_ISREG(file.st_mode) &&
	    (file.st_nlink > 1 || (!place->name && strstr(basename(place->path), REMOVED))))
		links_note_hard(caller->keeper, place->path, &file);
	/* It may be about to become unreadable. */
	if (S_ISDIR(file.st_mode) && !copies_find_above(caller->keeper, place->path))
		rules_survey(rules, place->path);
	return 0;
}

bool place_publish(struct caller *caller, const struct place *from, const struct place *to)
{
	struct keeper *keeper = caller->keeper;
	const struct held_hooks *hooks = &keeper->rules.hooks;
	struct copy *copy = copies_find(keeper, to->path);
	auto_free char *folder = path_parent(to->path), *name = tree_spare_name();
	auto_free char *file = path_join(folder, name);
	bool passes = false;
	struct ruling ruling;

	if (!rules_govern(&keeper->rules, to->path) || copies_find_above(keeper, folder))
		return false;
	rules_survey(&keeper->rules, folder);
	ruling = rules_judge(&keeper->rules, to->path, S_IFREG);
	if (!ruling.verdict && !from->copy && rules_govern(&keeper->rules, from->path))
		undo_expect(keeper, to->path, from->path);
	if (!ruling.is_checked || ruling.is_draft || strcmp(from->path, to->path) == 0)
		return false;
	if (tree_copy((struct node){ from->folder, from->name },
		      (struct node){ to->folder, name }) == 0) {
		rights_become_monitor(keeper);
		passes = hooks->passes(hooks->context, to->path, file);
		rights_become_workload(keeper);
	}
	if (passes)
		undo_expect(keeper, to->path, file);
	if (passes && copy)
		copies_forget(keeper, copy);
	if (passes && renameat(to->folder, name, to->folder, to->name) == 0) {
		screen_note_own(keeper, to);
		return true;
	}
	unlinkat(to->folder, name, 0);
	return false;
}

int place_commit(struct caller *caller, struct place *place, int result)
{
	struct copy *copy = place->is_top ? copies_find(caller->keeper, place->path) : NULL;
	int saved = errno;

	if (result >= 0)
		screen_note_own(caller->keeper, place);
	if (copy && copies_show(caller->keeper, copy) < 0 && result >= 0)
		return -1;
	errno = saved;
	return result;
}
