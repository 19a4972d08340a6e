#include "gateway/runtime/bwrap/git/config/lockfile.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/host_path.h"
#include "gateway/runtime/bwrap/git/config/files.h"

#define TRIES 100
#define PAUSE_US 10000

int git_lock_take(struct git_lock *lock, const char *path, struct error *err)
{
	auto_free char *parent = path_parent(path), *name = mem_printf("%s.lock", basename(path));

	*lock = (struct git_lock){ .file = -1, .name = mem_strdup(basename(path)) };
	lock->folder = path_open(AT_FDCWD, parent);
	for (int tries = 0; lock->folder >= 0; usleep(PAUSE_US)) {
		lock->file =
			openat(lock->folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
		if (lock->file >= 0 || errno != EEXIST || ++tries == TRIES)
			break;
	}
	if (lock->file < 0)
		return error_errno(err, "cannot create %s.lock", path);
	lock->lock_name = take_pointer(&name);
	return 0;
}

static int copy_rights(const struct git_lock *lock)
{
	struct stat model;

	if ((fstatat(lock->folder, lock->name, &model, AT_SYMLINK_NOFOLLOW) < 0 ||
	     !S_ISREG(model.st_mode)) &&
	    fstat(lock->folder, &model) < 0)
		return -1;
	if (geteuid() == 0 && fchown(lock->file, model.st_uid, model.st_gid) < 0)
		return -1;
	return fchmod(lock->file, model.st_mode & (S_ISREG(model.st_mode) ? 0777 : 0664));
}

int git_lock_commit(struct git_lock *lock, struct cursor content, struct error *err)
{
	if (file_write_all(lock->file, content) < 0 || copy_rights(lock) < 0 ||
	    renameat(lock->folder, lock->lock_name, lock->folder, lock->name) < 0)
		return error_errno(err, "cannot write %s", lock->lock_name);
	free(take_pointer(&lock->lock_name));
	return 0;
}

void git_lock_release(struct git_lock *lock)
{
	if (lock->lock_name)
		unlinkat(lock->folder, lock->lock_name, 0);
	cleanup_close(&lock->file);
	cleanup_close(&lock->folder);
	free(take_pointer(&lock->name));
	free(take_pointer(&lock->lock_name));
}
