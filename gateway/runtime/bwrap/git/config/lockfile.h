/* Replacing a file as git does: through NAME.lock, which whoever creates it holds. */
#pragma once

#include "base/buffer.h"

struct git_lock {
	int folder, file;
	char *name, *lock_name; /* the second only while the lock is ours */
};

/* Takes a real path, and follows no symbolic link. Waits a second at most. Release it either way.
 */
must_check int git_lock_take(struct git_lock *lock, const char *path, struct error *err);
/* The file keeps its mode and owner. A new one has those of its folder. */
must_check int git_lock_commit(struct git_lock *lock, struct cursor content, struct error *err);
void git_lock_release(struct git_lock *lock);
