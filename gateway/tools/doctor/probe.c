#include "gateway/tools/doctor/probe.h"

#include <arpa/inet.h>
#include <ldns/ldns.h>

#include "base/cleanup.h"
#include "base/memory.h"
#include "netns/fence/fence.h"
#include "netns/sockets.h"

static const struct timeval patience = { 20, 0 };

union ip_socket probe_address(const char *address, uint16_t port)
{
	return (union ip_socket){ .v4 = { AF_INET, htons(port), { inet_addr(address) } } };
}

int probe_socket(int type)
{
	auto_close int fd = socket(AF_INET, type | SOCK_CLOEXEC, 0);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) < 0 ||
	    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0)
		return -1;
	return take_fd(&fd);
}

int probe_connect(int type, const char *address, uint16_t port)
{
	union ip_socket peer = probe_address(address, port);
	auto_close int fd = probe_socket(type);

	return fd < 0 || connect(fd, &peer.any, sizeof(peer.v4)) < 0 ? -1 : take_fd(&fd);
}

bool probe_send(int fd, const char *text)
{
	return send(fd, text, strlen(text), MSG_NOSIGNAL) == (ssize_t)strlen(text);
}

bool probe_receives(int fd, const char *text)
{
	auto_free char *got = mem_alloc(strlen(text) + 1);

	errno = ENOMSG;
	return recv(fd, got, strlen(text), MSG_WAITALL) > 0 && strcmp(got, text) == 0;
}

static void free_packet(ldns_pkt **packet)
{
	ldns_pkt_free(*packet);
}

static bool ask(int fd, const char *name)
{
	auto_with(free_packet) ldns_pkt *query = NULL;
	auto_free uint8_t *wire = NULL;
	size_t size;

	return ldns_pkt_query_new_frm_str(&query, name, LDNS_RR_TYPE_A, LDNS_RR_CLASS_IN,
					  LDNS_RD) == LDNS_STATUS_OK &&
	       ldns_pkt2wire(&wire, query, &size) == LDNS_STATUS_OK && send(fd, wire, size, 0) > 0;
}

enum probe_answer probe_lookup(const char *name, struct ip_text *address)
{
	auto_close int fd = probe_connect(SOCK_DGRAM, FENCE_GATEWAY_V4, SOCKETS_DNS_PORT);
	auto_with(free_packet) ldns_pkt *reply = NULL;
	uint8_t wire[LDNS_MIN_BUFLEN];
	ssize_t size = ask(fd, name) ? recv(fd, wire, sizeof(wire), 0) : -1;
	const ldns_rdf *data;
	struct ip found;

	if (size < 0 || ldns_wire2pkt(&reply, wire, (size_t)size) != LDNS_STATUS_OK)
		return PROBE_NO_ANSWER;
	if (ldns_pkt_get_rcode(reply) == LDNS_RCODE_NXDOMAIN)
		return PROBE_NO_SUCH_NAME;
	data = ldns_rr_a_address(ldns_rr_list_rr(ldns_pkt_answer(reply), 0));
	if (!data)
		return PROBE_NO_ANSWER;
	found = ip_from_bytes(AF_INET, ldns_rdf_data(data));
	*address = ip_format(&found);
	return PROBE_FOUND;
}
