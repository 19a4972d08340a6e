#include "gateway/runtime/bwrap/held/keeper/covers.h"

#include <fcntl.h>

#include "base/host_path.h"
#include "gateway/runtime/bwrap/held/keeper/graft.h"

#define COVER "cover"
/* The host may replace the file again while we are at it. */
#define ATTEMPTS 8

/* In a record with neither side, which therefore goes when the task ends. */
static int clone_cover(struct keeper *keeper, struct cover *cover, bool folder)
{
	const char *name = folder ? COVER "-folder" : COVER;

	if (!cover->record) {
		auto_close int record = graft_add_record(keeper, cover->path, &cover->record);

		if (record < 0 || mkdirat(record, COVER "-folder", 0500) < 0 ||
		    tree_write((struct node){ record, COVER }, buffer_view(&cover->content)) < 0)
			return -1;
	}
	return graft_clone(keeper, cover->record, name, folder || !cover->held);
}

static int cover_again(struct keeper *keeper, struct cover *cover, struct node place)
{
	auto_close int tree = clone_cover(keeper, cover, S_ISDIR(tree_mode(place)));

	return tree < 0 ? -1 : graft_attach(keeper, tree, place);
}

static bool reveals(const struct keeper *keeper, const struct cover *cover)
{
	const struct held_hooks *hooks = &keeper->rules.hooks;

	return !cover->content.size || !hooks->is_public ||
	       !hooks->is_public(hooks->context, cover->path);
}

static void renew(struct keeper *keeper, struct cover *cover)
{
	auto_free char *parent = path_parent(cover->path);
	auto_close int folder = path_open(AT_FDCWD, parent);
	struct node place = { folder, basename(cover->path) };

	if (cover->parent < 0)
		cover->parent = tree_open((struct node){ folder, "." });
	graft_watch(cover->parent);
	for (int left = ATTEMPTS; tree_mode(place) && !graft_is_mount(place); left--) {
		bool tell = !cover->late && reveals(keeper, cover);
		int result = cover_again(keeper, cover, place);

		if (result == 0 && tell)
			keeper_note(keeper,
				    "the host replaced %s, which was readable until it was covered "
				    "again a moment later",
				    cover->path);
		else if (result < 0 && !left && errno != ENOENT)
			keeper_fail(keeper, "cannot cover %s again", cover->path);
		if (!left)
			return;
	}
}

void covers_renew(struct keeper *keeper, int watched)
{
	for (size_t i = 0; i < keeper->cover_count; i++)
		if (watched < 0 || watched == keeper->covers[i].parent)
			renew(keeper, &keeper->covers[i]);
}
