/* Getting the privilege to build namespaces, and moving between them. */
#pragma once

#include "netns/layout.h"

/*
 * Leaves the caller with power over the link's namespace and over new ones, which for an ordinary
 * user takes a user namespace. Refuses to attach to anything but another network namespace.
 */
must_check int namespace_gain_privilege(const struct fence_link *link, bool *entered,
					struct error *err);

must_check int namespace_enter_new(struct error *err);
must_check int namespace_enter(int netns, struct error *err);

/* A descriptor for the network namespace that the caller is in. */
must_check int namespace_open(struct error *err);

/* Enters a new user namespace, in which the caller keeps its user and its group. */
must_check int namespace_enter_new_user(struct error *err);
