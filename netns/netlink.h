/*
 * Requests to the kernel over netlink. It carries out each one before send() returns, so nothing
 * here waits. A function that fails returns -1 and sets errno.
 */
#pragma once

#include <libmnl/libmnl.h>

#include "base/cursor.h"

/* libmnl checks no bounds: this holds the largest request that is built by hand, many times over.
 */
union netlink_request {
	struct nlmsghdr header;
	uint8_t bytes[1024];
};

typedef void netlink_fn(void *context, const struct nlmsghdr *reply);

/* A non-blocking socket in the caller's present namespace, which it pins until it is closed. */
must_check int netlink_open(int protocol, uint32_t groups);

/* Starts a request, and returns the zeroed header of its family. */
void *netlink_begin(union netlink_request *request, uint16_t type, uint16_t flags,
		    size_t header_size);

/*
 * Sends messages, of which one is a dump or asks for an acknowledgement, and reads every reply.
 * errno is that of the first error, or EINTR for a dump that a change disturbed. visit may be NULL.
 */
must_check int netlink_send(int fd, struct cursor messages, netlink_fn *visit, void *context);
must_check int netlink_ask(int fd, const union netlink_request *request, netlink_fn *visit,
			   void *context);

/* Discards the notifications that have come. */
void netlink_drain(int fd);

/* An attribute of a reply, or of a nest, which may be NULL. NULL if there is none. */
const struct nlattr *netlink_find(const struct nlmsghdr *reply, size_t header_size, uint16_t type);
const struct nlattr *netlink_find_nested(const struct nlattr *nest, uint16_t type);
