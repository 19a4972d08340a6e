/*
 * All files are verified together, since a task may lie in several. Its pieces go together or not
 * at all: what is left must still verify.
 */
#include "gateway/tools/log/read/prune.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/timestamp.h"
#include "gateway/tools/log/read/files.h"
#include "gateway/tools/log/read/verify.h"

struct candidate {
	const char *key; /* its path */
	const struct log_file *file;
	enum prune_outcome outcome;
	char *failure;
};

struct inspection {
	struct verifier verifier; /* first, so that this is a context for its callbacks too */
	struct map candidates;
	int64_t before;
	bool recent;
};

static void inspect_entry(void *context, const struct parsed_record *record)
{
	struct inspection *inspection = context;

	inspection->recent |= record->last_time >= inspection->before;
	verify_entry(&inspection->verifier, record);
}

/* As far as the file alone tells. */
static enum prune_outcome inspect(struct inspection *inspection, const struct log_file *file,
				  struct error *err)
{
	struct log_reader reader = { inspect_entry, verify_damage, verify_file_end,
				     .context = inspection };
	char *path = file->path;

	if (file->stream || file->linked)
		return PRUNE_LINKED;
	inspection->recent = false;
	if (log_read(&reader, &(struct strings){ &path, 1 }, err) < 0 ||
	    (reader.tally.unreadable_files && log_tally_check(&reader.tally, err) < 0))
		return PRUNE_FAILED;
	if (source_is_live(path))
		return PRUNE_RUNNING;
	return inspection->recent ? PRUNE_RECENT : PRUNE_REMOVED;
}

/* Returns whether that changed anything. */
static bool keep(struct inspection *inspection, const char *path, enum prune_outcome why)
{
	struct candidate *candidate = map_find(&inspection->candidates, path);

	if (candidate->outcome != PRUNE_REMOVED || why == PRUNE_REMOVED)
		return false;
	candidate->outcome = why == PRUNE_FAILED ? PRUNE_UNVERIFIED : why;
	return true;
}

/* A whole copy stands alone, and so a part beside it does not verify by itself. */
static bool keep_together(struct inspection *inspection, const struct verify_task *task)
{
	enum prune_outcome why = PRUNE_REMOVED;
	bool changed = false;

	for (size_t i = 0; i < task->piece_count && why == PRUNE_REMOVED; i++) {
		const struct candidate *candidate =
			map_find(&inspection->candidates, task->pieces[i]->path);

		why = task->pieces[i]->whole ? PRUNE_UNVERIFIED : candidate->outcome;
	}
	for (size_t i = 0; i < task->piece_count; i++)
		if (!task->pieces[i]->whole)
			changed |= keep(inspection, task->pieces[i]->path, why);
	return changed;
}

static void keep_what_is_needed(struct inspection *inspection)
{
	const struct verifier *verifier = &inspection->verifier;
	bool changed = true;

	verify_finish(&inspection->verifier);
	for (size_t i = 0; i < verifier->pieces.count; i++) {
		const struct verify_piece *piece = verifier->pieces.items[i];

		if (piece->status != VERIFY_INTACT)
			keep(inspection, piece->path, PRUNE_UNVERIFIED);
	}
	/* An empty file that rotation left awaits the next task. */
	for (size_t i = 0; i < verifier->files.count; i++) {
		const struct verify_file *file = verifier->files.items[i];

		if (!file->current)
			keep(inspection, file->key, PRUNE_RECENT);
	}
	while (changed) {
		changed = false;
		for (size_t i = 0; i < verifier->tasks.count; i++)
			changed |= keep_together(inspection, verifier->tasks.items[i]);
	}
}

/* Today's folder stays even if it is empty, since a task may be about to use it. */
static void remove_day_folder(const char *path)
{
	auto_free char *copy = mem_strdup(path);
	const char *folder = dirname(copy), *slash = strrchr(folder, '/');
	int64_t day;

	if (timestamp_parse(cursor_of_text(slash ? slash + 1 : folder), &day, NULL) &&
	    day + TIMESTAMP_DAY < timestamp_now())
		rmdir(folder);
}

/* The lock keeps a task from starting on the file, and its size shows that none has since. */
static enum prune_outcome remove_file(const struct log_file *file, struct error *err)
{
	auto_close int fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
	struct stat status;

	if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 || fstat(fd, &status) < 0) {
		error_errno(err, "cannot lock %s", file->path);
		return errno == EWOULDBLOCK ? PRUNE_RUNNING : PRUNE_FAILED;
	}
	if ((uint64_t)status.st_size != file->size)
		return PRUNE_RECENT;
	if (unlink(file->path) < 0) {
		error_errno(err, "cannot remove %s", file->path);
		return PRUNE_FAILED;
	}
	remove_day_folder(file->path);
	return PRUNE_REMOVED;
}

static void settle(struct pruner *pruner, struct candidate *candidate, struct error *err)
{
	auto_free char *failure = take_pointer(&candidate->failure);
	enum prune_outcome outcome = candidate->outcome;

	if (failure)
		error_format(err, "%s", failure);
	if (outcome == PRUNE_REMOVED && !pruner->dry_run)
		outcome = remove_file(candidate->file, err);
	pruner->counts[outcome]++;
	pruner->bytes_removed += outcome == PRUNE_REMOVED ? candidate->file->size : 0;
	pruner->on_file(pruner->context, candidate->key, outcome, err);
}

int prune_logs(struct pruner *pruner, const struct strings *paths, struct error *err)
{
	auto_with(log_files_free) struct map files = { 0 };
	struct inspection inspection = { .before = pruner->before };

	if (log_files_find(&files, paths, &pruner->tally, err) < 0)
		return -1;
	for (size_t i = 0; i < files.count; i++) {
		const struct log_file *file = files.items[i];
		struct candidate *candidate;

		if (file->other)
			continue;
		candidate = map_get(&inspection.candidates, file->path, sizeof(*candidate));
		candidate->file = file;
		candidate->outcome = inspect(&inspection, file, err);
		candidate->failure =
			candidate->outcome == PRUNE_FAILED ? mem_strdup(err->text) : NULL;
	}
	keep_what_is_needed(&inspection);
	for (size_t i = 0; i < inspection.candidates.count; i++)
		settle(pruner, inspection.candidates.items[i], err);
	verify_free(&inspection.verifier);
	map_free(&inspection.candidates);
	return 0;
}
