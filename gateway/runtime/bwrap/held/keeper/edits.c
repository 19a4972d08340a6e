#include "gateway/runtime/bwrap/held/keeper/edits.h"

#include <fcntl.h>
#include <sys/xattr.h>

#include "base/host_path.h"
#include "gateway/runtime/bwrap/held/keeper/copies.h"
#include "gateway/runtime/bwrap/held/keeper/graft.h"
#include "gateway/runtime/bwrap/held/keeper/rights.h"

static int refuse(int error)
{
	errno = error;
	return -1;
}

/* What the workload writes under root belongs to the owner of the share, who often is root. */
static bool grants_privilege(const struct caller *caller, mode_t mode)
{
	return caller->keeper->account->under_root && !S_ISDIR(mode) && mode & (S_ISUID | S_ISGID);
}

static struct copy *veil_at(const struct caller *caller, const struct place *place)
{
	struct copy *copy = place->path ? copies_find(caller->keeper, place->path) : NULL;

	return copy && copy->is_veil ? copy : NULL;
}

int edit_make(struct caller *caller, struct place *place, mode_t mode, const char *target)
{
	struct copy *veil = veil_at(caller, place);
	int result;

	if (grants_privilege(caller, mode))
		return refuse(EPERM);
	if (veil && S_ISDIR(mode)) {
		copies_forget(caller->keeper, veil);
		return 0;
	}
	if (place_is_taken(place))
		return -1;
	if (place->slash && !S_ISDIR(mode))
		return refuse(ENOENT);
	if (place_admit(caller, place, mode & S_IFMT) < 0)
		return -1;
	if (S_ISDIR(mode))
		result = mkdirat(place->folder, place->name, mode & ALLPERMS);
	else if (target)
		result = symlinkat(target, place->folder, place->name);
	else
		result = mknodat(place->folder, place->name, mode, 0);
	return place_commit(caller, place, result);
}

/* Whether the folder is empty to the workload, though the host has files in it. */
static bool has_only_ghosts(const struct place *place)
{
	auto_with(strings_free) struct strings names = { 0 };
	auto_close int folder = tree_open((struct node){ place->folder, place->name });
	bool only = !place->copy && place->path && tree_list(folder, &names) == 0 && names.count;

	for (size_t i = 0; only && i < names.count; i++)
		only = graft_is_ghost((struct node){ folder, names.items[i] });
	errno = ENOTEMPTY;
	return only;
}

int edit_remove(struct caller *caller, struct place *place, int flags)
{
	mode_t mode = place_mode(place);
	int result;

	if (!mode)
		return -1;
	if (place->slash && !S_ISDIR(mode))
		return refuse(ENOTDIR);
	if (place_admit(caller, place, 0) < 0)
		return -1;
	result = unlinkat(place->folder, place->name, flags);
	if (result < 0 && errno == ENOTEMPTY && has_only_ghosts(place))
		return copies_veil(caller->keeper, place->path);
	return place_commit(caller, place, result);
}

/* One rename() of the workload's, which may take many steps of ours. */
struct move {
	struct caller *caller;
	unsigned int flags, depth;
};

static int move(const struct move *how, struct place *from, struct place *to);

static int find_again(struct caller *caller, const char *path, struct place *place)
{
	return place_find(caller, AT_FDCWD, path, false, place);
}

static int move_entry(const struct move *how, const char *from, const char *to, const char *name)
{
	auto_free char *old = path_join(from, name), *new = path_join(to, name);
	auto_place struct place source = PLACE_NONE, target = PLACE_NONE;

	if (find_again(how->caller, old, &source) < 0 || find_again(how->caller, new, &target) < 0)
		return -1;
	if (!place_mode(&source))
		return 0;
	return move(&(struct move){ how->caller, 0, how->depth + 1 }, &source, &target);
}

static int make_target(const struct move *how, const char *path, mode_t mode)
{
	auto_place struct place place = PLACE_NONE;

	if (find_again(how->caller, path, &place) < 0)
		return -1;
	if (place_mode(&place) && how->flags & RENAME_NOREPLACE)
		return refuse(EEXIST);
	if (place_mode(&place) && (edit_remove(how->caller, &place, AT_REMOVEDIR) < 0 ||
				   find_again(how->caller, path, &place) < 0))
		return -1;
	umask(0);
	return edit_make(how->caller, &place, mode | S_IRWXU, NULL);
}

/* Entry by entry, so that each is judged by its new name. */
static int move_folder(const struct move *how, const char *from, const char *to, mode_t mode)
{
	auto_with(strings_free) struct strings names = { 0 };
	auto_close int folder = path_open(AT_FDCWD, from);
	auto_place struct place place = PLACE_NONE;

	if (strcmp(from, to) == 0)
		return 0;
	if (path_within(to, from) || how->depth == TREE_DEPTH_MAX)
		return refuse(EINVAL);
	if (folder < 0 || tree_list(folder, &names) < 0 || make_target(how, to, mode) < 0)
		return -1;
	for (size_t i = 0; i < names.count; i++)
		if (move_entry(how, from, to, names.items[i]) < 0)
			return -1;
	if (find_again(how->caller, from, &place) < 0)
		return -1;
	return edit_remove(how->caller, &place, AT_REMOVEDIR);
}

static int move_leaf(const struct move *how, const struct place *from, const struct place *to)
{
	if (faccessat(from->folder, ".", W_OK, AT_EACCESS) < 0 ||
	    tree_replace((struct node){ from->folder, from->name },
			 (struct node){ to->folder, to->name }, how->flags, NULL) < 0)
		return -1;
	return unlinkat(from->folder, from->name, 0);
}

static bool share_overlay(const struct keeper *keeper, const char *first, const char *second)
{
	for (size_t i = 0; i < keeper->overlays.count; i++)
		if (path_within(first, keeper->overlays.items[i]) &&
		    path_within(second, keeper->overlays.items[i]))
			return true;
	return false;
}

static bool share_writable(const struct keeper *keeper, const struct place *first,
			   const struct place *second)
{
	return rules_govern(&keeper->rules, first->path) &&
	       rules_govern(&keeper->rules, second->path);
}

/* Whether an EXDEV would be of our making, so that the host would have had none. */
static bool must_bridge(const struct move *how, const struct place *from, const struct place *to)
{
	const struct keeper *keeper = how->caller->keeper;

	if (!share_writable(keeper, from, to))
		return share_overlay(keeper, from->path, to->path);
	return how->depth || from->copy || to->copy;
}

static bool is_pinned(const struct place *place)
{
	return !place->copy && graft_is_mount((struct node){ place->folder, place->name });
}

static int exchange(struct caller *caller, struct place *from, struct place *to, unsigned int flags)
{
	mode_t first = place_mode(from) & S_IFMT, second = place_mode(to) & S_IFMT;

	if (!second || place_admit(caller, from, second) < 0 || place_admit(caller, to, first) < 0)
		return -1;
	/* As on a file system that cannot do it, so that the caller falls back on rename(). */
	if (from->copy != to->copy || from->is_top || to->is_top ||
	    (!from->copy && (from->verdict || to->verdict ||
			     (caller->keeper->copy_count && S_ISDIR(first | second)))))
		return refuse(EINVAL);
	rules_note_move(&caller->keeper->rules, from->path);
	rules_note_move(&caller->keeper->rules, to->path);
	return renameat2(from->folder, from->name, to->folder, to->name, flags);
}

static int move_admitted(const struct move *how, struct place *from, struct place *to, mode_t mode)
{
	bool on_the_way = from->verdict == HELD_ON_THE_WAY || to->verdict == HELD_ON_THE_WAY;

	if (S_ISDIR(mode) && on_the_way && (is_pinned(from) || is_pinned(to)))
		return refuse(EBUSY);
	if (S_ISDIR(mode) && on_the_way && !share_writable(how->caller->keeper, from, to))
		return refuse(EXDEV);
	if (S_ISDIR(mode) && on_the_way)
		return move_folder(how, from->path, to->path, mode);
	if (renameat2(from->folder, from->name, to->folder, to->name, how->flags) == 0) {
		if (S_ISDIR(mode) && !from->copy && strcmp(from->path, to->path) != 0) {
			copies_follow(how->caller->keeper, from->path, to->path);
			rules_note_move(&how->caller->keeper->rules, to->path);
		}
		return 0;
	}
	if (errno == ENOTEMPTY ? !has_only_ghosts(to)
			       : errno != EXDEV || !must_bridge(how, from, to))
		return -1;
	return S_ISDIR(mode) ? move_folder(how, from->path, to->path, mode)
			     : move_leaf(how, from, to);
}

static int move(const struct move *how, struct place *from, struct place *to)
{
	struct caller *caller = how->caller;
	mode_t mode = place_mode(from);
	int result = -1;

	if (!mode)
		return -1;
	if (!from->path || !to->path)
		return refuse(EBUSY);
	if ((from->slash || to->slash) && !S_ISDIR(mode))
		return refuse(ENOTDIR);
	if (how->flags & RENAME_EXCHANGE)
		result = exchange(caller, from, to, how->flags);
	else if (S_ISDIR(mode) && veil_at(caller, to))
		return share_writable(caller->keeper, from, to)
			       ? move_folder(how, from->path, to->path, mode)
			       : refuse(EXDEV);
	else if (place_make_own(caller, from, to->path) < 0 || place_admit(caller, from, 0) < 0)
		result = -1;
	else if (S_ISREG(mode) && !how->flags && place_publish(caller, from, to))
		result = unlinkat(from->folder, from->name, 0);
	else if (place_admit(caller, to, mode & S_IFMT) == 0)
		result = move_admitted(how, from, to, mode);
	return place_commit(caller, from, place_commit(caller, to, result));
}

int edit_move(struct caller *caller, struct place *from, struct place *to, unsigned int flags)
{
	return move(&(struct move){ caller, flags }, from, to);
}

static int link_admitted(struct caller *caller, struct place *from, const struct place *to)
{
	struct node source = place_node(caller, from), target = { to->folder, to->name };
	auto_close int file = -1;

	if (linkat(source.folder, source.name, target.folder, target.name,
		   from->name ? 0 : AT_SYMLINK_FOLLOW) == 0)
		return 0;
	if (errno != EXDEV || (!from->copy && !to->copy) ||
	    (!to->copy && !rules_govern(&caller->keeper->rules, to->path)))
		return -1;
	/* A copy, since a second name would be a way round. */
	if (from->name)
		return tree_replace(source, target, RENAME_NOREPLACE, NULL);
	file = S_ISREG(place_mode(from)) ? openat(source.folder, source.name, O_RDONLY) : -1;
	return file < 0 ? -1 : tree_copy_file(file, target);
}

int edit_link(struct caller *caller, struct place *from, struct place *to)
{
	mode_t type = place_mode(from) & S_IFMT;
	int result = -1;

	if (!type)
		return -1;
	if (place_is_taken(to))
		return -1;
	if (to->slash || S_ISDIR(type))
		return refuse(to->slash ? ENOENT : EPERM);
	if (place_make_own(caller, from, to->path) == 0 && place_admit(caller, from, 0) == 0 &&
	    place_admit(caller, to, type) == 0)
		result = link_admitted(caller, from, to);
	return place_commit(caller, to, result);
}

/* Admits an existing file, and makes the place that very file. */
static int admit_file(struct caller *caller, struct place *place)
{
	mode_t mode = place_mode(place);

	if (!mode)
		return -1;
	if (place->slash && !S_ISDIR(mode))
		return refuse(ENOTDIR);
	/* It may be "." or "..". */
	if (!place->path && place_of_file(caller, place_open(place), place) < 0)
		return -1;
	if (place_mind_links(caller, place) < 0 || place_admit(caller, place, 0) < 0)
		return -1;
	return place->name ? place_of_file(caller, place_open(place), place) : 0;
}

/* Root may set the bit on a folder of any group. The workload is in one, so it would lose it. */
static int set_mode_with_setgid(struct caller *caller, const struct place *place, mode_t mode)
{
	auto_close int fd = place_open(place);
	struct node folder = place_node(caller, &(struct place){ fd });
	struct stat status;
	int result;

	if (fd < 0 || fstat(fd, &status) < 0 || !S_ISDIR(status.st_mode))
		return refuse(EPERM);
	if (fchmodat(folder.folder, folder.name, mode, 0) < 0)
		return -1;
	rights_raise(caller->keeper);
	result = fchmodat(folder.folder, folder.name, mode, 0);
	rights_drop(caller->keeper);
	return result;
}

int edit_mode(struct caller *caller, struct place *place, mode_t mode)
{
	struct node file;

	if (admit_file(caller, place) < 0)
		return -1;
	if (grants_privilege(caller, (place_mode(place) & S_IFMT) | mode))
		return refuse(EPERM);
	if (S_ISLNK(place_mode(place)))
		return refuse(EOPNOTSUPP);
	if (caller->keeper->account->under_root && mode & S_ISGID)
		return set_mode_with_setgid(caller, place, mode);
	file = place_node(caller, place);
	return fchmodat(file.folder, file.name, mode, 0);
}

int edit_size(struct caller *caller, struct place *place, int64_t size)
{
	auto_close int fd = -1;
	struct node file;

	if (size < 0)
		return refuse(EINVAL);
	if (admit_file(caller, place) < 0)
		return -1;
	if (!S_ISREG(place_mode(place)))
		return refuse(S_ISDIR(place_mode(place)) ? EISDIR : EINVAL);
	file = place_node(caller, place);
	fd = openat(file.folder, file.name, O_WRONLY | O_CLOEXEC);
	return fd < 0 ? -1 : ftruncate(fd, size);
}

bool edit_is_privileged(const struct caller *caller, int file)
{
	struct stat status;

	if (!caller->keeper->account->under_root)
		return false;
	if (fstat(file, &status) < 0 || fchdir(caller->keeper->proc) < 0)
		return true;
	return S_ISREG(status.st_mode) &&
	       (grants_privilege(caller, status.st_mode) ||
		getxattr(place_node(caller, &(struct place){ file }).name, "security.capability",
			 NULL, 0) >= 0);
}

/* An ACL is an attribute, and sets the mode. */
int edit_attribute(struct caller *caller, struct place *place, const char *name,
		   struct cursor value, int flags)
{
	struct node file;

	if (admit_file(caller, place) < 0)
		return -1;
	/* The keeper owns the sandbox's user namespace, which the kernel might honour. */
	if (edit_is_privileged(caller, place->folder) || strcmp(name, "security.capability") == 0)
		return refuse(EPERM);
	file = place_node(caller, place);
	return fchdir(file.folder) < 0 ? -1
				       : setxattr(file.name, name, value.data, value.size, flags);
}
