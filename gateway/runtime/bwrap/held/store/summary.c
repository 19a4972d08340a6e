#include "gateway/runtime/bwrap/held/store/summary.h"

#include <fcntl.h>
#include <sys/file.h>

#include "base/file.h"
#include "base/host_path.h"
#include "gateway/runtime/bwrap/held/store/changes.h"
#include "gateway/runtime/bwrap/held/store/cow.h"

#define NAMED_MAX 12

struct summary {
	const char *folder;
	struct buffer names;
	size_t count;
};

static int name_change(void *context, const struct change *change)
{
	struct summary *summary = context;

	if (!change_is_implied(change) && summary->count++ < NAMED_MAX)
		buffer_printf(&summary->names, "%s%.200s", summary->names.size ? ", " : "",
			      change_name(change, summary->folder));
	return 0;
}

static int name_record(void *context, const struct record *record)
{
	return changes_each(record, name_change, context);
}

void summary_name_changes(const char *path, const char *working_folder, struct strings *lines)
{
	struct summary summary = { working_folder };
	auto_with(store_free) struct store store = { mem_strdup(path),
						     tree_open((struct node){ AT_FDCWD, path }) };

	if (store.fd < 0)
		return;
	if (store_each(&store, name_record, &summary) < 0 && !summary.count++)
		buffer_printf(&summary.names, "files in %s", store.path);
	if (summary.count > NAMED_MAX)
		buffer_printf(&summary.names, " and %zu more", summary.count - NAMED_MAX);
	if (summary.count) {
		strings_take(lines, mem_printf("held %s", buffer_text(&summary.names)));
		strings_add(lines, "see them with `outgate held show`, then `outgate held apply` "
				   "or `outgate held drop`");
	}
	buffer_free(&summary.names);
}

static int object_to_change(void *unused, const struct record *record)
{
	return cow_settle(record) < 0 || changes_differ(record) ? -1 : 0;
}

/* A task that was killed may have left a store with nothing in it. */
static bool holds_for(const char *home, const char *name, const char *working_folder)
{
	auto_with(store_free) struct store store = { path_join(home, name) };
	auto_free char *folder = NULL;

	store.fd = tree_open((struct node){ AT_FDCWD, store.path });
	folder = store_text(store.fd, "folder");
	if (!folder || strcmp(folder, working_folder) != 0 ||
	    flock(store.fd, LOCK_EX | LOCK_NB) < 0)
		return false;
	if (store_each(&store, object_to_change, NULL) < 0)
		return true;
	store_tidy(&store);
	return false;
}

void summary_recall_earlier(const char *path, const char *working_folder, struct strings *lines)
{
	auto_with(strings_free) struct strings names = { 0 };
	auto_free char *home = path_parent(path);

	file_list(AT_FDCWD, home, &names);
	for (size_t i = 0; i < names.count; i++) {
		if (strcmp(names.items[i], basename(path)) >= 0 ||
		    !holds_for(home, names.items[i], working_folder))
			continue;
		strings_add(lines, "an earlier task's changes are still held, so this one did not "
				   "see them; `outgate held show` lists them");
		return;
	}
}
