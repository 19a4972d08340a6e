#include "gateway/log/read/prune.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/file.h>

#include "gateway/log/read/files.h"
#include "gateway/log/read/moment.h"
#include "gateway/log/read/verify.h"

struct inspection {
	struct verifier verifier; /* first, so that this is a context for its callbacks too */
	struct log_reader reader;
	int64_t before;
};

static void inspect_entry(void *context, const struct entry *entry)
{
	struct inspection *inspection = context;

	inspection->reader.stop = entry->last_time >= inspection->before;
	verify_entry(&inspection->verifier, entry);
}

static enum prune_outcome inspect(struct pruner *pruner, char *path, struct error *err)
{
	struct inspection inspection = {
		.reader = { inspect_entry, verify_damage, verify_file_end, .context = &inspection },
		.before = pruner->before,
	};
	const struct log_tally *tally = &inspection.reader.tally;
	int result = log_read(&inspection.reader, &(struct strings){ &path, 1 }, err);
	bool intact = tally->records && !tally->skipped_lines &&
		      inspection.verifier.counts[VERIFY_INTACT] == inspection.verifier.chains.count;

	verify_free(&inspection.verifier);
	if (result < 0 || (tally->unreadable_files && log_tally_check(tally, err) < 0))
		return PRUNE_FAILED;
	if (inspection.reader.stop)
		return PRUNE_RECENT;
	return intact ? PRUNE_REMOVED : PRUNE_UNVERIFIED;
}

/* Today's folder stays even if it is empty, since a task may be about to use it. */
static void remove_day_folder(const char *path)
{
	auto_free char *copy = mem_strdup(path);
	const char *folder = dirname(copy), *slash = strrchr(folder, '/');
	int64_t day;

	if (moment_parse(cursor_of_text(slash ? slash + 1 : folder), &day, NULL) &&
	    day + MOMENT_DAY < moment_now())
		rmdir(folder);
}

/* The lock keeps a task from starting on the file between its reading and its removal. */
static enum prune_outcome prune_file(struct pruner *pruner, const struct log_file *file,
				     struct error *err)
{
	auto_close int fd = -1;
	enum prune_outcome outcome;

	if (file->stream || file->linked)
		return PRUNE_LINKED;
	fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
	if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0) {
		error_errno(err, "cannot lock %s", file->path);
		return errno == EWOULDBLOCK ? PRUNE_RUNNING : PRUNE_FAILED;
	}
	outcome = inspect(pruner, file->path, err);
	if (outcome != PRUNE_REMOVED || pruner->dry_run)
		return outcome;
	if (unlink(file->path) < 0) {
		error_errno(err, "cannot remove %s", file->path);
		return PRUNE_FAILED;
	}
	remove_day_folder(file->path);
	return PRUNE_REMOVED;
}

int prune_logs(struct pruner *pruner, const struct strings *paths, struct error *err)
{
	auto_with(log_files_free) struct map files = { 0 };

	if (log_files_find(&files, paths, &pruner->tally, err) < 0)
		return -1;
	for (size_t i = 0; i < files.count; i++) {
		const struct log_file *file = files.items[i];
		enum prune_outcome outcome;

		if (file->other)
			continue;
		outcome = prune_file(pruner, file, err);
		pruner->counts[outcome]++;
		pruner->bytes_removed += outcome == PRUNE_REMOVED ? file->size : 0;
		pruner->on_file(pruner->context, file->path, outcome, err);
	}
	return 0;
}
