/* What the tests of dns/ share: names, addresses, and messages built byte by byte. */
#pragma once

#include <fcntl.h>
#include <sys/resource.h>

#include "tests/unit/unit.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "dns/resolver/resolver.h"

enum {
	A = 1,
	NS = 2,
	CNAME = 5,
	SOA = 6,
	TXT = 16,
	AAAA = 28,
	OPT = 41
};
enum {
	QUERY = 0x0100,
	RESPONSE = 0x8180,
	TRUNCATED = 0x0200,
	REFUSED = 5
};
enum section {
	ANSWER = 7,
	AUTHORITY = 9,
	ADDITIONAL = 11
}; /* where its count ends */

static inline struct name name_of(const char *text)
{
	struct name name;

	assert_true(name_parse(cursor_of_text(text), &name));
	return name;
}

/* A name of at least `size` bytes that holds the number. */
static inline struct name numbered_name(size_t number, size_t size)
{
	auto_buffer struct buffer text = { 0 };

	while (text.size + 20 < size)
		buffer_add_text(&text, "abcdefghi.");
	buffer_printf(&text, "n%014zu.test", number);
	return name_of(buffer_text(&text));
}

static inline struct ip ip_of(const char *text)
{
	struct ip ip;

	assert_true(ip_parse(cursor_of_text(text), &ip));
	return ip;
}

/* "NOERROR 192.0.2.1 >cname.test", valid until the next call. */
static inline const char *describe(const struct answer *answer)
{
	static char text[4096];
	auto_buffer struct buffer out = { 0 };

	if (!answer)
		return "nothing";
	buffer_add_text(&out, dns_rcode_name(answer->rcode));
	for (size_t i = 0; i < answer->address_count; i++)
		buffer_printf(&out, " %s", ip_format(&answer->addresses[i]).text);
	for (size_t i = 0; i < answer->cname_count; i++)
		buffer_printf(&out, " >%s", answer->cnames[i]);
	snprintf(text, sizeof(text), "%s", buffer_text(&out));
	return text;
}

static inline void put16(struct buffer *out, size_t value)
{
	buffer_add(out, (uint8_t[]){ (uint8_t)(value >> 8), (uint8_t)value }, 2);
}

static inline unsigned int get16(const uint8_t *bytes)
{
	return (unsigned int)bytes[0] << 8 | bytes[1];
}

/* A '|' stands for a dot inside a label. */
static inline void put_name(struct buffer *out, const char *text)
{
	struct cursor rest = cursor_of_text(text), label;

	while (cursor_split(&rest, '.', &label)) {
		buffer_add(out, &(uint8_t){ (uint8_t)label.size }, 1);
		for (size_t i = 0; i < label.size; i++)
			buffer_add(out, label.data[i] == '|' ? "." : (void *)&label.data[i], 1);
	}
	buffer_add(out, "", 1);
}

/* Starts `out` afresh, with a header and one question. */
static inline void put_question(struct buffer *out, unsigned int id, unsigned int flags,
				const char *name, unsigned int type)
{
	buffer_free(out);
	put16(out, id);
	put16(out, flags);
	buffer_add(out, "\0\1\0\0\0\0\0\0", 8);
	put_name(out, name);
	put16(out, type);
	put16(out, 1);
}

static inline void put_record(struct buffer *out, enum section section, const char *owner,
			      unsigned int type, uint32_t ttl, struct cursor data)
{
	if (!++out->memory[section])
		out->memory[section - 1]++;
	put_name(out, owner);
	put16(out, type);
	put16(out, type == OPT ? 1232 : 1);
	put16(out, ttl >> 16);
	put16(out, ttl);
	put16(out, data.size);
	buffer_add_cursor(out, data);
}

static inline void put_address(struct buffer *out, const char *owner, uint32_t ttl,
			       const char *text)
{
	struct ip ip = ip_of(text);

	put_record(out, ANSWER, owner, ip.family == AF_INET ? A : AAAA, ttl,
		   cursor_of(ip.bytes, ip_size(&ip)));
}

static inline void put_cname(struct buffer *out, const char *owner, uint32_t ttl,
			     const char *target)
{
	auto_buffer struct buffer data = { 0 };

	put_name(&data, target);
	put_record(out, ANSWER, owner, CNAME, ttl, buffer_view(&data));
}

static inline void put_soa(struct buffer *out, const char *zone, uint32_t ttl, uint16_t minimum)
{
	auto_buffer struct buffer data = { 0 };

	put_name(&data, "ns.test");
	put_name(&data, "admin.test");
	buffer_add(&data, (uint8_t[18]){ 0 }, 18);
	put16(&data, minimum);
	put_record(out, AUTHORITY, zone, SOA, ttl, buffer_view(&data));
}

static inline void put_opt(struct buffer *out, uint32_t ttl)
{
	put_record(out, ADDITIONAL, "", OPT, ttl, cursor_of(NULL, 0));
}

/* Puts the length before a message. */
static inline void put_framed(struct buffer *out, const struct buffer *message)
{
	put16(out, message->size);
	buffer_add_cursor(out, buffer_view(message));
}

/* A non-blocking socket on a free port of this address. */
static inline int bound_socket(const char *address, int type, union ip_socket *bound)
{
	struct ip ip = ip_of(address);
	socklen_t size = ip_to_socket(&ip, 0, bound);
	int fd = socket(ip.family, type | SOCK_NONBLOCK, 0);

	assert_return_code(fd, errno);
	assert_return_code(bind(fd, &bound->any, size), errno);
	assert_return_code(getsockname(fd, &bound->any, &size), errno);
	return fd;
}

/* Every descriptor of these tests is far below the bound. */
static inline int open_descriptors(void)
{
	int count = 0;

	for (int fd = 0; fd < 1024; fd++)
		count += fcntl(fd, F_GETFD) >= 0;
	return count;
}

/* Lowers the limit so that no descriptor can be opened, and returns the old one. */
static inline struct rlimit exhaust_descriptors(void)
{
	struct rlimit old, none;
	int lowest = dup(STDERR_FILENO);

	close(lowest);
	assert_return_code(getrlimit(RLIMIT_NOFILE, &old), errno);
	none = (struct rlimit){ (rlim_t)lowest, old.rlim_max };
	assert_return_code(setrlimit(RLIMIT_NOFILE, &none), errno);
	return old;
}

/* Ends a test program that waits for what never comes. */
#define WATCHDOG_S 180

#define run_until(base, condition) \
	while (!(condition))       \
	assert_int_equal(event_base_loop(base, EVLOOP_ONCE), 0)
