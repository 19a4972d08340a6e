/* Ethernet frames from the sandbox, built byte by byte. */
#pragma once

#include <netinet/ether.h>

#include "netns/family.h"
#include "netns/fence/fence.h"

#include "base/buffer.h"

#define FRAME_IP_AT 14

struct frame {
	uint8_t bytes[512];
	size_t size;
};

static inline void frame_put(struct frame *frame, const void *bytes, size_t size)
{
	memcpy(frame->bytes + frame->size, bytes, size);
	frame->size += size;
}

static inline void frame_put_u16(struct frame *frame, size_t value)
{
	frame_put(frame, (uint8_t[]){ (uint8_t)(value >> 8), (uint8_t)value }, 2);
}

static inline void frame_put_address(struct frame *frame, const char *text)
{
	struct ip ip = family_address(text);

	frame_put(frame, ip.bytes, ip_size(&ip));
}

static inline struct frame frame_of_type(uint16_t type)
{
	struct frame frame = { 0 };

	frame_put(&frame, ether_aton(FENCE_GATEWAY_MAC), ETH_ALEN);
	frame_put(&frame, ether_aton(FENCE_SANDBOX_MAC), ETH_ALEN);
	frame_put_u16(&frame, type);
	return frame;
}

/* RFC 1071, of the bytes from `first` up to `end`. */
static inline void frame_checksum(struct frame *frame, size_t at, size_t first, size_t end,
				  uint32_t sum)
{
	frame->bytes[at] = frame->bytes[at + 1] = 0;
	for (size_t i = first; i < end; i++)
		sum += frame->bytes[i] << ((i - first) % 2 ? 0 : 8);
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	frame->bytes[at] = (uint8_t)(~sum >> 8);
	frame->bytes[at + 1] = (uint8_t)~sum;
}

static inline void frame_seal_v4(struct frame *frame)
{
	frame_checksum(frame, FRAME_IP_AT + 10, FRAME_IP_AT,
		       FRAME_IP_AT + (frame->bytes[FRAME_IP_AT] & 15) * 4U, 0);
}

/* A source of NULL is the sandbox's. */
static inline struct frame frame_of_ip(const char *source, const char *destination,
				       uint8_t protocol, struct cursor payload)
{
	const struct family *family = strchr(destination, ':') ? FAMILY_V6 : FAMILY_V4;
	struct frame frame = frame_of_type(family->ether_type);

	if (family == FAMILY_V4) {
		frame_put_u16(&frame, 0x4500);
		frame_put_u16(&frame, 20 + payload.size);
		frame_put(&frame, (uint8_t[]){ 0, 1, 0, 0, 64, protocol, 0, 0 }, 8);
	} else {
		frame_put(&frame, (uint8_t[]){ 0x60, 0, 0, 0 }, 4);
		frame_put_u16(&frame, payload.size);
		frame_put(&frame, (uint8_t[]){ protocol, 255 }, 2);
	}
	frame_put_address(&frame, source ? source : family->sandbox);
	frame_put_address(&frame, destination);
	frame_put(&frame, payload.data, payload.size);
	if (family == FAMILY_V4)
		frame_seal_v4(&frame);
	return frame;
}

#define BYTES(...) cursor_of((uint8_t[]){ __VA_ARGS__ }, sizeof((uint8_t[]){ __VA_ARGS__ }))
/* Headers without a checksum, which the fence does not read. */
#define UDP_TO(port) 0x80, 0, (port) >> 8, (port)&255, 0, 8, 0, 0
#define TCP_TO(port, flags) \
	0x80, 0, (port) >> 8, (port)&255, 0, 0, 0, 1, 0, 0, 0, 1, 0x50, flags, 1, 0, 0, 0, 0, 0
/* An IPv6 options header that holds only padding. */
#define OPTIONS_BEFORE(next) next, 0, 1, 4, 0, 0, 0, 0
#define FRAGMENT_OF(next, offset, more) next, 0, 0, (offset) << 3 | (more), 0, 0, 0, 1
