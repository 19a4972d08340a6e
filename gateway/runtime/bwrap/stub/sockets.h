/*
 * A Unix socket is found by its file, whatever the network namespace, so one in a shared folder
 * would be a way out. The workload may reach only those that it has bound itself, and those in
 * STUB_SOCKETS. Any other gives EACCES.
 *
 * Landlock does just this where it has the right for it. Elsewhere the broker makes each call that
 * takes an address: it keeps the files of the sockets that may be reached, opens the file that an
 * address names, and reaches the socket through that descriptor, which no rename can redirect.
 */
#pragma once

#include <sys/socket.h>

#include "gateway/runtime/bwrap/stub/call.h"

/* Call it before the command is forked. */
int sockets_confine(bool landlock);

long sockets_bind(struct call *call);
long sockets_connect(struct call *call);

/* The broker's copy of a socket of the caller's. */
struct socket_copy {
	int fd, family, type;
	bool blocks;
};

int sockets_copy(const struct call *call, struct socket_copy *socket);
void sockets_close_copy(struct socket_copy *socket);

struct socket_address {
	struct sockaddr_storage bytes;
	socklen_t size;
	int file; /* what a vetted address leads through, or -1 */
};

int sockets_read_address(const struct call *call, uint64_t from, uint64_t size,
			 struct socket_address *address);
/* For a Unix socket. Fails unless the address may be reached, and makes it safe to use. */
int sockets_vet_address(const struct call *call, struct socket_address *address);
void sockets_close_address(struct socket_address *address);
