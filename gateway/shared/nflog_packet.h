/* Refused packets, as NFLOG reports them. Their bytes are the sandbox's. Needs no privilege. */
#pragma once

#include "gateway/shared/ident_protocol.h"
#include "netns/layout.h"

struct packet {
	enum fence_refusal refusal;
	struct ip address; /* the destination; of family 0 if it cannot be read */
	struct ip source;
	uint8_t protocol; /* behind any IPv6 extension headers */
	bool has_port;
	uint16_t port, source_port;
	uint32_t sequence; /* of TCP */
};

/* Who sent it? */
struct ident_question packet_question(const struct packet *packet);

typedef void packet_fn(void *context, const struct packet *packet);

/*
 * Reads one bounded batch from an NFLOG socket, and calls back once for each packet. Returns
 * false once the socket is empty. An overrun is no error: the counters tell what was lost.
 */
bool packet_read(int fd, packet_fn *visit, void *context);

/* The same for one datagram of NFLOG messages, of any content and alignment. */
void packet_parse(struct cursor datagram, packet_fn *visit, void *context);
