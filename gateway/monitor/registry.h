/*
 * The running tasks of one user. Each has a folder of its name, which its monitor keeps locked,
 * with its control socket and any files for its runtime. A folder that is not locked was left by a
 * monitor that was killed, and whoever comes next removes it. Only the owner and root can enter.
 * Whatever else lies among them is left alone, as XDG_RUNTIME_DIR may name any folder.
 */
#pragma once

#include <sys/un.h>

#include "base/memory.h"

struct registration {
	int fd; /* the task's folder; -1 if the task is not registered */
	char *path;
};

must_check int registry_check_name(const char *name, struct error *err);

/* Fails if the name is in use. For a user who has no place for running tasks, it does nothing. */
must_check int registry_claim(struct registration *entry, const char *name, struct error *err);
void registry_release(struct registration *entry);

/* The names of the running tasks, sorted. */
must_check int registry_list(struct strings *names, struct error *err);

/* Opens a running task's folder. errno is ENOENT if there is no such task. */
must_check int registry_open(const char *name, struct error *err);

/* The control socket's address, which is short however long the folder's path is. */
struct sockaddr_un registry_socket(int folder);
