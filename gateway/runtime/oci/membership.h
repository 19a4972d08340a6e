/*
 * The named networks that an engine has put a container on. An engine tells a runtime nothing of
 * them, so they are read from its own files, which no image can affect. If those are not as
 * expected, the container is no member, and its network is refused like any other.
 *
 *	engine		a folder of the engine's, as two engines may have networks of one name
 *	name, hostname	the container's
 *	networks	{NETWORK: [the names that the container has there]}
 *	is_wired_late	true if Docker has yet to add its links: task/late_links.h
 */
#pragma once

#include "base/json.h"

/* Sets *member to that object, and takes the engine's network out of the spec; or does nothing. */
must_check int membership_take(json_t *spec, const char *id, json_t **member, struct error *err);

/* The names of its networks, with commas between. */
must_check json_t *membership_networks(const json_t *member);
