#include "gateway/runtime/bwrap/held/store/changes.h"

#include <fcntl.h>

#include "base/host_path.h"
#include "gateway/runtime/bwrap/held/store/placeholder.h"

static const struct node missing = { -1, "-" };

/* Two folders side by side, of which one may be missing. */
struct pair {
	int before, after;
	struct strings names; /* of either, once */
};

static void pair_free(struct pair *pair)
{
	cleanup_close(&pair->before);
	cleanup_close(&pair->after);
	strings_free(&pair->names);
}

static int open_side(struct node side, int *fd, struct strings *names)
{
	if (!S_ISDIR(tree_mode(side)))
		return 0;
	*fd = tree_open(side);
	return *fd < 0 ? -1 : tree_list(*fd, names);
}

static int pair_open(struct pair *pair, struct node before, struct node after, unsigned int depth)
{
	auto_with(strings_free) struct strings all = { 0 };

	*pair = (struct pair){ -1, -1 };
	errno = ENAMETOOLONG;
	if (depth == TREE_DEPTH_MAX || open_side(before, &pair->before, &all) < 0 ||
	    open_side(after, &pair->after, &all) < 0)
		return -1;
	for (size_t i = 0; i < all.count; i++)
		if (!i || strcmp(all.items[i], all.items[i - 1]) != 0)
			strings_add(&pair->names, all.items[i]);
	return 0;
}

static int walk(const struct change *change, change_visitor *visit, void *context,
		unsigned int depth)
{
	mode_t before = tree_mode(change->before), after = tree_mode(change->after);
	auto_with(pair_free) struct pair pair = { -1, -1 };
	struct change part = *change;
	int result = 0;

	if (before && after && S_ISDIR(before) != S_ISDIR(after)) {
		part.after = missing;
		result = walk(&part, visit, context, depth);
		part = (struct change){ change->path, change->record, missing, change->after };
		return walk(&part, visit, context, depth) | result;
	}
	if (!S_ISDIR(before | after))
		return tree_same(change->before, change->after) ? 0 : visit(context, change);
	if (pair_open(&pair, change->before, change->after, depth) < 0)
		return -1;
	for (size_t i = 0; i < pair.names.count; i++) {
		const char *name = pair.names.items[i];
		auto_free char *path = path_join(change->path, name);

		part = (struct change){
			path, change->record, { pair.before, name }, { pair.after, name }
		};
		result |= walk(&part, visit, context, depth + 1);
	}
	return before && after ? result : visit(context, change) | result;
}

int changes_each(const struct record *record, change_visitor *visit, void *context)
{
	return walk(&(struct change){ record->path,
				      record,
				      { record->folder, STORE_BEFORE },
				      { record->folder, STORE_AFTER } },
		    visit, context, 0);
}

static int object(void *context, const struct change *change)
{
	return -1;
}

bool changes_differ(const struct record *record)
{
	return changes_each(record, object, NULL) < 0;
}

/* The workload cannot hide a change from its owner by taking the rights to it away. */
static int make_readable(struct node node)
{
	mode_t mode = tree_mode(node), needed = S_ISDIR(mode) ? S_IRWXU : S_IRUSR;

	if ((S_ISDIR(mode) || S_ISREG(mode)) && (mode & needed) != needed)
		return fchmodat(node.folder, node.name, (mode & 0777) | needed, 0);
	return 0;
}

static bool prune(struct node before, struct node after, unsigned int depth)
{
	auto_with(pair_free) struct pair pair = { -1, -1 };
	mode_t mode = tree_mode(after);
	bool differs = false;

	if (mode && !S_ISREG(mode) && !S_ISDIR(mode) && !S_ISLNK(mode))
		unlinkat(after.folder, after.name, 0);
	if (make_readable(before) < 0 || make_readable(after) < 0 ||
	    pair_open(&pair, before, after, depth) < 0)
		return true;
	for (size_t i = 0; i < pair.names.count; i++)
		differs |= prune((struct node){ pair.before, pair.names.items[i] },
				 (struct node){ pair.after, pair.names.items[i] }, depth + 1);
	if (differs || !tree_same(before, after))
		return true;
	tree_remove(before);
	tree_remove(after);
	return false;
}

bool changes_prune(const struct record *record)
{
	return prune((struct node){ record->folder, STORE_BEFORE },
		     (struct node){ record->folder, STORE_AFTER }, 0);
}

const char *change_name(const struct change *change, const char *folder)
{
	bool inside =
		folder[1] && path_within(change->path, folder) && strcmp(change->path, folder) != 0;

	return inside ? change->path + strlen(folder) + 1 : change->path;
}

const char *change_kind(const struct change *change)
{
	if (!tree_mode(change->before))
		return "added";
	return tree_mode(change->after) ? "changed" : "removed";
}

bool change_is_implied(const struct change *change)
{
	auto_with(pair_free) struct pair pair = { -1, -1 };

	return pair_open(&pair, change->before, change->after, 0) == 0 && pair.names.count;
}

/* Under root, what is made belongs to the owner of its folder, as in a writable share. */
static const struct stat *owner_of(int folder, struct stat *status)
{
	return geteuid() == 0 && fstat(folder, status) == 0 && status->st_uid ? status : NULL;
}

static int make_folder(struct node node, mode_t mode)
{
	struct stat owner;

	if (mkdirat(node.folder, node.name, mode & 0777) < 0)
		return -1;
	if (!owner_of(node.folder, &owner))
		return 0;
	return fchownat(node.folder, node.name, owner.st_uid, owner.st_gid, AT_SYMLINK_NOFOLLOW);
}

/* Opens the host's folder that holds `path`. A symbolic link on the way is an error. */
static int open_parent(const char *path, bool make)
{
	auto_free char *parent = path_parent(path);
	auto_close int folder = path_open(AT_FDCWD, parent), above = -1;
	struct node node = { -1, basename(parent) };

	if (folder >= 0)
		return tree_open((struct node){ folder, "." });
	if (errno != ENOENT || !make)
		return -1;
	node.folder = above = open_parent(parent, true);
	return above < 0 || make_folder(node, 0777) < 0 ? -1 : tree_open(node);
}

static struct node hosts_node(const struct change *change, int folder)
{
	return (struct node){ folder, basename(change->path) };
}

static bool conflicts(const struct change *change, struct node host)
{
	if (placeholder_is(host))
		host = missing;
	return !tree_same(host, change->before) && !tree_same(host, change->after);
}

bool change_conflicts(const struct change *change)
{
	auto_close int folder = open_parent(change->path, false);

	return conflicts(change, hosts_node(change, folder));
}

/* A folder of the host's goes only if it is empty: what it still holds is not the workload's. */
static int put_in_place(const struct change *change, struct node host)
{
	mode_t mode = tree_mode(change->after), present = tree_mode(host);
	struct stat owner;

	if (S_ISDIR(mode) && S_ISDIR(present))
		return placeholder_is(host) ? utimensat(host.folder, host.name, NULL, 0) : 0;
	if (present && (!mode || S_ISDIR(mode) || S_ISDIR(present)) &&
	    unlinkat(host.folder, host.name, S_ISDIR(present) ? AT_REMOVEDIR : 0) < 0)
		return !mode && errno == ENOTEMPTY ? 0 : -1;
	if (!mode)
		return 0;
	if (S_ISDIR(mode))
		return make_folder(host, mode);
	return tree_replace(change->after, host, 0, change->owner ?: owner_of(host.folder, &owner));
}

int change_apply(const struct change *change, bool force, struct error *err)
{
	bool removes = !tree_mode(change->after);
	auto_close int folder = open_parent(change->path, !removes);
	struct node host = hosts_node(change, folder);

	if (folder < 0 && (errno == ELOOP || errno == ENOTDIR))
		return error_set(err, "a symbolic link or a file is where its folder was");
	if (folder < 0 && !(removes && errno == ENOENT))
		return error_errno(err, "cannot open its folder");
	if (!force && conflicts(change, host))
		return error_set(err, "it has changed on the host too; --force overwrites that");
	return put_in_place(change, host) < 0 ? error_errno(err, "cannot write it") : 0;
}

static void remove_if_empty(struct node node)
{
	unlinkat(node.folder, node.name, S_ISDIR(tree_mode(node)) ? AT_REMOVEDIR : 0);
}

void change_drop(const struct change *change)
{
	remove_if_empty(change->after);
	remove_if_empty(change->before);
}
