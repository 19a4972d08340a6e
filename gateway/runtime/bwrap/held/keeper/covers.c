#include "gateway/runtime/bwrap/held/keeper/covers.h"

#include <fcntl.h>

#include "base/host_path.h"
#include "base/units.h"
#include "gateway/runtime/bwrap/held/keeper/graft.h"
#include "gateway/runtime/bwrap/held/keeper/screen.h"

#define COVER "cover"
/* The host may replace the file again while we are at it. */
#define ATTEMPTS 8
/* The keeper spends at most one part in so many of its time on looking for a log's pieces. */
#define SEARCH_SHARE 10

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

bool cover_hides(const struct keeper *keeper, const struct cover *cover)
{
	const struct held_hooks *hooks = &keeper->rules.hooks;

	return !cover->content.size || !hooks->is_public ||
	       !hooks->is_public(hooks->context, cover->path);
}

bool covers_stand(const struct keeper *keeper, const char *path)
{
	for (size_t i = 0; i < keeper->cover_count; i++) {
		struct node place = { AT_FDCWD, keeper->covers[i].path };

		if (path_within(place.name, path) && tree_mode(place) && !graft_is_mount(place))
			return false;
	}
	return true;
}

/* No other note may crowd this one out. */
static void tell_if_opened(struct keeper *keeper, const struct cover *cover, struct node place)
{
	auto_free char *note = mem_printf(
		"%sthe command had opened the file that the host then renamed to %s, "
		"so take that as known to it; write the next one outside the shared folders",
		cover->is_credential ? "" : HELD_WARNING, cover->path);

	if (!screen_was_opened(place) || strings_have(&keeper->notes, note))
		return;
	strings_add(&keeper->notes, note);
	if (cover->is_credential)
		keeper_leave(keeper, EXIT_FAILURE);
}

static void renew(struct keeper *keeper, struct cover *cover)
{
	auto_free char *parent = path_parent(cover->path);
	auto_close int folder = path_open(AT_FDCWD, parent);
	struct node place = { folder, basename(cover->path) };

	if (cover->parent < 0)
		cover->parent = tree_open((struct node){ folder, "." });
	graft_watch(cover->parent);
	cover->may_have_pieces = !keeper->screens && !cover->content.size;
	for (int left = ATTEMPTS; tree_mode(place) && !graft_is_mount(place); left--) {
		bool tell = !keeper->screens && cover_hides(keeper, cover);
		int result;

		if (cover->screened) {
			tell_if_opened(keeper, cover, place);
			screen_forget_gone_names();
		}
		result = cover_again(keeper, cover, place);
		if (result == 0 && tell)
			keeper_note(keeper,
				    HELD_WARNING
				    "the host replaced %s, which was readable until it was covered "
				    "again a moment later",
				    cover->path);
		else if (result < 0 && !left && errno != ENOENT)
			keeper_fail(keeper, "cannot cover %s again", cover->path);
		if (!left)
			return;
	}
}

static void cover_pieces(struct keeper *keeper, struct cover *cover)
{
	auto_with(strings_free) struct strings names = { 0 };

	if (tree_list(cover->parent, &names) < 0)
		return;
	for (size_t i = 0; i < names.count; i++) {
		struct node piece = { cover->parent, names.items[i] };

		if (screen_is_copy_name(cover, piece.name) && !graft_is_mount(piece) &&
		    cover_again(keeper, cover, piece) < 0 && errno != ENOENT)
			keeper_fail(keeper, "cannot cover a piece of %s", cover->path);
	}
}

void covers_renew(struct keeper *keeper, int watched)
{
	for (size_t i = 0; i < keeper->cover_count; i++)
		if (watched < 0 || watched == keeper->covers[i].parent)
			renew(keeper, &keeper->covers[i]);
}

int covers_search(struct keeper *keeper)
{
	uint64_t begun = units_now_ms();
	bool searched = false;

	for (struct cover *cover = keeper->covers; cover < keeper->covers + keeper->cover_count;
	     cover++) {
		if (!cover->may_have_pieces)
			continue;
		if (begun < keeper->search_due_ms)
			return (int)(keeper->search_due_ms - begun);
		cover_pieces(keeper, cover);
		cover->may_have_pieces = false;
		searched = true;
	}
	if (searched)
		keeper->search_due_ms = begun + SEARCH_SHARE * (units_now_ms() - begun);
	return -1;
}
