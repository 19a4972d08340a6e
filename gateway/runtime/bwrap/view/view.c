#include "gateway/runtime/bwrap/view/view.h"

#include <sys/stat.h>

#include "base/host_path.h"
#include "gateway/runtime/bwrap/view/snapshot.h"

static const char *const system_folders[] = {
	"/usr", "/etc", "/opt", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32",
};
static const char *const fresh_folders[] = { "/tmp", "/var/tmp", "/run", "/dev/shm" };
static const char *const kernel_folders[] = { "/proc", "/dev" };
/* With the system folders: never a project, so never shared for being the working folder. */
static const char *const broad_folders[] = { "/", "/boot", "/home", "/sys", "/var" };

#define within_any(path, folders) within_one_of(path, folders, ARRAY_SIZE(folders))
#define is_any(path, folders) is_one_of(path, folders, ARRAY_SIZE(folders))

static bool within_one_of(const char *path, const char *const *folders, size_t count)
{
	while (count--)
		if (path_within(path, folders[count]))
			return true;
	return false;
}

static bool is_one_of(const char *path, const char *const *folders, size_t count)
{
	while (count--)
		if (strcmp(path, folders[count]) == 0)
			return true;
	return false;
}

static bool is_broad(const char *path)
{
	return is_any(path, broad_folders) || is_any(path, system_folders);
}

bool view_can_be_home(const char *path)
{
	return !is_broad(path) && !within_any(path, kernel_folders) &&
	       !within_any(path, system_folders);
}

static struct view_entry *find(const struct view *view, enum view_kind kind, const char *path)
{
	for (size_t i = 0; i < view->count; i++)
		if (view->entries[i].kind == kind && strcmp(view->entries[i].path, path) == 0)
			return &view->entries[i];
	return NULL;
}

struct view_entry *view_add(struct view *view, enum view_kind kind, const char *path)
{
	struct view_entry *entry = find(view, kind, path);

	view->edits++;
	if (entry)
		return entry;
	view->entries = mem_grow(view->entries, view->count, sizeof(*view->entries));
	entry = &view->entries[view->count++];
	*entry = (struct view_entry){ .kind = kind, .path = mem_strdup(path) };
	return entry;
}

static void add_with_content(struct view *view, enum view_kind kind, const char *path,
			     struct cursor content)
{
	struct view_entry *entry = view_add(view, kind, path);

	if (!entry->content.size)
		buffer_add_cursor(&entry->content, content);
}

void view_add_file(struct view *view, const char *path, struct cursor content)
{
	add_with_content(view, VIEW_FILE, path, content);
}

void view_add_again(struct view *view, const char *path, const char *original)
{
	struct view_entry *entry = view_add(view, VIEW_FILE, path);

	if (!entry->content.size && !entry->original)
		entry->original = original;
}

void view_add_seed(struct view *view, const char *path, struct cursor content)
{
	add_with_content(view, VIEW_SEED, path, content);
}

static bool is_ground(const struct view_entry *entry)
{
	return entry->kind < VIEW_PIN;
}

/* A folder sorts before all that it holds. */
static int compare_entries(const void *first, const void *second)
{
	const struct view_entry *a = first, *b = second;
	int by_path = strcmp(a->path, b->path);

	if (is_ground(a) != is_ground(b))
		return is_ground(a) ? -1 : 1;
	return by_path ? by_path : (int)a->kind - (int)b->kind;
}

void view_sort(struct view *view)
{
	qsort(view->entries, view->count, sizeof(*view->entries), compare_entries);
}

/* The ground that is on top at a path. */
static const struct view_entry *ground_at(const struct view *view, const char *path)
{
	static const struct view_entry none = { VIEW_FOLDER };
	const struct view_entry *top = NULL;

	for (const struct view_entry *entry = view->entries; entry < view->entries + view->count;
	     entry++)
		if (is_ground(entry) && path_within(path, entry->path) &&
		    (!top || compare_entries(entry, top) > 0))
			top = entry;
	return top ? top : &none;
}

bool view_shows(const struct view *view, const char *path)
{
	return view_is_hosts(ground_at(view, path)->kind);
}

bool view_can_change(const struct view *view, const char *path)
{
	return ground_at(view, path)->kind == VIEW_WRITABLE;
}

bool view_covers(const struct view *view, const char *path)
{
	return find(view, VIEW_FILE, path) || find(view, VIEW_HIDE, path);
}

bool view_is_system(const struct view *view, const char *path)
{
	const struct view_entry *ground = ground_at(view, path);

	return ground->kind == VIEW_SYSTEM ||
	       (ground->kind == VIEW_READABLE && !ground->copy_on_write &&
		strcmp(ground->path, "/") == 0);
}

/* Adds a host's file as it is: a symbolic link as a link, and a missing one not at all. */
static void add_system(struct view *view, const char *path)
{
	auto_free char *target = path_read_link(path);

	if (target)
		add_with_content(view, VIEW_LINK, path, cursor_of_text(target));
	else if (errno == EINVAL)
		view_add(view, VIEW_SYSTEM, path);
}

int view_add_etc_file(struct view *view, const char *path, const char *text, struct error *err)
{
	struct stat status;

	if (snapshot_put(view, path, text))
		return 0;
	/* A file needs a name to be mounted on. */
	if (lstat(path, &status) < 0 && view_shows(view, path))
		return error_set(err, "%s is missing from the shared /etc; create it", path);
	view_add_file(view, path, cursor_of_text(text));
	return 0;
}

static bool belongs_to_sandbox(const char *path)
{
	return (within_any(path, kernel_folders) && !path_within(path, "/dev/shm")) ||
	       strcmp(path, "/run") == 0 || path_within(path, "/run/outgate");
}

static int add_share(struct view *view, const char *option, const char *given,
		     struct strings *steps, struct error *err)
{
	enum view_kind kind = strcmp(option, "--rw") == 0 ? VIEW_WRITABLE : VIEW_READABLE;
	bool copied = strcmp(option, "--cow") == 0;
	const struct view_entry *earlier;
	auto_free char *path = path_join(view->working_folder, given);
	auto_with(path_trail_free) struct path_trail trail;

	path_trace(path, &trail);
	if (trail.error || !given[0])
		return error_set(err, "%s '%s': %s; name a file or folder that you can reach",
				 option, given, strerror(given[0] ? trail.error : ENOENT));
	if (belongs_to_sandbox(trail.end))
		return error_set(err, "%s '%s': the sandbox has its own %s; leave the option out",
				 option, given, trail.end);
	earlier = find(view, VIEW_READABLE, trail.end);
	if (earlier && (kind == VIEW_WRITABLE || earlier->copy_on_write != copied))
		return error_set(err, "both %s and %s name %s; leave one out",
				 earlier->copy_on_write ? "--cow" : "--ro", option, trail.end);
	view_add(view, kind, trail.end)->copy_on_write = copied;
	for (size_t i = 0; i < trail.steps.count; i++)
		strings_add(steps, trail.steps.items[i]);
	return 0;
}

static int add_working_folder(struct view *view, const struct strings *homes, struct strings *steps,
			      struct error *err)
{
	const char *folder = view->working_folder;
	bool holds_home = false;

	if (find(view, VIEW_READABLE, folder) || find(view, VIEW_WRITABLE, folder))
		return 0;
	for (size_t i = 0; i < homes->count; i++)
		holds_home |= path_within(homes->items[i], folder);
	if (belongs_to_sandbox(folder))
		return error_set(err, "cannot share %s; start in a project's folder", folder);
	if (holds_home || is_broad(folder))
		return error_set(
			err,
			"starting in %s would let the command read and change all of %s; "
			"start in a project's folder, or allow it with `--ro .` or `--rw .`",
			folder, is_broad(folder) ? "that folder" : "your home folder");
	return add_share(view, "--rw", folder, steps, err);
}

/* Inside a share, a fresh folder can only replace one that is there. */
static void add_fresh(struct view *view, const char *path)
{
	auto_free char *real = realpath(path, NULL);

	if (!view_shows(view, path) || (real && strcmp(real, path) == 0))
		view_add(view, VIEW_FRESH, path);
}

/* A share must be found by the name that the user gave, and be there for the next task too. */
static void keep_step(struct view *view, const char *step)
{
	auto_free char *target = path_read_link(step);

	if (view_can_change(view, step) && !find(view, VIEW_WRITABLE, step))
		view_add(view, VIEW_PIN, step);
	else if (target && !view_shows(view, step) && !within_any(step, kernel_folders))
		add_with_content(view, VIEW_LINK, step, cursor_of_text(target));
}

/* Making a folder read-only must not hide it, nor reading a system folder reveal root's files. */
static void mark_owned(struct view *view, struct view_entry *share)
{
	share->owned = share->kind == VIEW_WRITABLE || share->copy_on_write;
	if (share->owned || share->kind != VIEW_READABLE || is_broad(share->path))
		return;
	share->owned =
		path_within(share->path, view->working_folder) && !is_broad(view->working_folder);
	for (size_t i = 0; i < view->count; i++)
		share->owned |= view->entries[i].kind == VIEW_WRITABLE &&
				path_within(share->path, view->entries[i].path);
}

static int add_shares(struct view *view, const struct view_request *request, struct strings *steps,
		      struct error *err)
{
	for (size_t i = 0; i < request->readable->count; i++)
		if (add_share(view, "--ro", request->readable->items[i], steps, err) < 0)
			return -1;
	for (size_t i = 0; request->copied && i < request->copied->count; i++)
		if (add_share(view, "--cow", request->copied->items[i], steps, err) < 0)
			return -1;
	for (size_t i = 0; i < request->writable->count; i++)
		if (add_share(view, "--rw", request->writable->items[i], steps, err) < 0)
			return -1;
	return add_working_folder(view, request->caller_homes, steps, err);
}

int view_init(struct view *view, const struct view_request *request, struct error *err)
{
	auto_with(strings_free) struct strings steps = { 0 };

	*view = (struct view){ .working_folder = getcwd(NULL, 0) };
	if (!view->working_folder)
		return error_set(err,
				 "cannot find the working folder: %s; change to one that exists",
				 strerror(errno));
	if (add_shares(view, request, &steps, err) < 0)
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(system_folders); i++)
		if (!view_shows(view, system_folders[i]))
			add_system(view, system_folders[i]);
	for (size_t i = 0; i < ARRAY_SIZE(kernel_folders); i++)
		view_add(view, VIEW_FOLDER, kernel_folders[i]);
	for (size_t i = 0; i < ARRAY_SIZE(fresh_folders); i++)
		add_fresh(view, fresh_folders[i]);
	if (!view_can_change(view, request->home))
		add_fresh(view, request->home);
	for (size_t i = 0; i < steps.count; i++)
		keep_step(view, steps.items[i]);
	for (size_t i = 0; i < view->count; i++)
		mark_owned(view, &view->entries[i]);
	return 0;
}

int view_add_readable(struct view *view, const char *path, struct error *err)
{
	auto_with(strings_free) struct strings steps = { 0 };
	auto_with(path_trail_free) struct path_trail trail;

	path_trace(path, &trail);
	if (!view_shows(view, trail.end) && add_share(view, "--ro", path, &steps, err) < 0)
		return -1;
	for (size_t i = 0; i < trail.steps.count; i++)
		keep_step(view, trail.steps.items[i]);
	return 0;
}

bool view_has_link(const struct view *view, const char *path)
{
	return find(view, VIEW_LINK, path) != NULL;
}

void view_free(struct view *view)
{
	for (size_t i = 0; i < view->count; i++) {
		free(view->entries[i].path);
		free(view->entries[i].source);
		free(view->entries[i].upper);
		buffer_free(&view->entries[i].content);
	}
	snapshot_free(view);
	free(view->entries);
	free(view->working_folder);
	*view = (struct view){ 0 };
}
