/*
 * Connects to the first of several addresses that answers (RFC 8305): the families take turns, and
 * the next address is tried when one fails or is slow.
 *
 * This is the only place where the worker orders a connection for the sandbox, and it orders none
 * until the log is committed. It begins at the end of the loop's turn, so that one write serves all
 * the flows of that turn.
 */
#pragma once

#include "gateway/worker/verdict/proxy_state.h"

#define DIAL_STAGGER_MS 250 /* RFC 8305 section 5 */
#define DIAL_ATTEMPTS_MAX 4 /* at once; the oldest makes way */

struct dial;

struct dial_order {
	const struct ip *addresses;
	size_t count;
	uint16_t port;
	bool we_speak_first; /* so the handshake's last ACK can ride on our first bytes */
	/*
	 * Gets the socket and the address reached, or -1 and an errno, which is ECANCELED if the
	 * log has stopped. It is called from the event loop, and the dial is gone by then.
	 */
	void (*done)(void *context, int fd, const struct ip *address, int error);
	void *context;
};

/* The caller minds the deadline. */
struct dial *dial_start(struct proxy *proxy, const struct dial_order *order);
/* Takes NULL. */
void dial_cancel(struct dial *dial);

/* Copies addresses in the order to try them (RFC 8305 section 4). */
void dial_sort(const struct proxy *proxy, struct ip *out, const struct ip *in, size_t count);
