/* The reader of NFLOG messages, on plain buffers. */
#include <libmnl/libmnl.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_log.h>

#include "base/memory.h"
#include "gateway/shared/nflog_packet.h"
#include "tests/unit/fence_frame.h"
#include "tests/unit/unit.h"

struct seen {
	size_t count;
	struct packet last;
};

static void note(void *context, const struct packet *packet)
{
	struct seen *seen = context;

	assert_in_range(packet->refusal, 0, FENCE_REFUSAL_COUNT - 1);
	seen->count++;
	seen->last = *packet;
}

/* From an odd address, and with nothing behind it, for the sanitizers to judge. */
static struct seen parse(const struct buffer *datagram, size_t size)
{
	auto_free uint8_t *copy = mem_alloc(size + 1);
	struct seen seen = { 0 };

	memcpy(copy + 1, datagram->memory, size);
	packet_parse(cursor_of(copy + 1, size), note, &seen);
	return seen;
}

static void add_message(struct buffer *datagram, const char *prefix, struct frame frame)
{
	struct nlmsghdr *message =
		mnl_nlmsg_put_header(memset(buffer_reserve(datagram, 1024), 0, 1024));
	struct nfgenmsg *header = mnl_nlmsg_put_extra_header(message, sizeof(*header));

	message->nlmsg_type = NFNL_SUBSYS_ULOG << 8 | NFULNL_MSG_PACKET;
	header->nfgen_family = frame.bytes[FRAME_IP_AT] >> 4 == 4 ? AF_INET : AF_INET6;
	mnl_attr_put_strz(message, NFULA_PREFIX, prefix);
	mnl_attr_put(message, NFULA_PAYLOAD, frame.size - FRAME_IP_AT, frame.bytes + FRAME_IP_AT);
	datagram->size += message->nlmsg_len;
}

static struct frame behind_extensions(void)
{
	return frame_of_ip(NULL, "2001:db8::1", IPPROTO_HOPOPTS,
			   BYTES(OPTIONS_BEFORE(IPPROTO_FRAGMENT), FRAGMENT_OF(IPPROTO_UDP, 0, 1),
				 UDP_TO(443)));
}

TEST(each_message_with_a_known_prefix_is_reported)
{
	struct frame v4 = frame_of_ip(NULL, "192.0.2.1", IPPROTO_TCP, BYTES(TCP_TO(80, 2)));
	auto_buffer struct buffer datagram = { 0 };
	struct seen seen;

	add_message(&datagram, "other_tcp", v4);
	add_message(&datagram, "other", v4);
	add_message(&datagram, "bad_packet", behind_extensions());
	seen = parse(&datagram, datagram.size);
	assert_int_equal(seen.count, 2);
	assert_int_equal(seen.last.refusal, FENCE_BAD_PACKET);
	assert_string_equal(ip_format(&seen.last.address).text, "2001:db8::1");
	assert_int_equal(seen.last.protocol, IPPROTO_UDP);
	assert_int_equal(seen.last.port, 443);
	assert_int_equal(parse(&datagram, datagram.size - 1).count, 1);
}

TEST(a_packet_cut_anywhere_is_reported_with_what_it_has)
{
	struct frame frame = behind_extensions();

	for (size_t size = frame.size - FRAME_IP_AT; size > 0; size--) {
		auto_buffer struct buffer datagram = { 0 };
		struct seen seen;

		frame.size = FRAME_IP_AT + size;
		add_message(&datagram, "other_protocol", frame);
		seen = parse(&datagram, datagram.size);
		assert_int_equal(seen.count, 1);
		assert_int_equal(seen.last.address.family, size >= 40 ? AF_INET6 : 0);
		assert_int_equal(seen.last.has_port, size >= 60);
	}
}

TEST(no_value_of_any_byte_makes_a_second_packet)
{
	auto_buffer struct buffer datagram = { 0 };

	add_message(&datagram, "bad_packet", behind_extensions());
	for (size_t at = 0; at < datagram.size; at++) {
		for (int step = 0; step < 256; step++) {
			datagram.memory[at]++;
			assert_in_range(parse(&datagram, datagram.size).count, 0, 1);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_message_with_a_known_prefix_is_reported),
		cmocka_unit_test(a_packet_cut_anywhere_is_reported_with_what_it_has),
		cmocka_unit_test(no_value_of_any_byte_makes_a_second_packet),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
