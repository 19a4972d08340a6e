#include "gateway/log/read/files.h"

#include <fcntl.h>
#include <fts.h>
#include <sys/stat.h>

#include "gateway/task/places.h"

/* With the time of birth, where there is one: a pruned log's inode soon serves a new one. */
static char *identify(const char *path, const struct stat *status)
{
	struct statx more = { 0 };

	if (statx(AT_FDCWD, path, 0, STATX_BTIME, &more) < 0 || !(more.stx_mask & STATX_BTIME))
		more.stx_btime = (struct statx_timestamp){ 0 };
	return mem_printf("%jx:%jx:%jx.%x", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino,
			  (uintmax_t)more.stx_btime.tv_sec, more.stx_btime.tv_nsec);
}

static struct log_file *add_file(struct map *files, const char *path, const struct stat *status,
				 bool named, struct log_tally *tally)
{
	auto_free char *key = identify(path, status);
	struct log_file *file = map_get(files, key, sizeof(*file));
	bool known = file->path;

	if (known && file->size == (uint64_t)status->st_size && !(named && file->other))
		return file;
	free(file->path);
	file->source.path = file->path = mem_strdup(path);
	if (file->size > (uint64_t)status->st_size)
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

	return fstat(STDOUT_FILENO, &output) == 0 && output.st_dev == status->st_dev &&
	       output.st_ino == status->st_ino;
}

static bool is_link(const char *path)
{
	struct stat status;

	return lstat(path, &status) == 0 && S_ISLNK(status.st_mode);
}

/* A file that has several names goes by one without a link, if there is one. */
static void note_name(struct log_file *file, const char *path, bool linked)
{
	if (linked && strcmp(file->path, path) != 0)
		return;
	if (file->linked && !linked) {
		free(file->path);
		file->source.path = file->path = mem_strdup(path);
	}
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
				   (node->fts_parent->fts_number || is_link(node->fts_path));
		if (kind == FTS_F && !is_our_output(node->fts_statp))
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
	note_name(add_file(files, path, &status, true, tally), path, is_link(path));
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
	folder = places_log_folder(err);
	if (!folder)
		return -1;
	if (add_path(files, folder, tally, err) < 0)
		return error_prefix(err, "no log was named, and the default folder fails");
	return 0;
}

void log_files_free(struct map *files)
{
	for (size_t i = 0; i < files->count; i++) {
		struct log_file *file = files->items[i];

		source_close(&file->source);
		free(file->path);
	}
	map_free(files);
}
