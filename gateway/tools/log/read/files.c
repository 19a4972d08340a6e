#include "gateway/tools/log/read/files.h"

#include <fcntl.h>
#include <fts.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/host_path.h"
#include "base/units.h"
#include "gateway/shared/dirs.h"
#include "gateway/shared/log/log_pieces.h"

/* For this long after a rotation, a follower looks for what it missed in the other pieces. */
#define ROTATION_MS 10000

/* With the time of birth, where there is one: a pruned log's inode soon serves a new one. */
static char *identify(const char *path, const struct stat *status)
{
	struct statx more = { 0 };

	if (statx(AT_FDCWD, path, 0, STATX_BTIME, &more) < 0 || !(more.stx_mask & STATX_BTIME))
		more.stx_btime = (struct statx_timestamp){ 0 };
	return mem_printf("%jx:%jx:%jx.%x", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino,
			  (uintmax_t)more.stx_btime.tv_sec, more.stx_btime.tv_nsec);
}

static int64_t time_of_change(const struct stat *status)
{
	return (int64_t)status->st_mtim.tv_sec * 1000000 + status->st_mtim.tv_nsec / 1000;
}

static void set_path(struct log_file *file, const char *path)
{
	size_t i = 0;

	while (i < file->names.count && strcmp(file->names.items[i], path) != 0)
		i++;
	if (i == file->names.count)
		strings_add(&file->names, path);
	file->source.path = file->path = file->names.items[i];
}

static struct log_file *add_file(struct map *files, const char *path, const struct stat *status,
				 bool named, struct log_tally *tally)
{
	auto_free char *key = identify(path, status);
	struct log_file *file = map_get(files, key, sizeof(*file));
	bool known = file->path;

	file->unseen = 0;
	if (known && file->size == (uint64_t)status->st_size &&
	    file->changed == time_of_change(status) && !(named && file->other))
		return file;
	set_path(file, path);
	file->changed = time_of_change(status);
	if (file->size > (uint64_t)status->st_size || file->source.compressed)
		source_rewind(&file->source);
	file->size = (uint64_t)status->st_size;
	if (!known)
		file->rank = files->count;
	file->stream = !S_ISREG(status->st_mode) || strcmp(path, "-") == 0;
	if (!known || file->other) {
		tally->other_files -= known && tally->other_files;
		file->other = !named && !strstr(basename(path), ".jsonl") &&
			      !source_looks_like_log(&file->source);
		*(file->other ? &tally->other_files : &tally->files) += 1;
	}
	file->due = !file->other;
	return file;
}

/* As in `outgate log show --json . > found.jsonl`, which must not feed on itself. */
static bool is_our_output(const struct stat *status)
{
	struct stat output;

	return fstat(STDOUT_FILENO, &output) == 0 && file_is_same(&output, status);
}

static bool is_of_metrics(const char *name)
{
	return strncmp(name, LOG_METRICS_PREFIX, strlen(LOG_METRICS_PREFIX)) == 0 &&
	       !strstr(name, ".jsonl");
}

/* A file that has several names goes by one without a link, if there is one. */
static void note_name(struct log_file *file, const char *path, bool linked)
{
	if (linked && strcmp(file->path, path) != 0)
		return;
	if (file->linked && !linked)
		set_path(file, path);
	file->linked = linked;
}

static int compare_names(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

static int add_folder(struct map *files, const char *path, struct log_tally *tally,
		      struct error *err)
{
	auto_free char *root = mem_strdup(path);
	FTS *walk = fts_open((char *[]){ root, NULL }, FTS_LOGICAL | FTS_NOCHDIR, compare_names);

	if (!walk)
		return error_errno(err, "cannot list %s", path);
	for (FTSENT *node; (node = fts_read(walk));) {
		int kind = node->fts_info;

		/* fts_number: whether a link below the root leads here. */
		node->fts_number = node->fts_level &&
				   (node->fts_parent->fts_number || path_is_link(node->fts_path));
		if (kind == FTS_F && !is_our_output(node->fts_statp) &&
		    !is_of_metrics(node->fts_name))
			note_name(add_file(files, node->fts_path, node->fts_statp, false, tally),
				  node->fts_path, node->fts_number);
		else if ((kind == FTS_DNR || kind == FTS_ERR || kind == FTS_NS) &&
			 node->fts_errno != ENOENT && !tally->unreadable_files++)
			error_format(&tally->first_unreadable, "cannot read %s: %s", node->fts_path,
				     strerror(node->fts_errno));
	}
	fts_close(walk);
	return 0;
}

static int add_path(struct map *files, const char *path, struct log_tally *tally, struct error *err)
{
	struct stat status;

	if ((strcmp(path, "-") == 0 ? fstat(STDIN_FILENO, &status) : stat(path, &status)) < 0)
		return error_errno(err, "cannot open %s", path);
	if (S_ISDIR(status.st_mode))
		return add_folder(files, path, tally, err);
	note_name(add_file(files, path, &status, true, tally), path, path_is_link(path));
	return 0;
}

int log_files_find(struct map *files, const struct strings *paths, struct log_tally *tally,
		   struct error *err)
{
	auto_free char *folder = NULL;

	for (size_t i = 0; i < paths->count; i++)
		if (add_path(files, paths->items[i], tally, err) < 0)
			return -1;
	if (paths->count)
		return 0;
	folder = dirs_log_folder(err);
	if (!folder)
		return -1;
	if (add_path(files, folder, tally, err) < 0)
		return error_prefix(err, "no log was named, and the default folder fails");
	return 0;
}

/* A file that was truncated may have grown past its old size since, but it opens differently. */
void log_files_note_openings(struct map *files)
{
	for (size_t i = 0; i < files->count; i++) {
		struct log_file *file = files->items[i];
		uint8_t opening[sizeof(file->opening)] = { 0 };
		auto_close int fd =
			file->due && !file->stream ? open(file->path, O_RDONLY | O_CLOEXEC) : -1;

		if (fd < 0 || read(fd, opening, sizeof(opening)) < 0)
			continue;
		if (memcmp(opening, file->opening,
			   strnlen((char *)file->opening, sizeof(opening))) != 0)
			source_rewind(&file->source);
		memcpy(file->opening, opening, sizeof(opening));
	}
}

static void add_fresh_pieces(struct map *files, const char *path, int64_t since)
{
	auto_with(strings_free) struct strings pieces = { 0 };
	struct log_tally uncounted = { 0 };
	struct stat status;

	pieces_list(path, &pieces);
	for (size_t i = 0; i < pieces.count; i++)
		if (stat(pieces.items[i], &status) == 0 && time_of_change(&status) >= since &&
		    !is_our_output(&status))
			add_file(files, pieces.items[i], &status, false, &uncounted);
}

static bool was_rotated(const struct map *files, const char *path)
{
	auto_free char *key = NULL;
	struct log_file *file;
	struct stat status;

	if (stat(path, &status) < 0)
		return true;
	key = identify(path, &status);
	file = map_find(files, key);
	if (file && file->due && !file->source.offset)
		file->rotated_until_ms = units_now_ms() + ROTATION_MS;
	return file && units_now_ms() < file->rotated_until_ms;
}

void log_files_refresh(struct map *files, const struct strings *paths, int64_t since)
{
	struct log_tally uncounted = { 0 };
	struct error ignored;

	for (size_t i = 0; i < MAX(paths->count, 1); i++) {
		struct strings one =
			paths->count ? (struct strings){ paths->items + i, 1 } : *paths;

		if (log_files_find(files, &one, &uncounted, &ignored) < 0)
			continue;
	}
	log_files_note_openings(files);
	for (size_t i = 0; i < paths->count; i++)
		if (was_rotated(files, paths->items[i]))
			add_fresh_pieces(files, paths->items[i], since);
	for (size_t i = 0; i < files->count; i++) {
		struct log_file *file = files->items[i];

		file->due &= !file->stream;
	}
}

static bool release_if_unseen(void *value, void *calls)
{
	struct log_file *file = value;

	if (file->unseen++ < *(unsigned int *)calls)
		return false;
	source_close(&file->source);
	strings_free(&file->names);
	return true;
}

void log_files_forget(struct map *files, unsigned int calls)
{
	map_sweep(files, release_if_unseen, &calls);
}

void log_files_free(struct map *files)
{
	log_files_forget(files, 0);
	map_free(files);
}
