#include "gateway/runtime/bwrap/held/keeper/copies.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/host_path.h"
#include "base/set.h"
#include "base/units.h"
#include "gateway/runtime/bwrap/held/keeper/covers.h"
#include "gateway/runtime/bwrap/held/keeper/graft.h"
#include "gateway/runtime/bwrap/held/keeper/rights.h"
#include "gateway/runtime/bwrap/held/store/placeholder.h"

/* The host, or another task, may make or remove the name while we mount on it. */
#define ATTEMPTS 8
#define PATIENCE_MS 1000
/* Shorter, since `git clean` removes a placeholder for good. */
#define PLACEHOLDER_PATIENCE_MS 20

struct copy *copies_find(const struct keeper *keeper, const char *path)
{
	return set_find(&keeper->copies, &path, set_by_text);
}

struct copy *copies_find_above(const struct keeper *keeper, const char *path)
{
	auto_free char *rest = keeper->copy_count ? mem_strdup(path) : NULL;
	struct copy *top = NULL;

	for (char *slash; rest && (slash = strrchr(rest, '/')); *slash = '\0')
		top = copies_find(keeper, rest) ?: top;
	return top;
}

static struct node place_of(const struct copy *copy)
{
	return (struct node){ copy->parent, basename(copy->path) };
}

static struct node after_of(const struct copy *copy)
{
	return (struct node){ copy->record, STORE_AFTER };
}

static struct node before_of(const struct copy *copy)
{
	return (struct node){ copy->record, STORE_BEFORE };
}

static bool is_open_on(int fd, struct node node)
{
	struct stat open, named;

	return fstat(fd, &open) == 0 &&
	       fstatat(node.folder, node.name, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
	       file_is_same(&open, &named);
}

static int open_parent(const char *path)
{
	auto_free char *parent = path_parent(path);
	auto_close int folder = path_open(AT_FDCWD, parent);

	return folder < 0 ? -1 : tree_open((struct node){ folder, "." });
}

static struct copy *add(struct keeper *keeper, const char *path)
{
	int parent = keeper->copy_count < COPIES_MAX ? open_parent(path) : -1;
	struct copy *copy;

	if (keeper->copy_count == COPIES_MAX) {
		keeper_note(keeper, "changes were refused, as a task can hold only %d paths",
			    COPIES_MAX);
		errno = EDQUOT;
	}
	if (parent < 0)
		return NULL;
	copy = mem_alloc(sizeof(*copy));
	*copy = (struct copy){ mem_strdup(path), parent, .record = -1, .root = -1,
			       .placeholder = -1 };
	set_add(&keeper->copies, copy, set_by_text);
	keeper->copy_list[keeper->copy_count++] = copy;
	return copy;
}

static void unmount(struct keeper *keeper, struct copy *copy)
{
	struct node place = place_of(copy);

	if (is_open_on(copy->root, place) || graft_is_ghost(place)) {
		graft_detach(keeper, place);
		covers_renew(keeper, -1);
	}
	cleanup_close(&copy->root);
}

static void remove_record(struct keeper *keeper, const struct copy *copy)
{
	auto_free char *name = mem_printf(STORE_RECORD, copy->number);

	rights_raise(keeper);
	tree_remove((struct node){ keeper->store.fd, name });
	rights_drop(keeper);
}

/* The record stays. */
static void abandon(struct keeper *keeper, struct copy *copy)
{
	size_t at = 0;

	set_remove(&keeper->copies, copy, set_by_text);
	while (keeper->copy_list[at] != copy)
		at++;
	keeper->copy_list[at] = keeper->copy_list[--keeper->copy_count];
	cleanup_close(&copy->parent);
	cleanup_close(&copy->record);
	cleanup_close(&copy->root);
	cleanup_close(&copy->placeholder);
	free(copy->path);
	free(copy);
}

void copies_forget(struct keeper *keeper, struct copy *copy)
{
	int saved = errno;

	unmount(keeper, copy);
	placeholder_leave(place_of(copy), &copy->placeholder);
	if (copy->record >= 0)
		remove_record(keeper, copy);
	abandon(keeper, copy);
	errno = saved;
}

/* One that the workload has just made. The host must not have made its own meanwhile. */
static bool is_new_lock(const struct copy *copy)
{
	struct stat after;

	return strcmp(strrchr(copy->path, '.') ?: "", ".lock") == 0 &&
	       !tree_mode(before_of(copy)) &&
	       fstatat(copy->record, STORE_AFTER, &after, AT_SYMLINK_NOFOLLOW) == 0 &&
	       S_ISREG(after.st_mode) && !after.st_size;
}

/* Git removes a file and then makes it with O_EXCL, which a placeholder in between would fail. */
static bool awaits_host(struct keeper *keeper, struct copy *copy)
{
	uint64_t now = units_now_ms();

	if (!copy->may_wait)
		return false;
	if (!copy->due_ms)
		copy->due_ms =
			now + (tree_mode(before_of(copy)) ? PATIENCE_MS : PLACEHOLDER_PATIENCE_MS);
	if (now >= copy->due_ms)
		return false;
	if (!keeper->copies_due_ms || copy->due_ms < keeper->copies_due_ms)
		keeper->copies_due_ms = copy->due_ms;
	return true;
}

/* Sees to it that the host has a name of the right kind to mount on. */
static int make_ground(struct keeper *keeper, struct copy *copy, bool folder)
{
	const struct held_hooks *hooks = &keeper->rules.hooks;
	struct node place = place_of(copy);
	mode_t hosts;

	if (!is_open_on(copy->placeholder, place) || S_ISDIR(tree_mode(place)) != folder)
		placeholder_leave(place, &copy->placeholder);
	hosts = tree_mode(place);
	if (!hosts && awaits_host(keeper, copy))
		return errno = EAGAIN, -1;
	copy->due_ms = 0;
	if (!hosts)
		copy->placeholder = placeholder_make(
			place, folder,
			hooks->placeholder ? hooks->placeholder(hooks->context, copy->path) : NULL);
	else if (copy->placeholder < 0 && is_new_lock(copy))
		return errno = EEXIST, -1;
	else if (copy->placeholder < 0 && placeholder_is(place))
		copy->placeholder = placeholder_share(place);
	else if (S_ISDIR(hosts) != folder)
		return errno = folder ? ENOTDIR : EISDIR, -1;
	else
		return 0;
	return copy->placeholder;
}

int copies_check_ground(const struct copy *copy, mode_t type)
{
	mode_t hosts = tree_mode(before_of(copy));

	errno = S_ISDIR(hosts) ? EISDIR : ENOTDIR;
	if (hosts && S_ISDIR(hosts) != S_ISDIR(type))
		return -1;
	return faccessat(copy->parent, ".", W_OK, AT_EACCESS);
}

static int mount_after(struct keeper *keeper, struct copy *copy)
{
	auto_close int tree = graft_clone(keeper, copy->number, STORE_AFTER, false);
	int result = -1;

	if (tree < 0)
		return -1;
	unmount(keeper, copy);
	for (int left = ATTEMPTS; result < 0 && left--;) {
		result = make_ground(keeper, copy, S_ISDIR(tree_mode(after_of(copy))));
		if (result >= 0)
			result = graft_attach(keeper, tree, place_of(copy));
	}
	copy->root = take_fd(&tree);
	return result;
}

static int show_missing(struct keeper *keeper, struct copy *copy)
{
	struct node place = place_of(copy);

	if (graft_is_ghost(place))
		return 0;
	unmount(keeper, copy);
	placeholder_leave(place, &copy->placeholder);
	if (placeholder_is(place))
		copy->placeholder = placeholder_share(place);
	return tree_mode(place) ? graft_ghost(keeper, place) : 0;
}

static int show(struct keeper *keeper, struct copy *copy)
{
	graft_watch(copy->parent);
	if (!tree_mode(after_of(copy)))
		return show_missing(keeper, copy);
	if (is_open_on(copy->root, after_of(copy)) && is_open_on(copy->root, place_of(copy)))
		return 0;
	return mount_after(keeper, copy);
}

static int show_or_forget(struct keeper *keeper, struct copy *copy)
{
	int result = show(keeper, copy), saved = errno;

	if ((result < 0 && is_new_lock(copy)) ||
	    (!tree_mode(after_of(copy)) && !tree_mode(before_of(copy)) &&
	     !graft_is_ghost(place_of(copy))))
		copies_forget(keeper, copy);
	errno = saved;
	return result;
}

int copies_show(struct keeper *keeper, struct copy *copy)
{
	copy->may_wait = false;
	return show_or_forget(keeper, copy);
}

/* A cover has its own permissions, which say nothing of the host's file. */
static int take_hosts_mode(struct keeper *keeper, struct copy *copy)
{
	mode_t mode;

	rights_become_monitor(keeper);
	mode = tree_mode((struct node){ AT_FDCWD, copy->path });
	rights_become_workload(keeper);
	if (S_ISREG(mode) && S_ISREG(tree_mode(before_of(copy))))
		return fchmodat(copy->record, STORE_BEFORE, mode & 0777, 0);
	return 0;
}

/* Until `after` is whole, the record must not read as a removal. So it has no path till then. */
static int fill(struct keeper *keeper, struct copy *copy)
{
	struct node place = place_of(copy);
	bool exists = tree_mode(place) && !placeholder_is(place);

	copy->record = graft_add_record(keeper, exists ? "" : copy->path, &copy->number);
	if (copy->record < 0 || !exists)
		return copy->record;
	if (tree_copy(place, before_of(copy)) < 0 ||
	    (graft_is_mount(place) && take_hosts_mode(keeper, copy) < 0) ||
	    tree_copy(before_of(copy), after_of(copy)) < 0)
		return -1;
	/* Only we cover again, so one that stands now has stood throughout. */
	if (!covers_stand(keeper, copy->path))
		return errno = EAGAIN, -1;
	return store_set_text(copy->record, "path", copy->path);
}

/* The host may have put another folder in the place of the one that the copy is mounted in. */
static int check_parent(struct keeper *keeper, struct copy *copy)
{
	auto_close int parent = open_parent(copy->path);

	if (parent < 0 || is_open_on(parent, (struct node){ copy->parent, "." }))
		return parent;
	unmount(keeper, copy);
	placeholder_leave(place_of(copy), &copy->placeholder);
	cleanup_close(&copy->parent);
	copy->parent = take_fd(&parent);
	return 0;
}

struct copy *copies_take(struct keeper *keeper, const char *path)
{
	struct copy *copy = copies_find(keeper, path);
	mode_t mask;
	int filled;

	if (copy) {
		if (check_parent(keeper, copy) < 0)
			return NULL;
		copy->may_wait = false;
		show(keeper, copy);
		return copy;
	}
	copy = add(keeper, path);
	if (!copy)
		return NULL;
	mask = umask(0);
	filled = fill(keeper, copy);
	umask(mask);
	if (filled >= 0 && show(keeper, copy) >= 0)
		return copy;
	copies_forget(keeper, copy);
	return NULL;
}

int copies_veil(struct keeper *keeper, const char *path)
{
	struct copy *veil = add(keeper, path);

	if (!veil)
		return -1;
	veil->is_veil = true;
	veil->record = graft_add_record(keeper, path, &veil->number);
	if (veil->record >= 0 && mkdirat(veil->record, STORE_BEFORE, 0700) == 0 &&
	    graft_ghost(keeper, place_of(veil)) == 0)
		return 0;
	copies_forget(keeper, veil);
	return -1;
}

void copies_follow(struct keeper *keeper, const char *from, const char *to)
{
	for (size_t i = keeper->copy_count; i--;)
		if (path_within(keeper->copy_list[i]->path, to))
			abandon(keeper, keeper->copy_list[i]);
	for (size_t i = 0; i < keeper->copy_count; i++) {
		struct copy *copy = keeper->copy_list[i];
		auto_free char *old = NULL;

		if (!path_within(copy->path, from))
			continue;
		set_remove(&keeper->copies, copy, set_by_text);
		old = copy->path;
		copy->path = mem_printf("%s%s", to, old + strlen(from));
		set_add(&keeper->copies, copy, set_by_text);
		if (store_set_text(copy->record, "path", copy->path) < 0)
			keeper_fail(keeper, "cannot note that %s has moved", old);
	}
}

void copies_renew(struct keeper *keeper, int watched)
{
	for (size_t i = keeper->copy_count; i--;) {
		struct copy *copy = keeper->copy_list[i];

		if (copy->is_veil || (watched >= 0 && watched != copy->parent))
			continue;
		copy->may_wait = true;
		show_or_forget(keeper, copy);
	}
}

int copies_resume(struct keeper *keeper)
{
	uint64_t now = keeper->copies_due_ms ? units_now_ms() : 0;

	if (keeper->copies_due_ms && now >= keeper->copies_due_ms) {
		keeper->copies_due_ms = 0;
		copies_renew(keeper, -1);
	}
	return keeper->copies_due_ms ? (int)(keeper->copies_due_ms - now) : -1;
}

void copies_leave_placeholders(struct keeper *keeper)
{
	for (size_t i = 0; i < keeper->copy_count; i++) {
		struct copy *copy = keeper->copy_list[i];

		unmount(keeper, copy);
		placeholder_leave(place_of(copy), &copy->placeholder);
	}
}

void copies_lift_veils(const struct keeper *keeper)
{
	for (bool lifted = true; lifted;) {
		lifted = false;
		for (size_t i = 0; i < keeper->copy_count; i++) {
			const struct copy *veil = keeper->copy_list[i];

			if (veil->is_veil &&
			    (unlinkat(veil->parent, place_of(veil).name, AT_REMOVEDIR) == 0 ||
			     errno == ENOENT))
				lifted |= unlinkat(veil->record, STORE_BEFORE, AT_REMOVEDIR) == 0;
		}
	}
}
