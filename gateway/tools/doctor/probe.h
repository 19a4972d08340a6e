/* Small blocking IPv4 clients for the proof of the fence. A failure leaves its cause in errno. */
#pragma once

#include "base/ip.h"

enum probe_answer {
	PROBE_FOUND,
	PROBE_NO_SUCH_NAME,
	PROBE_NO_ANSWER,
};

union ip_socket probe_address(const char *address, uint16_t port);

/* Every wait on it is bounded. */
must_check int probe_socket(int type);
must_check int probe_connect(int type, const char *address, uint16_t port);

must_check bool probe_send(int fd, const char *text);
/* Whether what comes next starts with this text. */
must_check bool probe_receives(int fd, const char *text);

/* Asks the gateway for the name's A record. */
must_check enum probe_answer probe_lookup(const char *name, struct ip_text *address);
