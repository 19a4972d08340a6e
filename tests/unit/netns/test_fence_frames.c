/* Each frame that a sandbox can make is no attempt, or delivered, or counted exactly once. */
#include <net/if.h>
#include <netinet/tcp.h>
#include <netpacket/packet.h>

#include "tests/unit/fence_frame.h"
#include "tests/unit/fence_rig.h"

static int wire;

static void enter_with_wire(void)
{
	struct sockaddr_ll link = { AF_PACKET };

	rig_enter_new();
	link.sll_ifindex = (int)if_nametoindex("eth0");
	wire = socket(AF_PACKET, SOCK_RAW, 0);
	must(bind(wire, (struct sockaddr *)&link, sizeof(link)));
}

static void emit(struct frame frame)
{
	assert_int_equal(write(wire, frame.bytes, frame.size), frame.size);
}

static void emit_ip(const char *destination, uint8_t protocol, struct cursor payload)
{
	emit(frame_of_ip(NULL, destination, protocol, payload));
}

static struct frame question_to(const char *destination)
{
	return frame_of_ip(NULL, destination, IPPROTO_UDP, BYTES(UDP_TO(53)));
}

static struct frame changed(struct frame frame, size_t at, uint8_t value)
{
	frame.bytes[at] = value;
	return frame;
}

static struct frame resealed(struct frame frame)
{
	frame_seal_v4(&frame);
	return frame;
}

static struct frame tagged(struct frame inner, uint16_t type, uint16_t vlan)
{
	struct frame frame = frame_of_type(type);

	frame_put_u16(&frame, vlan);
	frame_put(&frame, inner.bytes + FRAME_IP_AT - 2, inner.size - FRAME_IP_AT + 2);
	return frame;
}

static void expect_no_question(void)
{
	char byte;

	assert_int_equal(recv(rig.sockets[FENCE_DNS_UDP_V4], &byte, 1, 0), -1);
	assert_int_equal(recv(rig.sockets[FENCE_DNS_UDP_V6], &byte, 1, 0), -1);
}

FENCE_TEST(frames_without_sound_ip_are_counted)
{
	struct frame v4 = question_to(NO4), v6 = question_to(NO6);
	struct frame bad[] = {
		changed(v4, 5, 0x77), /* a foreign MAC */
		changed(v6, 5, 0x77),
		tagged(v4, ETH_P_8021Q, 5),
		tagged(v4, ETH_P_8021Q, 0),
		tagged(v6, ETH_P_8021AD, 0),
		tagged(tagged(v4, ETH_P_8021Q, 0), ETH_P_8021Q, 0),
		changed(v4, 12, 0x90), /* no IP */
		changed(v4, 12, 0),
		frame_of_type(ETH_P_IP),
		frame_of_type(ETH_P_IPV6),
		changed(v4, FRAME_IP_AT + 8, 1), /* a wrong checksum */
		resealed(changed(v4, FRAME_IP_AT, 0x55)), /* version */
		changed(v6, FRAME_IP_AT, 0x40),
		resealed(changed(v4, FRAME_IP_AT + 2, 1)), /* length */
		changed(v6, FRAME_IP_AT + 4, 1),
		frame_of_ip("ff02::1", NO6, IPPROTO_UDP, BYTES(UDP_TO(53))),
		frame_of_ip(NULL, NO6, IPPROTO_HOPOPTS, /* an option that says "discard" */
			    BYTES(IPPROTO_UDP, 0, 0x5e, 4, 0, 0, 0, 0, UDP_TO(53))),
	};

	enter_with_wire();
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		emit(bad[i]);
		rig.expected[FENCE_BAD_FRAME]++;
		expect_counts();
	}
	expect_no_question();
	emit(v4);
	await(rig.sockets[FENCE_DNS_UDP_V4], POLLIN);
	expect_final_counts();
}

FENCE_TEST(fragments_and_forged_sources_are_bad_packets)
{
	enter_with_wire();
	emit(resealed(changed(question_to(NO4), FRAME_IP_AT + 6, 0x20)));
	expect_refusal(FENCE_BAD_PACKET, NO4, IPPROTO_UDP, 53);
	emit(resealed(changed(question_to(NO4), FRAME_IP_AT + 7, 1)));
	expect_refusal(FENCE_BAD_PACKET, NO4, IPPROTO_UDP, -1);
	emit_ip(NO6, IPPROTO_FRAGMENT, BYTES(FRAGMENT_OF(IPPROTO_UDP, 0, 1), UDP_TO(53)));
	expect_refusal(FENCE_BAD_PACKET, NO6, IPPROTO_UDP, 53);
	emit_ip(NO6, IPPROTO_FRAGMENT, BYTES(FRAGMENT_OF(IPPROTO_UDP, 1, 0), UDP_TO(53)));
	expect_refusal(FENCE_BAD_PACKET, NO6, IPPROTO_UDP, -1);
	emit_ip(NO6, IPPROTO_DSTOPTS,
		BYTES(OPTIONS_BEFORE(IPPROTO_FRAGMENT), FRAGMENT_OF(IPPROTO_UDP, 0, 0),
		      UDP_TO(53)));
	expect_refusal(FENCE_BAD_PACKET, NO6, IPPROTO_UDP, 53);

	emit(frame_of_ip(OK4, NO4, IPPROTO_UDP, BYTES(UDP_TO(53))));
	expect_refusal(FENCE_BAD_PACKET, NO4, IPPROTO_UDP, 53);
	emit(frame_of_ip(FENCE_GATEWAY_V4, STANDIN, IPPROTO_TCP, BYTES(TCP_TO(443, TH_SYN))));
	expect_refusal(FENCE_BAD_PACKET, STANDIN, IPPROTO_TCP, 443);
	emit(frame_of_ip(OK6, METADATA6, IPPROTO_UDP, BYTES(UDP_TO(53))));
	expect_refusal(FENCE_BAD_PACKET, METADATA6, IPPROTO_UDP, 53);
	expect_no_question();
	expect_final_counts();
}

FENCE_TEST(every_other_protocol_is_refused)
{
	enter_with_wire();
	for (int protocol = 1; protocol < 256; protocol++) {
		bool ports = protocol == IPPROTO_SCTP || protocol == IPPROTO_DCCP ||
			     protocol == IPPROTO_UDPLITE;

		if (protocol == IPPROTO_TCP || protocol == IPPROTO_UDP)
			continue;
		emit_ip(NO4, (uint8_t)protocol, BYTES(UDP_TO(53)));
		expect_refusal(FENCE_OTHER_PROTOCOL, NO4, (uint8_t)protocol, ports ? 53 : -1);
		if (protocol == IPPROTO_ROUTING || protocol == IPPROTO_FRAGMENT ||
		    protocol == IPPROTO_DSTOPTS)
			continue;
		emit_ip(NO6, (uint8_t)protocol, BYTES(UDP_TO(53)));
		expect_refusal(FENCE_OTHER_PROTOCOL, NO6, (uint8_t)protocol, ports ? 53 : -1);
	}
	expect_final_counts();
}

FENCE_TEST(what_no_socket_would_get_is_refused)
{
	static const char *const nowhere[] = { "127.0.0.1", "0.0.0.0", "224.0.0.251",
					       "255.255.255.255", "ff02::fb" };

	enter_with_wire();
	for (size_t i = 0; i < ARRAY_SIZE(nowhere); i++) {
		emit(question_to(nowhere[i]));
		expect_refusal(FENCE_OTHER_PROTOCOL, nowhere[i], IPPROTO_UDP, 53);
	}
	emit(changed(question_to(NO4), 0, 0x01)); /* a multicast MAC */
	expect_refusal(FENCE_OTHER_PROTOCOL, NO4, IPPROTO_UDP, 53);
	emit(resealed(changed(frame_of_ip(NULL, NO4, IPPROTO_UDP, BYTES(1, 1, 1, 0, UDP_TO(53))),
			      FRAME_IP_AT, 0x46))); /* options */
	expect_refusal(FENCE_OTHER_PROTOCOL, NO4, IPPROTO_UDP, 53);
	emit_ip(NO6, IPPROTO_HOPOPTS,
		BYTES(OPTIONS_BEFORE(IPPROTO_DSTOPTS), OPTIONS_BEFORE(IPPROTO_UDP), UDP_TO(53)));
	expect_refusal(FENCE_OTHER_PROTOCOL, NO6, IPPROTO_UDP, 53);
	emit_ip(METADATA6, IPPROTO_ROUTING, BYTES(OPTIONS_BEFORE(IPPROTO_TCP), TCP_TO(80, TH_SYN)));
	expect_refusal(FENCE_METADATA_OTHER, METADATA6, IPPROTO_TCP, 80);
	emit_ip(NO6, IPPROTO_DSTOPTS, BYTES(IPPROTO_DSTOPTS, 9, 0, 0)); /* cut short */
	expect_refusal(FENCE_OTHER_PROTOCOL, NO6, IPPROTO_DSTOPTS, -1);
	emit_ip(NO4, IPPROTO_TCP, BYTES(0));
	expect_refusal(FENCE_OTHER_TCP, NO4, IPPROTO_TCP, -1);

	emit_ip(STANDIN, IPPROTO_TCP, BYTES(0));
	expect_refusal(FENCE_OTHER_TCP, STANDIN, IPPROTO_TCP, -1);
	expect_no_question();
	expect_final_counts();
}

/* These differ from the usual segment to the pool or the proxy in one way each. */
FENCE_TEST(only_the_usual_segment_takes_the_short_cut)
{
	static const char *const destinations[] = { STANDIN, FENCE_GATEWAY_V4 };
	struct cursor syn = BYTES(TCP_TO(FENCE_PROXY_PORT, TH_SYN));
	struct cursor behind_options = BYTES(1, 1, 1, 0, TCP_TO(FENCE_PROXY_PORT, TH_SYN));

	enter_with_wire();
	for (size_t i = 0; i < ARRAY_SIZE(destinations); i++) {
		const char *to = destinations[i];
		struct frame usual = frame_of_ip(NULL, to, IPPROTO_TCP, syn);

		emit_ip(to, IPPROTO_UDP, BYTES(UDP_TO(FENCE_PROXY_PORT)));
		expect_refusal(FENCE_OTHER_PROTOCOL, to, IPPROTO_UDP, FENCE_PROXY_PORT);
		emit(resealed(changed(usual, FRAME_IP_AT + 6, 0x20))); /* a fragment */
		expect_refusal(FENCE_BAD_PACKET, to, IPPROTO_TCP, FENCE_PROXY_PORT);
		emit(frame_of_ip(OK4, to, IPPROTO_TCP, syn));
		expect_refusal(FENCE_BAD_PACKET, to, IPPROTO_TCP, FENCE_PROXY_PORT);
		emit(changed(usual, 0, 0x01)); /* a multicast MAC */
		expect_refusal(FENCE_OTHER_TCP, to, IPPROTO_TCP, FENCE_PROXY_PORT);
		emit(resealed(changed(frame_of_ip(NULL, to, IPPROTO_TCP, behind_options),
				      FRAME_IP_AT, 0x46)));
		expect_refusal(FENCE_OTHER_TCP, to, IPPROTO_TCP, FENCE_PROXY_PORT);
		expect_delivery(FENCE_DNS_TCP_V4, to, 53);
	}
	expect_tcp_refused(FENCE_OTHER_TCP, FENCE_GATEWAY_V4, 443);
	expect_final_counts();
}

/* With its checksum, over the addresses too (RFC 9293, 3.1), or TCP would count it as unsound. */
static void emit_segment(const char *destination, uint16_t port, uint8_t flags)
{
	struct cursor segment = BYTES(TCP_TO(0, flags));
	struct frame frame = frame_of_ip(NULL, destination, IPPROTO_TCP, segment);
	size_t start = frame.size - segment.size, addresses = strchr(destination, ':') ? 32 : 8;

	frame.bytes[start + 2] = (uint8_t)(port >> 8);
	frame.bytes[start + 3] = (uint8_t)port;
	frame_checksum(&frame, start + 16, start - addresses, frame.size,
		       IPPROTO_TCP + (uint32_t)segment.size);
	emit(frame);
}

FENCE_TEST(a_stray_segment_is_an_attempt_only_where_no_flow_could_be)
{
	static const uint8_t flags[] = { TH_ACK, TH_FIN | TH_ACK, TH_RST };

	enter_with_wire();
	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
		emit_segment(STANDIN, 443, flags[i]);
		emit_segment(FENCE_GATEWAY_V4, FENCE_PROXY_PORT, flags[i]);
		emit_segment(FENCE_GATEWAY_V6, FENCE_PROXY_PORT, flags[i]);
		emit_segment(NO6, 53, flags[i]);
		emit_segment(NO4, 443, flags[i]);
		expect_refusal(FENCE_OTHER_TCP, NO4, IPPROTO_TCP, 443);
	}
	close(rig.sockets[FENCE_STEERED_V4]);
	emit_segment(STANDIN, 443, TH_ACK);
	expect_final_counts();
}

FENCE_TEST(a_kernels_chatter_is_no_attempt)
{
	enter_with_wire();
	emit_ip("224.0.0.22", IPPROTO_IGMP, BYTES(0x22, 0, 0, 0, 0, 0, 0, 0));
	emit_ip(NO4, IPPROTO_ICMP, BYTES(3, 3, 0, 0, 0, 0, 0, 0));
	emit_ip(NO6, IPPROTO_ICMPV6, BYTES(1, 4, 0, 0, 0, 0, 0, 0));
	emit(frame_of_ip("::", "ff02::16", IPPROTO_HOPOPTS,
			 BYTES(OPTIONS_BEFORE(IPPROTO_ICMPV6), 143, 0, 0, 0, 0, 0, 0, 0)));
	emit(frame_of_ip("::", "ff02::2", IPPROTO_ICMPV6, BYTES(133, 0, 0, 0, 0, 0, 0, 0)));
	emit(frame_of_ip("::", "ff02::1:ff00:2", IPPROTO_ICMPV6, BYTES(135, 0, 0, 0, 0, 0, 0, 0)));
	/* No kernel solicits a neighbour that is far away. */
	emit_ip(NO6, IPPROTO_ICMPV6, BYTES(135, 0, 0, 0, 0, 0, 0, 0));
	expect_refusal(FENCE_OTHER_PROTOCOL, NO6, IPPROTO_ICMPV6, -1);
	expect_final_counts();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(frames_without_sound_ip_are_counted),
		cmocka_unit_test(fragments_and_forged_sources_are_bad_packets),
		cmocka_unit_test(every_other_protocol_is_refused),
		cmocka_unit_test(what_no_socket_would_get_is_refused),
		cmocka_unit_test(only_the_usual_segment_takes_the_short_cut),
		cmocka_unit_test(a_stray_segment_is_an_attempt_only_where_no_flow_could_be),
		cmocka_unit_test(a_kernels_chatter_is_no_attempt),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
