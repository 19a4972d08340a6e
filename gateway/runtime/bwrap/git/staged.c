#include "gateway/runtime/bwrap/git/staged.h"

#include <fcntl.h>
#include <openssl/evp.h>
#include <sys/mman.h>
#include <time.h>

#include "base/file.h"
#include "base/host_path.h"
#include "base/text.h"
#include "gateway/runtime/bwrap/git/config/files.h"
#include "gateway/runtime/bwrap/git/config/lockfile.h"
#include "gateway/runtime/bwrap/git/index.h"
#include "gateway/runtime/bwrap/git/offers.h"
#include "gateway/runtime/bwrap/git/plumbing.h"
#include "gateway/runtime/bwrap/git/replacements.h"
#include "gateway/runtime/bwrap/held/store/tree.h"

#define FILE_MAX (1 << 30)
#define LIST "staged"

/* An item of that list is these texts, each with a NUL. */
enum field {
	FIELD_PATH,
	FIELD_FOLDER,
	FIELD_NAME,
	FIELD_LEFT,
	FIELD_STAGED,
	FIELD_BEFORE,
	FIELD_SKIPPED,
	FIELD_COUNT
};

struct review {
	const char *folder, *top;
	const struct git_baseline *baseline;
	const struct held_outcome *outcome;
	struct git_entries old_index, index, old_tree, tree;
	struct git_edits edits;
	struct strings committed, unstaged, written; /* from the top */
	bool failed;
};

bool git_baseline_take(struct git_baseline *baseline, const char *folder)
{
	auto_free char *path = path_join(folder, "index");
	auto_buffer struct buffer index = { 0 };

	*baseline = (struct git_baseline){ -1, git_read_head(folder, NULL, NULL) };
	clock_gettime(CLOCK_REALTIME_COARSE, &baseline->taken);
	git_list_replacements(folder, &baseline->replacements);
	if (!git_read_up_to(path, FILE_MAX, &index))
		return true;
	baseline->index = memfd_create("index", MFD_CLOEXEC);
	if (file_write_all(baseline->index, buffer_view(&index)) == 0)
		return true;
	git_baseline_free(baseline);
	return false;
}

void git_baseline_free(struct git_baseline *baseline)
{
	cleanup_close(&baseline->index);
	free(take_pointer(&baseline->head));
	strings_free(&baseline->replacements);
}

static bool is_blob(const char *version, unsigned int mode, struct cursor content)
{
	auto_buffer struct buffer object = { 0 }, found = { 0 };
	const EVP_MD *hash = strlen(version) > 64 ? EVP_sha256() : EVP_sha1();
	uint8_t digest[EVP_MAX_MD_SIZE];
	unsigned int size = 0;

	buffer_printf(&object, "blob %zu", content.size);
	buffer_add(&object, "", 1);
	buffer_add_cursor(&object, content);
	EVP_Digest(buffer_view(&object).data, object.size, digest, &size, hash, NULL);
	buffer_printf(&found, "%o ", mode);
	text_add_hex(&found, cursor_of(digest, size));
	buffer_add_text(&found, " 0");
	return strcmp(buffer_text(&found), version) == 0;
}

bool git_file_is_version(const char *path, const char *version)
{
	auto_buffer struct buffer text = { 0 }, plain = { 0 };
	struct node file = { AT_FDCWD, path };
	mode_t mode = tree_mode(file);
	struct cursor bytes;

	if (!S_ISREG(mode) && !S_ISLNK(mode))
		return !version[0] || (S_ISDIR(mode) && strncmp(version, "160000", 6) == 0);
	if (tree_read(file, FILE_MAX, &text) < 0)
		return false;
	mode = S_ISLNK(mode) ? S_IFLNK : mode & S_IXUSR ? 0100755 : 0100644;
	bytes = buffer_view(&text);
	for (size_t i = 0; i < bytes.size; i++)
		if (bytes.data[i] != '\r' || i + 1 == bytes.size || bytes.data[i + 1] != '\n')
			buffer_add(&plain, bytes.data + i, 1);
	return is_blob(version, mode, bytes) || is_blob(version, mode, buffer_view(&plain));
}

static bool is_same(const struct git_entry *a, const struct git_entry *b)
{
	return strcmp(a->version, b->version) == 0;
}

static bool remember(const char *location, const char *const *fields)
{
	auto_free char *list = path_join(location, LIST);
	auto_close int fd = open(list, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
	auto_buffer struct buffer item = { 0 };

	for (size_t i = 0; i < FIELD_COUNT; i++)
		git_add_path(&item, fields[i]);
	return file_write_all(fd, buffer_view(&item)) == 0;
}

/* Adds or removes the pattern for just this path. gitignore(5) has no way to write a line end. */
static bool set_excluded(const char *folder, const char *name, bool excluded)
{
	auto_free char *common = git_common_folder(folder),
		       *path = path_join(common, "info/exclude");
	auto_buffer struct buffer lines = { 0 }, old = { 0 }, text = { 0 };
	auto_with(git_lock_release) struct git_lock lock;
	struct error ignored;
	const char *found;

	if (git_lock_take(&lock, path, &ignored) < 0 || strchr(name, '\n') ||
	    S_ISLNK(git_type_of(path)) || (!git_read(path, &old) && errno != ENOENT))
		return false;
	buffer_add_text(&lines, "\n# until `outgate held apply` or `drop`\n/");
	for (const char *at = name; *at; at++)
		buffer_printf(&lines, "%s%c", strchr("\\*?[ ", *at) ? "\\" : "", *at);
	buffer_add_text(&lines, "\n");
	found = strstr(buffer_text(&old), buffer_text(&lines));
	if (excluded == (found != NULL))
		return true;
	if (found)
		buffer_printf(&text, "%.*s%s", (int)(found - buffer_text(&old)), buffer_text(&old),
			      found + lines.size);
	else
		buffer_printf(&text, "%s%s", buffer_text(&old), buffer_text(&lines));
	return git_lock_commit(&lock, buffer_view(&text), &ignored) == 0;
}

static bool is_held(const struct review *review, const char *path, const struct git_entry *entry)
{
	return review->outcome->is_held(review->outcome->keeper, path,
					held_type_of(entry->version));
}

/* Of a file that is as staged. With no offer to go by, the user may just as well have done that. */
static void suspect(struct review *review, const char *name, const char *path, bool has_record)
{
	const struct timespec *taken = &review->baseline->taken;
	struct stat file;

	if (lstat(path, &file) < 0		   ? has_record
	    : file.st_ctim.tv_sec == taken->tv_sec ? file.st_ctim.tv_nsec >= taken->tv_nsec
						   : file.st_ctim.tv_sec > taken->tv_sec)
		strings_add(&review->written, name);
}

static void review_path(struct review *review, const char *name)
{
	struct git_entry before = git_entries_find(&review->old_index, name);
	struct git_entry staged = git_entries_find(&review->index, name);
	struct git_entry old_head = git_entries_find(&review->old_tree, name);
	struct git_entry head = git_entries_find(&review->tree, name), left = before;
	bool moved = !is_same(&head, &old_head), has_head;
	auto_free char *path = NULL, *record = NULL;

	if (!moved && is_same(&staged, &before) && staged.skipped >= before.skipped)
		return;
	/* Git writes no side of a conflict unless it is asked to. */
	if (!moved && git_is_unmerged(&staged))
		return;
	path = path_join(review->top, name);
	if (!is_held(review, path, &staged) && !is_held(review, path, &head))
		return;
	record = review->outcome->find_record(review->outcome->keeper, path);
	has_head = moved && git_file_is_version(path, head.version);
	if (moved && !has_head) {
		strings_add(&review->committed, name);
		/* As outside the cone of a sparse checkout. */
		if (!record && staged.skipped && is_same(&staged, &head))
			return;
		if (record) {
			left = head;
			left.skipped = true;
		}
		if (record && !head.version[0])
			set_excluded(review->folder, name, true);
	} else if (git_file_is_version(path, staged.version)) {
		if (has_head || !is_same(&staged, &before))
			suspect(review, name, path, record);
		return;
	} else {
		left = moved ? head : before;
		if (has_head)
			suspect(review, name, path, record);
		if (!is_same(&left, &staged))
			strings_add(&review->unstaged, name);
	}
	git_edits_set(&review->edits, review->folder, &left);
	if (record)
		review->failed |= !remember(record, (const char *[]){ path, review->folder, name,
								      left.version, staged.version,
								      before.version,
								      before.skipped ? "S" : "" });
}

/* Each path of the four lists, once. */
static void review_paths(struct review *review)
{
	const struct git_entries *lists[] = { &review->index, &review->tree, &review->old_index,
					      &review->old_tree };
	size_t next[ARRAY_SIZE(lists)] = { 0 };

	for (;;) {
		const char *least = NULL;

		for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
			if (next[i] < lists[i]->count &&
			    (!least || strcmp(lists[i]->items[next[i]].path, least) < 0))
				least = lists[i]->items[next[i]].path;
		if (!least)
			return;
		review_path(review, least);
		for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
			while (next[i] < lists[i]->count &&
			       strcmp(lists[i]->items[next[i]].path, least) == 0)
				next[i]++;
	}
}

static char *name_commits(const struct review *review, const char *old, const char *head)
{
	auto_with(strings_free) struct strings commits = { 0 };
	auto_buffer struct buffer input = { 0 }, output = { 0 };
	struct cursor rest, commit;

	buffer_printf(&input, "%s\n%s%s%s--\n", head, old ? "^" : "", old ?: "", old ? "\n" : "");
	for (size_t i = 0; i < review->committed.count; i++)
		buffer_printf(&input, "%s\n", review->committed.items[i]);
	git_plumb(review->folder, -1,
		  (const char *[]){ "rev-list", "--abbrev-commit", "-9", "--stdin", NULL },
		  buffer_view(&input), &output);
	for (rest = buffer_view(&output); cursor_split(&rest, '\n', &commit);)
		strings_take(&commits, mem_strndup(commit.data, commit.size));
	return commits.count ? held_join_names(&commits) : mem_strndup(head, 7);
}

static void tell(const struct review *review, const char *old, const char *head,
		 struct strings *notes)
{
	auto_free char *commits = review->committed.count ? name_commits(review, old, head) : NULL;
	auto_free char *committed = held_join_names(&review->committed);
	auto_free char *unstaged = held_join_names(&review->unstaged);
	auto_free char *written = held_join_names(&review->written);

	if (commits)
		strings_take(notes,
			     mem_printf(HELD_WARNING
					"commits in %s change held files: %s (%s); review them "
					"before git checks them out",
					review->top, commits, committed));
	if (written[0])
		strings_take(
			notes,
			mem_printf(
				HELD_WARNING
				"held files in %s are now as they were staged during the task: %s; "
				"if your git wrote them, they are the command's, so review them",
				review->top, written));
	if (unstaged[0])
		strings_take(notes, mem_printf("held files are no longer staged in %s: %s",
					       review->top, unstaged));
}

static void review_free(struct review *review)
{
	git_entries_free(&review->old_index);
	git_entries_free(&review->index);
	git_entries_free(&review->old_tree);
	git_entries_free(&review->tree);
	git_edits_free(&review->edits);
	strings_free(&review->committed);
	strings_free(&review->unstaged);
	strings_free(&review->written);
}

/* What cannot be read of the past counts as empty, which holds more. */
bool git_hold_staged(const char *folder, const char *top, const struct git_baseline *baseline,
		     const struct held_outcome *outcome, struct strings *notes)
{
	auto_free char *head = git_read_head(folder, NULL, NULL);
	auto_with(review_free) struct review review = { folder, top, baseline, outcome };

	if (!git_has(folder, "HEAD"))
		return true;
	if (!git_read_index(folder, -1, NULL, &review.index))
		return false;
	if (baseline->index >= 0)
		git_read_index(folder, baseline->index, NULL, &review.old_index);
	if (head && !git_same_value(head, baseline->head)) {
		git_read_tree(folder, head, &review.tree);
		if (baseline->head)
			git_read_tree(folder, baseline->head, &review.old_tree);
	}
	review_paths(&review);
	tell(&review, baseline->head, head, notes);
	return git_edits_commit(&review.edits, folder) && !review.failed;
}

/* The workload's version is staged only if it is the very file that the user has accepted. */
static bool release(const char *const *fields, bool *lingers)
{
	const char *folder = fields[FIELD_FOLDER], *name = fields[FIELD_NAME];
	auto_with(git_edits_free) struct git_edits edits = { 0 };
	auto_git_entries struct git_entries index = { 0 };
	enum field chosen = FIELD_BEFORE;
	struct git_entry entry;

	if (!fields[FIELD_LEFT][0])
		set_excluded(folder, name, false);
	if (!git_read_index(folder, -1, name, &index))
		return !git_has(folder, "HEAD");
	entry = git_entries_find(&index, name);
	if (strcmp(entry.version, fields[FIELD_LEFT]) != 0)
		return true;
	if (git_file_is_version(fields[FIELD_PATH], fields[FIELD_STAGED]))
		chosen = FIELD_STAGED;
	else if (git_file_is_version(fields[FIELD_PATH], fields[FIELD_LEFT]))
		chosen = FIELD_LEFT;
	snprintf(entry.version, sizeof(entry.version), "%s", fields[chosen]);
	*lingers |= chosen == FIELD_BEFORE && strcmp(fields[FIELD_LEFT], fields[FIELD_BEFORE]) != 0;
	entry.skipped = chosen == FIELD_BEFORE && fields[FIELD_SKIPPED][0];
	git_edits_set(&edits, folder, &entry);
	return git_edits_commit(&edits, folder);
}

int git_release_staged(const char *location, const char *path, struct error *err)
{
	auto_free char *list = path_join(location, LIST);
	auto_buffer struct buffer text = { 0 };
	const char *fields[FIELD_COUNT];
	bool lingers = false;

	git_read_up_to(list, FILE_MAX, &text);
	for (struct cursor rest = buffer_view(&text); held_take_texts(&rest, fields, FIELD_COUNT);)
		if (strcmp(fields[FIELD_PATH], path) == 0 && !release(fields, &lingers))
			return error_set(err, "git cannot update %s/index", fields[FIELD_FOLDER]);
	return lingers;
}
