/*
 * ssh-agent serves only root and its own uid, and under root a task has another. So where --ro or
 * --rw names the socket in SSH_AUTH_SOCK, the sandbox gets a socket of the monitor's in its place,
 * and the monitor passes the bytes on. No other socket is served so: its daemon would see root.
 */
#pragma once

#include "gateway/runtime/bwrap/view/view.h"

struct event_base;
struct ssh_agent;

/* Leaves *agent NULL if the view does not share the agent. */
must_check int ssh_agent_relay(struct ssh_agent **agent, struct view *view, struct event_base *base,
			       struct error *err);
/* Once the socket is mounted, it needs no name on the host. Both take NULL. */
void ssh_agent_unlink(struct ssh_agent *agent);
void ssh_agent_free(struct ssh_agent *agent);
