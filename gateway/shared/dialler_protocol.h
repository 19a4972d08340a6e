/*
 * What the worker and the dialler say to each other, on a packet socket. The worker sends packets
 * of whole orders. The dialler ends, and the task with it, at one that is malformed.
 *
 * Each packet with ORDER_DIAL in it is met with one packet of results, in the same order, which
 * carries a socket for each result that has one. A datagram comes back in a packet of its own,
 * behind one result.
 */
#pragma once

#include "base/descriptors.h"
#include "base/ip.h"
#include "dns/wire/limits.h"

#define DIALLER_BATCH_MAX DESCRIPTORS_MAX /* orders in a packet */
/* A header, the longest name, its type and class, and an OPT record. */
#define DIALLER_QUERY_SIZE_MAX (12 + 255 + 4 + 11)
/* One byte more than a resolver is offered, by which a larger reply shows. */
#define DIALLER_REPLY_SIZE_MAX (RESOLVER_UDP_SIZE + 1)
/* Two types of each name in flight, asked of every resolver. */
#define DIALLER_QUERIES_MAX (2 * RESOLVER_NAMES_MAX * RESOLVER_SERVERS_MAX)

enum order_kind {
	ORDER_DIAL = 1, /* begins a TCP connection */
	ORDER_QUERY, /* sends a datagram to a resolver, from the query's own socket */
	ORDER_FORGET, /* closes that socket */
};

struct dialler_order {
	uint8_t kind;
	uint8_t we_speak_first; /* so the handshake's last ACK can ride on our first bytes */
	uint16_t port;
	struct ip address;

	uint16_t source_port; /* one in TIME-WAIT to take back, or 0 */
	uint32_t receive_buffer; /* the first, in bytes; 0 for the kernel's choice */

	uint32_t query; /* modulo DIALLER_QUERIES_MAX, the number of its socket */
	uint16_t size;
	uint8_t bytes[DIALLER_QUERY_SIZE_MAX];
};

struct dialler_result {
	uint32_t kind; /* of the order */
	uint32_t query;
	/* A dial with 0 or EINPROGRESS has a socket. EACCES is the guard's refusal. */
	int32_t error;
};
