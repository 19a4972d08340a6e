#include "gateway/runtime/bwrap/git/offers.h"

#include <fcntl.h>

#include "base/ascii.h"
#include "base/host_path.h"
#include "gateway/runtime/bwrap/git/config/files.h"
#include "gateway/runtime/bwrap/git/index.h"
#include "gateway/runtime/bwrap/git/plumbing.h"
#include "gateway/runtime/bwrap/held/store/placeholder.h"

#define FILE_MAX (1 << 30)
#define SYMREFS_MAX 5
#define BRANCHES "/refs/heads/"
/* Git knows the tree with no entry in every repository. */
#define EMPTY_SHA1 "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
#define EMPTY_SHA256 "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321"

struct checkout {
	const char *folder, *top;
	bool is_staged;
	struct buffer *offers;
};

static char *object_name(struct cursor text)
{
	struct cursor name = cursor_span(&text, ascii_is_hex);

	return name.size >= 40 ? mem_strndup(name.data, name.size) : NULL;
}

static char *read_packed_ref(const char *common, const char *name)
{
	auto_free char *packed = path_join(common, "packed-refs");
	auto_buffer struct buffer text = { 0 };
	struct cursor rest, line, object;

	git_read_up_to(packed, FILE_MAX, &text);
	for (rest = buffer_view(&text); cursor_split(&rest, '\n', &line);)
		if (cursor_until(&line, ' ', &object) && cursor_is(line, name))
			return object_name(object);
	return NULL;
}

/* The workload waits, so no git is run for this. */
char *git_read_head(const char *folder, const char *path, const char *file)
{
	auto_free char *common = git_common_folder(folder), *name = mem_strdup("HEAD");

	for (unsigned int depth = 0; depth <= SYMREFS_MAX; depth++) {
		auto_free char *ref = path_join(depth ? common : folder, name);
		auto_buffer struct buffer text = { 0 };
		struct cursor rest, line;

		if (!git_read(git_same_value(ref, path) ? file : ref, &text))
			return read_packed_ref(common, name);
		rest = buffer_view(&text);
		if (!cursor_accept(&rest, "ref: ") || !cursor_split(&rest, '\n', &line))
			return object_name(rest);
		free(name);
		name = mem_strndup(line.data, line.size);
	}
	return NULL;
}

bool git_may_offer(const char *path)
{
	return strcmp(basename(path), "index") == 0 || strcmp(basename(path), "HEAD") == 0 ||
	       strstr(path, BRANCHES);
}

/* A linked worktree's git folder lies in the one that has the branches. */
bool git_may_offer_to(const char *folder, const char *path)
{
	const char *branch = strstr(path, BRANCHES);
	auto_free char *owner =
		branch ? mem_strndup(path, (size_t)(branch - path)) : path_parent(path);

	return branch ? path_within(folder, owner) : strcmp(folder, owner) == 0;
}

/* Between their steps git has no lock. Where the workload made the second, it is a placeholder. */
bool git_is_at_work(const char *folder)
{
	static const char *const signs[][2] = {
		{ "index.lock", "index.lock" },
		{ "MERGE_AUTOSTASH", "MERGE_AUTOSTASH" },
		{ "rebase-merge", "rebase-merge/git-rebase-todo" },
		{ "rebase-apply", "rebase-apply/apply-opt" },
		{ "sequencer", "sequencer/todo" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(signs); i++) {
		auto_free char *held = path_join(folder, signs[i][1]);

		if (git_has(folder, signs[i][0]) &&
		    !placeholder_is((struct node){ AT_FDCWD, held }))
			return true;
	}
	return false;
}

/* A commit may name any path, but git writes none that leaves the checkout. */
static void add_offer(void *context, const char *name, const char *old, const char *new)
{
	const struct checkout *checkout = context;
	mode_t mode = (mode_t)strtoul(new, NULL, 8);

	if (!name[0] || checkout->offers->size >= HELD_OFFERS_FULL ||
	    git_path_is_forged(cursor_of_text(name)))
		return;
	buffer_printf(checkout->offers, "%s/", checkout->top);
	git_add_path(checkout->offers, name);
	git_add_path(checkout->offers, checkout->folder);
	git_add_path(checkout->offers, checkout->is_staged ? "staged" : "");
	git_add_path(checkout->offers, old);
	git_add_path(checkout->offers, S_ISREG(mode) || S_ISLNK(mode) ? new : "");
}

/* git-diff-tree(1), "Raw output format": ":MODE MODE OBJECT OBJECT STATUS", and then the path. */
static void add_differences(struct checkout *checkout, int index, const char *old, const char *new)
{
	const char *empty =
		git_hash_size(checkout->folder) == GIT_SHA256_SIZE ? EMPTY_SHA256 : EMPTY_SHA1;
	const char *arguments[] = { new ? "diff-tree" : "diff-index",
				    new ? "-r" : "--cached",
				    "-z",
				    "--ignore-submodules",
				    old ?: empty,
				    new,
				    NULL };
	auto_buffer struct buffer output = { 0 };
	struct cursor rest, line, name, words[4];

	git_plumb(checkout->folder, index, arguments, cursor_of_text(""), &output);
	for (rest = buffer_view(&output); cursor_accept(&rest, ":") &&
					  cursor_until(&rest, '\0', &line) &&
					  cursor_until(&rest, '\0', &name);) {
		auto_free char *before = NULL, *after = NULL;

		for (size_t i = 0; i < ARRAY_SIZE(words); i++)
			if (!cursor_until(&line, ' ', &words[i]))
				return;
		before = mem_printf("%.*s %.*s 0", (int)words[0].size, words[0].data,
				    (int)words[2].size, words[2].data);
		after = mem_printf("%.*s %.*s 0", (int)words[1].size, words[1].data,
				   (int)words[3].size, words[3].data);
		add_offer(checkout, (const char *)name.data, before, after);
	}
}

static void add_staged(struct checkout *checkout, const char *path, const char *file)
{
	auto_buffer struct buffer old = { 0 }, new = { 0 };
	auto_free char *head = NULL;
	auto_close int index = -1;
	size_t size = checkout->offers->size;

	git_read_up_to(path, FILE_MAX, &old);
	if (!git_read_up_to(file, FILE_MAX, &new) ||
	    git_index_compare(buffer_view(&old), buffer_view(&new), git_hash_size(checkout->folder),
			      add_offer, checkout))
		return;
	checkout->offers->size = size; /* what a partial index lacks is not removed */
	head = git_read_head(checkout->folder, NULL, NULL);
	index = open(file, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (index >= 0)
		add_differences(checkout, index, head, NULL);
}

void git_list_offers(const char *folder, const char *top, const char *path, const char *file,
		     struct buffer *offers)
{
	auto_free char *index = path_join(folder, "index");
	struct checkout checkout = { folder, top, strcmp(path, index) == 0, offers };
	auto_free char *old = NULL, *new = NULL;

	if (checkout.is_staged) {
		add_staged(&checkout, path, file);
		return;
	}
	old = git_read_head(folder, NULL, NULL);
	new = git_read_head(folder, path, file);
	if (new && !git_same_value(old, new))
		add_differences(&checkout, -1, old, new);
}
