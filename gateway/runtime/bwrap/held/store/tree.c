#include "gateway/runtime/bwrap/held/store/tree.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/param.h>
#include <sys/random.h>
#include <sys/sendfile.h>

#include "base/file.h"

#define READ_FLAGS (O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)
#define CREATE_FLAGS (O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC)
#define BLOCK_SIZE 16384

static int examine(struct node node, struct stat *status)
{
	return fstatat(node.folder, node.name, status, AT_SYMLINK_NOFOLLOW);
}

mode_t tree_mode(struct node node)
{
	struct stat status;

	return examine(node, &status) < 0 ? 0 : status.st_mode;
}

mode_t tree_type_of(DIR *items, const struct dirent *item)
{
	return item->d_type ? DTTOIF(item->d_type)
			    : tree_mode((struct node){ dirfd(items), item->d_name }) & S_IFMT;
}

int tree_open(struct node folder)
{
	return openat(folder.folder, folder.name, READ_FLAGS | O_DIRECTORY);
}

int tree_list(int folder, struct strings *names)
{
	if (file_list(folder, ".", names) < 0)
		return -1;
	strings_sort(names);
	return 0;
}

int tree_read(struct node leaf, size_t most, struct buffer *out)
{
	auto_close int file = -1;
	struct error ignored;
	char target[PATH_MAX];
	ssize_t size = readlinkat(leaf.folder, leaf.name, target, sizeof(target));

	if (size >= 0) {
		buffer_add(out, target, (size_t)size);
		return 0;
	}
	file = openat(leaf.folder, leaf.name, READ_FLAGS);
	return file < 0 ? -1 : file_read_fd(file, leaf.name, most, out, &ignored);
}

int tree_write(struct node leaf, struct cursor content)
{
	auto_close int file = openat(leaf.folder, leaf.name, CREATE_FLAGS, 0600);

	return file < 0 || fchmod(file, 0600) < 0 ? -1 : file_write_all(file, content);
}

static bool same_bytes(struct node first, struct node second)
{
	auto_close int a = openat(first.folder, first.name, READ_FLAGS);
	auto_close int b = openat(second.folder, second.name, READ_FLAGS);
	char left[BLOCK_SIZE], right[BLOCK_SIZE];
	ssize_t size;

	do {
		size = read(a, left, sizeof(left));
		if (size < 0 || read(b, right, sizeof(right)) != size ||
		    memcmp(left, right, (size_t)size) != 0)
			return false;
	} while (size);
	return true;
}

static bool same_target(struct node first, struct node second)
{
	auto_buffer struct buffer a = { 0 }, b = { 0 };

	return tree_read(first, PATH_MAX, &a) == 0 && tree_read(second, PATH_MAX, &b) == 0 &&
	       cursor_equal(buffer_view(&a), buffer_view(&b));
}

bool tree_same(struct node first, struct node second)
{
	struct stat a, b;
	bool has_first = examine(first, &a) == 0, has_second = examine(second, &b) == 0;

	if (!has_first || !has_second)
		return has_first == has_second;
	if ((a.st_mode ^ b.st_mode) & S_IFMT)
		return false;
	if (S_ISLNK(a.st_mode))
		return same_target(first, second);
	if (!S_ISREG(a.st_mode))
		return S_ISDIR(a.st_mode);
	return !((a.st_mode ^ b.st_mode) & 0777) && a.st_size == b.st_size &&
	       same_bytes(first, second);
}

static int copy_attributes(int to, const struct stat *from)
{
	if (fchmod(to, from->st_mode & 0777) < 0)
		return -1;
	return futimens(to, (struct timespec[]){ from->st_atim, from->st_mtim });
}

/* Holes stay holes, so that a copy costs no more than the workload has spent on the file. */
static int copy_data(int source, int copy, off_t size)
{
	for (off_t at = 0, end; at < size;) {
		ssize_t sent = 1;

		at = lseek(source, at, SEEK_DATA);
		if (at < 0 && errno == ENXIO)
			break;
		end = lseek(source, at, SEEK_HOLE);
		if (end < 0 || lseek(copy, at, SEEK_SET) < 0)
			return -1;
		while (at < end && sent > 0)
			sent = sendfile(copy, source, &at, (size_t)MIN(end - at, INT_MAX));
		if (sent <= 0)
			return (int)sent;
	}
	return ftruncate(copy, size);
}

int tree_copy_file(int source, struct node to)
{
	auto_close int copy = -1;
	struct stat status;

	if (source < 0 || fstat(source, &status) < 0)
		return -1;
	copy = openat(to.folder, to.name, CREATE_FLAGS, 0600);
	if (copy < 0 || copy_data(source, copy, status.st_size) < 0)
		return -1;
	return copy_attributes(copy, &status);
}

static int copy_link(struct node from, struct node to)
{
	auto_buffer struct buffer target = { 0 };

	if (tree_read(from, PATH_MAX, &target) < 0)
		return -1;
	return symlinkat(buffer_text(&target), to.folder, to.name);
}

static int copy_node(struct node from, struct node to, unsigned int depth)
{
	auto_with(strings_free) struct strings names = { 0 };
	auto_close int source = -1, copy = -1;
	struct stat status;

	if (examine(from, &status) < 0)
		return depth && errno == ENOENT ? 0 : -1;
	if (S_ISREG(status.st_mode))
		return tree_copy_file(source = openat(from.folder, from.name, READ_FLAGS), to);
	if (S_ISLNK(status.st_mode))
		return copy_link(from, to);
	errno = S_ISDIR(status.st_mode) ? ENAMETOOLONG : EOPNOTSUPP;
	if (!S_ISDIR(status.st_mode))
		return depth ? 0 : -1;
	if (depth == TREE_DEPTH_MAX || (source = tree_open(from)) < 0 ||
	    tree_list(source, &names) < 0 || mkdirat(to.folder, to.name, 0700) < 0 ||
	    (copy = tree_open(to)) < 0)
		return -1;
	for (size_t i = 0; i < names.count; i++)
		if (copy_node((struct node){ source, names.items[i] },
			      (struct node){ copy, names.items[i] }, depth + 1) < 0)
			return -1;
	return copy_attributes(copy, &status);
}

int tree_copy(struct node from, struct node to)
{
	return copy_node(from, to, 0);
}

char *tree_spare_name(void)
{
	unsigned long long number;

	if (getrandom(&number, sizeof(number), 0) < 0)
		abort();
	return mem_printf(".outgate-%llx", number);
}

int tree_replace(struct node from, struct node to, unsigned int flags, const struct stat *owner)
{
	auto_free char *spare = tree_spare_name();
	int saved;

	if (tree_copy(from, (struct node){ to.folder, spare }) == 0 &&
	    (!owner ||
	     fchownat(to.folder, spare, owner->st_uid, owner->st_gid, AT_SYMLINK_NOFOLLOW) == 0) &&
	    renameat2(to.folder, spare, to.folder, to.name, flags) == 0)
		return 0;
	saved = errno;
	unlinkat(to.folder, spare, 0);
	errno = saved;
	return -1;
}

/* What lies too deep is moved up into `top`, whose turn then comes again. */
static int remove_node(struct node node, int top, unsigned int depth)
{
	auto_close int folder = -1;

	if (unlinkat(node.folder, node.name, 0) == 0 || errno == ENOENT)
		return 0;
	if (errno != EISDIR || fchmodat(node.folder, node.name, 0700, 0) < 0)
		return -1;
	if (depth == TREE_DEPTH_MAX) {
		auto_free char *spare = tree_spare_name();

		return renameat(node.folder, node.name, top, spare);
	}
	folder = tree_open(node);
	while (unlinkat(node.folder, node.name, AT_REMOVEDIR) < 0) {
		auto_with(strings_free) struct strings names = { 0 };

		if (errno != ENOTEMPTY || tree_list(folder, &names) < 0)
			return -1;
		for (size_t i = 0; i < names.count; i++)
			if (remove_node((struct node){ folder, names.items[i] },
					depth ? top : folder, depth + 1) < 0)
				return -1;
	}
	return 0;
}

int tree_remove(struct node node)
{
	return remove_node(node, -1, 0);
}
