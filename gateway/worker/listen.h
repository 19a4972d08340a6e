/* Accepts the sandbox's TCP connections: to the proxy port, and those that the fence steered. */
#pragma once

#include "gateway/worker/proxy.h"

struct listeners *listen_start(struct proxy *proxy, const int sockets[FENCE_SOCKET_COUNT]);

/* Accepts all that are waiting. */
void listen_drain(struct listeners *listeners);

/* Takes a listener outside the sandbox, whose clients are for this port inside. */
void listen_publish(struct proxy *proxy, int fd, uint16_t port);
