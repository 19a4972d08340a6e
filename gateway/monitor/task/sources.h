/*
 * Where a task's rules came from, so that `refresh` can read them again. The monitor keeps this in
 * the task's folder, where it can be read even while the task is suspended:
 *
 *	generation	counts the changes, so that a refresh cannot undo a reload that overtook it
 *	labels
 *	writable	what the workload can write
 *	locked		{path: identity} of the files of the start, which the runtime keeps from it
 *	policy		a source
 *	ceilings	a source for each but a cluster's
 *
 * A source has `roots`, [{folder, name, confined}], the `statements` that came from none of them,
 * and `stamps`, {path: stamp} of each file as it was read.
 */
#pragma once

#include "base/json.h"
#include "policy/policy.h"

/* Which file it is, and that with the time of its last change. Empty if it cannot be examined. */
struct sources_mark {
	char identity[80], stamp[128];
};

/* As statx(2) takes them; the path may be empty. */
struct sources_mark sources_mark(int folder, const char *path);

/* Of a policy that was just loaded from the working folder. */
must_check json_t *sources_of(const struct policy *policy);

/* Of a running task. errno is ENOENT if there is no such task. */
must_check json_t *sources_read(const char *name, struct error *err);

/* For the monitor. Both leave no file if they cannot write one, and `refresh` then says so. */
struct task;
void sources_begin(struct task *task);
/* After a `reload` or `refresh` request that was carried out. */
void sources_update(struct task *task, const json_t *request);
