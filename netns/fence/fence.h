/*
 * The fence: a namespace of its own, the link to the sandbox, the ruleset and the sockets behind
 * it. The monitor builds and holds it; the worker process gets only the sockets.
 */
#pragma once

#include "netns/layout.h"

struct fence;

/*
 * Makes or enters the sandbox's namespace, which has no link until fence_build(). The calling
 * process must have one thread. Without privilege it first enters a user namespace: a new one that
 * maps its own uid and gid to themselves, or for FENCE_ATTACH the one that owns `netns`.
 */
must_check struct fence *fence_open(const struct fence_link *link, struct error *err);

/*
 * Builds all the rest, the ruleset before any link is up, or fails and leaves the sandbox's
 * namespace without a link. The calling process moves into the fence's namespace for good.
 */
must_check int fence_build(struct fence *fence, const struct fence_plan *plan, struct error *err);

/* Hands the sockets over to the caller. */
void fence_take_sockets(struct fence *fence, int sockets[FENCE_SOCKET_COUNT]);

/* Its descriptors stay the fence's. */
const struct fence_hold *fence_hold(const struct fence *fence);

/* The sandbox's namespace (FENCE_NEW) or the tap (FENCE_TAP), else -1. Stays the fence's. */
int fence_sandbox_fd(const struct fence *fence);

/* Whether fence_open() entered a user namespace. */
bool fence_in_user_namespace(const struct fence *fence);

/* Replaces the steers, all at once or not at all. The counters go on. */
must_check int fence_set_steers(struct fence *fence, const struct fence_steer *steers, size_t count,
				struct error *err);

must_check int fence_read_counters(struct fence *fence, uint64_t packets[FENCE_REFUSAL_COUNT],
				   struct error *err);

/* For FENCE_ATTACH. Readable when a link has changed; fence_link_is_gone() then reads it at once.
 */
int fence_watch_fd(const struct fence *fence);
bool fence_link_is_gone(struct fence *fence);

/*
 * Takes the link down, or for FENCE_ATTACH deletes it, so that the counters stand still. A link
 * that is gone is no error.
 */
must_check int fence_cut(struct fence *fence, struct error *err);

/* Takes NULL. */
void fence_free(struct fence *fence);
