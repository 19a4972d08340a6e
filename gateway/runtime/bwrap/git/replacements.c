#include "gateway/runtime/bwrap/git/replacements.h"

#include "base/host_path.h"
#include "base/map.h"
#include "gateway/runtime/bwrap/git/config/files.h"
#include "gateway/runtime/bwrap/git/plumbing.h"
#include "gateway/runtime/bwrap/held/keeper/hooks.h"

#define PACKED_MAX (1 << 30)
#define LIVE "refs/replace/"
#define HELD "refs/held-replace/"

/* A loose ref comes before its packed namesake, over which it wins. */
void git_list_replacements(const char *folder, struct strings *refs)
{
	auto_with(strings_free) struct strings paths = { 0 };
	auto_free char *packed = path_join(folder, "packed-refs");
	auto_buffer struct buffer text = { 0 };
	struct cursor rest, line;

	git_list(folder, "refs/replace", &paths);
	for (size_t i = 0; i < paths.count; i++) {
		auto_buffer struct buffer object = { 0 };

		if (git_read(paths.items[i], &object))
			strings_take(refs,
				     mem_printf("%.*s " LIVE "%s",
						(int)strcspn(buffer_text(&object), " \n"),
						buffer_text(&object), basename(paths.items[i])));
	}
	git_read_up_to(packed, PACKED_MAX, &text);
	for (rest = buffer_view(&text); cursor_split(&rest, '\n', &line);)
		if (memmem(line.data, line.size, " " LIVE, strlen(" " LIVE)))
			strings_take(refs, mem_strndup(line.data, line.size));
}

struct known {
	const char *name;
	struct cursor object;
};

static void index_refs(const struct strings *refs, struct map *map)
{
	for (size_t i = refs->count; i--;) {
		struct cursor name = cursor_of_text(refs->items[i]), object;

		if (cursor_until(&name, ' ', &object) && !cursor_is(object, "ref:"))
			((struct known *)map_get(map, (const char *)name.data,
						 sizeof(struct known)))
				->object = object;
	}
}

/* Commands for `git update-ref --stdin`, from a line "OBJECT REF". */
static void plan_move(struct cursor line, const struct map *earlier, struct buffer *saves,
		      struct buffer *undos)
{
	auto_free char *name = NULL;
	const struct known *old;
	struct cursor object;

	if (!cursor_until(&line, ' ', &object) || !cursor_accept(&line, LIVE))
		return;
	name = mem_printf(LIVE "%.*s", (int)line.size, line.data);
	old = map_find(earlier, name);
	if (old && cursor_equal(old->object, object))
		return;
	buffer_printf(saves, "update " HELD "%s %.*s\n", name + strlen(LIVE), (int)object.size,
		      object.data);
	if (old)
		buffer_printf(undos, "update %s %.*s\n", name, (int)old->object.size,
			      old->object.data);
	else
		buffer_printf(undos, "delete %s\n", name);
}

static bool update_refs(const char *folder, const struct buffer *commands)
{
	auto_buffer struct buffer output = { 0 };

	return git_plumb(folder, -1,
			 (const char *[]){ "update-ref", "--no-deref", "--stdin", NULL },
			 buffer_view(commands), &output);
}

static const char *move(const char *folder, const struct strings *earlier)
{
	static const char failed[] = "git failed to set them aside, so remove those that "
				     "`git replace` lists before you check anything out";
	const char *list[] = { "for-each-ref", "--format=%(objectname) %(refname)", LIVE, NULL };
	auto_buffer struct buffer refs = { 0 }, saves = { 0 }, undos = { 0 };
	auto_with(map_free) struct map known = { 0 };
	struct cursor rest, line;

	index_refs(earlier, &known);
	if (!git_plumb(folder, -1, list, cursor_of_text(""), &refs))
		return failed;
	for (rest = buffer_view(&refs); cursor_split(&rest, '\n', &line);)
		plan_move(line, &known, &saves, &undos);
	if (!undos.size)
		return NULL;
	/* Apart, so that nothing in the way of the copy keeps the ref alive. */
	update_refs(folder, &saves);
	return update_refs(folder, &undos) ? "they are set aside; `git fetch . '+" HELD "*:" LIVE
					     "*'` accepts them"
					   : failed;
}

void git_hold_replacements(const char *folder, const struct strings *earlier, struct strings *notes)
{
	auto_with(strings_free) struct strings refs = { 0 };
	const char *outcome;

	git_list_replacements(folder, &refs);
	git_list(folder, "refs/replace", &refs);
	if (refs.count && git_has(folder, "HEAD") && (outcome = move(folder, earlier)))
		strings_take(
			notes,
			mem_printf(
				HELD_WARNING
				"new replacement refs in %s change what git writes for old commits; %s",
				folder, outcome));
}
