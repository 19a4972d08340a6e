/*
 * Everything that meets the sandbox's traffic, in the worker process: its connections (conn.h),
 * its DNS questions (names.h) and the packets that the fence refused (refused_packets.h).
 */
#pragma once

#include "gateway/worker/verdict/proxy_state.h"

/* The caller has set base, log, uplink, judge, secrets and upstream_proxy. */
void proxy_init(struct proxy *proxy, const struct ip_range *pool);

/* Takes the sockets. */
void proxy_start(struct proxy *proxy, const int sockets[FENCE_SOCKET_COUNT]);

/* Takes the new layers, and closes the flows that they do not allow. */
void proxy_set_policy(struct proxy *proxy, const struct judge *next);

/* Whether all that the sandbox has sent has been passed on. */
bool proxy_is_settled(struct proxy *proxy);

/* Ends every flow, and the network with them. */
void proxy_cut(struct proxy *proxy);

/* Cuts, and logs the attempts that still wait in the kernel's queues. */
void proxy_finish(struct proxy *proxy);

/* Adds an array of the first `most` open flows. */
void proxy_describe_flows(const struct proxy *proxy, struct record *record, const char *key,
			  size_t most);

/* Closes the flows that are no longer allowed, and settles the questions that need no answer. */
void proxy_judge_again(struct proxy *proxy);
