#include "gateway/runtime/bwrap/held/keeper/rules.h"

#include <dirent.h>
#include <fcntl.h>

#include "base/host_path.h"
#include "gateway/runtime/bwrap/held/store/tree.h"

/* Past this many, folders are searched again. */
#define SURVEYED_MAX 65536

/* The host saves a file by writing it under such a name first, which must be no way in. */
static const char *const draft_endings[] = { ".lock", ".tmp", ".vsctmp", "___jb_tmp___" };

struct rule {
	const char *path;
	enum held_verdict verdict;
};

void rules_add(struct rules *rules, const char *path, enum held_verdict verdict)
{
	struct rule *rule = map_get(&rules->paths, path, sizeof(*rule));
	auto_free char *parent = path_parent(path);

	if (rule->verdict >= verdict)
		return;
	rule->verdict = verdict;
	rules_add(rules, parent, HELD_ON_THE_WAY);
}

void rules_add_trail(struct rules *rules, const char *path, enum held_verdict verdict)
{
	auto_with(path_trail_free) struct path_trail trail;
	bool plain;

	path_trace(path, &trail);
	for (size_t i = 0; i < trail.steps.count; i++)
		rules_add(rules, trail.steps.items[i], HELD_ON_THE_WAY);
	/* Unless the missing rest is plain names, whoever makes the first decides where it leads.
	 */
	plain = trail.cut_short && path_within(path, trail.end) && !strstr(path, "/../") &&
		!strstr(path, "/./") && !strstr(path, "//") && path[strlen(path) - 1] != '/';
	rules_add(rules, plain ? path : trail.end, verdict);
}

static void take_entry(struct rules *rules, const struct view_entry *entry)
{
	auto_free char *target = entry->kind == VIEW_PIN ? path_read_link(entry->path) : NULL;
	auto_free char *parent = path_parent(entry->path);
	const struct rule *known = map_find(&rules->paths, entry->path);

	if (entry->kind == VIEW_WRITABLE || !view_can_change(&rules->ground, parent))
		return;
	if (entry->kind == VIEW_PIN && !target)
		rules_add(rules, entry->path, HELD_ON_THE_WAY);
	else if (entry->kind == VIEW_FRESH || entry->kind == VIEW_FOLDER || entry->source ||
		 entry->copy_on_write)
		view_add(&rules->ground, VIEW_FRESH, entry->path);
	else if (entry->kind != VIEW_FILE || !known || known->verdict != HELD_PRIVATE)
		rules_add(rules, entry->path, HELD_REFUSED);
}

void rules_take_view(struct rules *rules, const struct view *view)
{
	for (size_t i = 0; i < view->count; i++)
		if (view->entries[i].kind == VIEW_WRITABLE)
			view_add(&rules->ground, VIEW_WRITABLE, view->entries[i].path);
	for (size_t i = 0; i < view->count; i++)
		take_entry(rules, &view->entries[i]);
}

void rules_free(struct rules *rules)
{
	names_free(&rules->names);
	view_free(&rules->ground);
	map_free(&rules->paths);
	map_free(&rules->surveyed);
}

/* The length of the path of the writable share that holds `path`, or 0. */
static size_t share_length(const struct rules *rules, const char *path)
{
	const struct view_entry *top = NULL;

	for (size_t i = 0; i < rules->ground.count; i++) {
		const struct view_entry *entry = &rules->ground.entries[i];

		if (path_within(path, entry->path) &&
		    (!top || strlen(entry->path) > strlen(top->path)))
			top = entry;
	}
	return top && top->kind == VIEW_WRITABLE ? strlen(top->path) : 0;
}

static enum held_verdict stricter(enum held_verdict first, enum held_verdict second)
{
	return first > second ? first : second;
}

static struct ruling judge_name(const struct rules *rules, const char *path,
				const struct strings *parts, mode_t type)
{
	const struct held_hooks *hooks = &rules->hooks;
	const struct rule *rule = map_find(&rules->paths, path);
	enum held_verdict named = names_judge(&rules->names, parts->items, parts->count);
	enum held_verdict hooked =
		hooks->judge ? hooks->judge(hooks->context, path, type) : HELD_FREE;
	struct ruling ruling = { stricter(stricter(named, hooked),
					  rule ? rule->verdict : HELD_FREE),
				 strlen(path), .follows_link = named != HELD_FREE };

	ruling.is_checked = ruling.verdict == HELD_CHECKED;
	if (ruling.is_checked || (ruling.verdict == HELD_ON_THE_WAY &&
				  (S_ISLNK(type) || (hooked && type && !S_ISDIR(type)))))
		ruling.verdict = HELD_PRIVATE;
	else if (ruling.verdict == HELD_PRIVATE)
		ruling.follows_link = true;
	return ruling;
}

/* The ruling on the file that this is a draft of, if it is one. */
static struct ruling judge_draft(const struct rules *rules, const char *path, struct strings *parts)
{
	char *name = parts->items[parts->count - 1];
	struct ruling ruling = { HELD_FREE };

	for (size_t i = 0; i < ARRAY_SIZE(draft_endings); i++) {
		size_t size = strlen(draft_endings[i]), length = strlen(name);
		auto_free char *saved = NULL;

		if (length <= size || strcmp(name + length - size, draft_endings[i]) != 0)
			continue;
		saved = mem_strndup(path, strlen(path) - size);
		name[length - size] = '\0';
		ruling = judge_name(rules, saved, parts, S_IFREG);
		name[length - size] = draft_endings[i][0];
	}
	return ruling;
}

static struct ruling judge_step(const struct rules *rules, const char *path, struct strings *parts,
				mode_t type)
{
	struct ruling ruling = judge_name(rules, path, parts, type), saved;

	if (ruling.verdict >= HELD_PRIVATE || S_ISDIR(type))
		return ruling;
	saved = judge_draft(rules, path, parts);
	if (saved.verdict >= HELD_PRIVATE) {
		ruling.verdict = HELD_PRIVATE;
		ruling.is_draft = true;
		ruling.is_checked = saved.is_checked;
	}
	return ruling;
}

static bool is_refused(const struct rules *rules, const char *path)
{
	const struct rule *rule = map_find(&rules->paths, path);

	return rule && rule->verdict == HELD_REFUSED;
}

static struct ruling judge(const struct rules *rules, const char *path, mode_t type, bool whole)
{
	auto_with(strings_free) struct strings parts = { 0 };
	struct cursor rest = cursor_of_text(path + 1), part;
	size_t share = share_length(rules, path);
	struct ruling ruling = { HELD_FREE };

	while (share && cursor_split(&rest, '/', &part)) {
		size_t length = (size_t)((const char *)part.data - path) + part.size;
		auto_free char *step = mem_strndup(path, length);

		strings_take(&parts, mem_strndup(part.data, part.size));
		/* What the user shares by its own name is live. */
		if (length > share && (whole || !rest.size) && ruling.verdict != HELD_PRIVATE)
			ruling = judge_step(rules, step, &parts, rest.size ? S_IFDIR : type);
		if (ruling.verdict == HELD_REFUSED || (length >= share && is_refused(rules, step)))
			return (struct ruling){ HELD_REFUSED };
	}
	return ruling;
}

struct ruling rules_judge(const struct rules *rules, const char *path, mode_t type)
{
	return judge(rules, path, type, true);
}

struct ruling rules_judge_last(const struct rules *rules, const char *path, mode_t type)
{
	return judge(rules, path, type, false);
}

bool rules_govern(const struct rules *rules, const char *path)
{
	return share_length(rules, path);
}

static void survey_folder(struct rules *rules, const char *folder, unsigned int depth);

static void survey_entry(struct rules *rules, const char *path, mode_t type, unsigned int depth)
{
	struct ruling ruling = rules_judge(rules, path, type);
	auto_free char *real = NULL;

	if (S_ISDIR(type) && ruling.verdict != HELD_FREE)
		survey_folder(rules, path, depth + 1);
	if (!S_ISLNK(type) || ruling.verdict != HELD_PRIVATE || !ruling.follows_link)
		return;
	rules_add_trail(rules, path, HELD_PRIVATE);
	real = realpath(path, NULL);
	if (real)
		survey_folder(rules, real, depth + 1);
}

static void survey_folder(struct rules *rules, const char *folder, unsigned int depth)
{
	DIR *items;

	if (depth == TREE_DEPTH_MAX || !share_length(rules, folder) ||
	    map_find(&rules->surveyed, folder) || !(items = opendir(folder)))
		return;
	map_add(&rules->surveyed, folder);
	for (const struct dirent *item; (item = readdir(items));) {
		mode_t type = tree_type_of(items, item);
		auto_free char *path = NULL;

		if ((!S_ISDIR(type) && !S_ISLNK(type)) || path_is_dots(item->d_name))
			continue;
		path = path_join(folder, item->d_name);
		survey_entry(rules, path, type & S_IFMT, depth);
	}
	closedir(items);
}

void rules_note_link(struct rules *rules, const char *path)
{
	survey_entry(rules, path, S_IFLNK, 0);
}

enum held_verdict rules_judge_names(const struct rules *rules, const char *path)
{
	auto_with(strings_free) struct strings parts = { 0 };
	struct cursor rest = cursor_of_text(path + 1), part;
	size_t share = share_length(rules, path);
	enum held_verdict named = HELD_FREE;

	while (named != HELD_PRIVATE && cursor_split(&rest, '/', &part)) {
		strings_take(&parts, mem_strndup(part.data, part.size));
		if (share ? (const char *)part.data >= path + share : !rest.size)
			named = names_judge(&rules->names, parts.items, parts.count);
	}
	return named;
}

void rules_note_move(struct rules *rules, const char *folder)
{
	if (map_find(&rules->surveyed, folder))
		map_free(&rules->surveyed);
}

void rules_survey(struct rules *rules, const char *folder)
{
	auto_free char *parent = NULL;

	if (rules->surveyed.count > SURVEYED_MAX)
		map_free(&rules->surveyed);
	if (!share_length(rules, folder) || map_find(&rules->surveyed, folder))
		return;
	parent = path_parent(folder);
	if (folder[1])
		rules_survey(rules, parent);
	survey_folder(rules, folder, 0);
}
