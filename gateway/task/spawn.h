/*
 * Starts a task that outlives the command that asks for it. Its monitor is no child of the caller,
 * has a session of its own, and keeps none of the caller's streams, descriptors, signal settings or
 * working folder. SIGTERM, SIGINT and SIGHUP end it in order, with the cause `stopped`.
 *
 * The caller, which must have one thread, gets this object:
 *
 *	task, task_id, log, pid, started, labels, container	as task_describe() has them
 *	env		an object: task_environment()
 *	resolv_conf	the path of a file that anyone may read, to mount in the sandbox
 *	ca_bundle	likewise task_trust_bundle(), only if the task has a CA; `env` names this
 *path java_cacerts	likewise, the same roots as a Java key store
 *	netns		a path under /proc; for FENCE_TAP the one with the tap; for FENCE_ATTACH,
 *absent userns		the same, only without root tap		for FENCE_TAP: tap_describe()
 *
 * If `container` has a "pid", in decimal, of a process in the attached namespace or of the VMM that
 * is passed the tap, that process is killed when the task's time runs out. If it has a "runtime"
 * too, the process is that container's first, and the task ends with it.
 */
#pragma once

#include "gateway/task/task.h"

/* Returns once the fence stands. On failure, nothing of the task is left but perhaps its log. */
must_check json_t *spawn_task(struct task_options *options, const struct fence_link *link,
			      struct error *err);

/*
 * The same in steps, for a caller that needs `env` and the files before the namespace exists, or
 * that has more to do before the task may stay. Until spawn_commit(), the task ends when the caller
 * does, however that comes about.
 *
 *	auto_spawn struct spawn spawn = SPAWN_NONE;
 */
struct spawn {
	int channel; /* close-on-exec */
};

#define SPAWN_NONE \
	{          \
		-1 \
	}
#define auto_spawn auto_with(spawn_cancel)

/*
 * Checks the options, claims the name and opens the log. The object lacks netns, userns and tap.
 * Its files exist and may be mounted, but the CA's are empty until spawn_start() fills them in
 * place.
 */
must_check json_t *spawn_prepare(struct spawn *spawn, struct task_options *options,
				 struct error *err);

/* Builds the fence. `container`, unless it is NULL, is added to that of the options. */
must_check json_t *spawn_start(struct spawn *spawn, const struct fence_link *link,
			       const json_t *container, struct error *err);

/*
 * spawn_start() for a tap, which the user `owner` may open by name. Given `passed`, the caller gets
 * it instead, close-on-exec. That is meant for a VMM that inherits the channel too, uncommitted:
 * the task then ends with the VMM, as `container_gone`.
 */
must_check json_t *spawn_start_tap(struct spawn *spawn, uid_t owner, int *passed,
				   struct error *err);

/* Lets the task stay. */
must_check int spawn_commit(struct spawn *spawn, struct error *err);

/* Ends a task that was not committed, and waits until it is gone. Otherwise does nothing. */
void spawn_cancel(struct spawn *spawn);
