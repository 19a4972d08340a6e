#include "gateway/shared/log/log_pieces.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <zlib.h>

/* What rotation adds to a name, the outermost first, and the extension. */
static const char *const endings[] = {
	".gz",
	".jsonl*",
	".[0-9]?([0-9])?([0-9])",
	"[-._]20[0-9][0-9]?(-)[01][0-9]?(-)[0-3][0-9]*([-_.0-9])",
};

char *pieces_stem(const char *path)
{
	char *stem = mem_strdup(path), *name = basename(stem);

	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		for (char *at = name; *at && *++at;)
			if (strchr("-._", *at) && fnmatch(endings[i], at, FNM_EXTMATCH) == 0)
				*at = '\0';
	return stem;
}

void pieces_list(const char *path, struct strings *paths)
{
	auto_free char *prefix = mem_strndup(path, (size_t)(basename(path) - path));
	auto_free char *stem = pieces_stem(path);
	DIR *folder = opendir(*prefix ? prefix : ".");

	if (!folder)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		auto_free char *other = mem_printf("%s%s", prefix, entry->d_name);
		auto_free char *other_stem = pieces_stem(other);
		struct stat status;

		if (strcmp(stem, other_stem) == 0 && lstat(other, &status) == 0 &&
		    S_ISREG(status.st_mode))
			strings_take(paths, take_pointer(&other));
	}
	closedir(folder);
}

/* How many bytes of whole lines the file has at `offset`. Whoever made it, they are only compared.
 */
static size_t count_kept(const char *path, time_t since, uint64_t offset, struct cursor lines)
{
	auto_close int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	auto_buffer struct buffer found = { 0 };
	struct cursor rest, line;
	struct stat status;
	size_t kept = 0;
	gzFile file;
	int size = 0;

	if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) || status.st_mtime < since)
		return 0;
	file = mem_check(gzdopen(take_fd(&fd), "r"));
	gzdirect(file); /* so that a plain file is sought in, and not read through */
	if (gzseek(file, (z_off_t)offset, SEEK_SET) >= 0)
		size = gzread(file, buffer_reserve(&found, lines.size), (unsigned int)lines.size);
	gzclose(file);
	found.size = (size_t)MAX(size, 0);
	rest = buffer_view(&found);
	while (cursor_split(&rest, '\n', &line) && kept + line.size < found.size &&
	       memcmp(line.data, lines.data + kept, line.size + 1) == 0)
		kept += line.size + 1;
	return kept;
}

/* No other file opens with the same record, which has a time and a task's id. */
#define OPENING_SIZE 128

static off_t read_opening(const char *path, time_t since, char *opening)
{
	auto_close int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct stat status;

	if (fstat(fd, &status) < 0 || status.st_mtime < since ||
	    read(fd, opening, OPENING_SIZE) != OPENING_SIZE)
		return 0;
	return status.st_size;
}

bool pieces_have_short_copy(const char *path, time_t since)
{
	auto_with(strings_free) struct strings paths = { 0 };
	char ours[OPENING_SIZE], theirs[OPENING_SIZE];
	off_t whole = read_opening(path, 0, ours);

	pieces_list(path, &paths);
	for (size_t i = 0; whole && i < paths.count; i++) {
		off_t size = read_opening(paths.items[i], since, theirs);

		if (size && size < whole && memcmp(ours, theirs, OPENING_SIZE) == 0)
			return true;
	}
	return false;
}

void pieces_drop_kept(const char *path, time_t since, uint64_t offset, struct buffer *lines)
{
	auto_with(strings_free) struct strings paths = { 0 };
	size_t most = 0;

	pieces_list(path, &paths);
	for (size_t i = 0; i < paths.count && most < lines->size; i++) {
		size_t kept = count_kept(paths.items[i], since, offset, buffer_view(lines));

		most = MAX(most, kept);
	}
	buffer_consume(lines, most);
}
