/*
 * Starts a task that outlives the command that asks for it. Its monitor is no child of the caller,
 * has a session of its own, and keeps none of the caller's streams, descriptors, signal settings or
 * working folder. SIGTERM and SIGINT end it in order, with the cause `stopped`. SIGHUP reopens
 * its log.
 *
 * The caller, which must have one thread, gets this object:
 *
 *	task, task_id, log, pid, started, labels, container	as task_describe() has them
 *	env		an object: task_environment()
 *	resolv_conf	the path of a file that anyone may read, to mount in the sandbox
 *	ca_bundle	likewise task_trust_bundle(), only if the task has a CA; `env` names it
 *	java_cacerts	likewise, the same roots as a Java key store
 *	netns		a path under /proc; for a tap, the one that holds it; not if attached
 *	userns		a path under /proc, only without root
 *	tap		for FENCE_TAP: tap_describe()
 *
 * If `container` has a "pid", in decimal, of a process in the attached namespace or of the VMM that
 * is passed the tap, that process is killed when the task's time runs out. If it has a "runtime"
 * too, the process is that container's first, and the task ends with it.
 */
#pragma once

#include "gateway/monitor/task.h"

/*
 * A task starts in steps, since a caller may need `env` and the files before the namespace exists,
 * or have more to do before the task may stay. Until spawn_commit(), the task ends when the caller
 * does, however that comes about, and nothing of it is left but perhaps its log.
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
 * it instead, close-on-exec. That is meant for a VMM that inherits the channel too: the task
 * cannot be committed, and ends with the VMM, as `container_gone`.
 */
must_check json_t *spawn_start_tap(struct spawn *spawn, uid_t owner, int *passed,
				   struct error *err);

/* Lets the task stay. */
must_check int spawn_commit(struct spawn *spawn, struct error *err);

/* Ends a task that was not committed, and waits until it is gone. Otherwise does nothing. */
void spawn_cancel(struct spawn *spawn);

/*
 * As fork(), but the new process has a session of its own and is no child of the caller, which may
 * become a program that reaps. Returns 0 there, 1 in the caller, or -1. Each gets its end of a
 * stream socket, close-on-exec, in `channel`.
 */
must_check int spawn_detach(int *channel);

/* Points the standard streams, up to descriptor `last`, at /dev/null. */
must_check int spawn_silence(int last, struct error *err);
