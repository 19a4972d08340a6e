#include "netns/discards.h"

#include <fcntl.h>
#include <sys/param.h>

#include "base/cleanup.h"
#include "base/file.h"

#define TABLE_V4 "/proc/self/net/snmp"
#define TABLE_V6 "/proc/self/net/snmp6"
#define TABLE_MAX 65536

int discards_open(struct discards *discards, struct error *err)
{
	discards->v4 = open(TABLE_V4, O_RDONLY | O_CLOEXEC);
	if (discards->v4 < 0)
		return error_errno(err, "cannot open " TABLE_V4);
	discards->v6 = open(TABLE_V6, O_RDONLY | O_CLOEXEC);
	return discards->v6 < 0 && errno != ENOENT ? error_errno(err, "cannot open " TABLE_V6) : 0;
}

void discards_close(struct discards *discards)
{
	cleanup_close(&discards->v4);
	cleanup_close(&discards->v6);
}

static int read_table(int fd, const char *path, struct buffer *text, struct error *err)
{
	if (fd < 0)
		return 0;
	if (lseek(fd, 0, SEEK_SET) < 0)
		return error_errno(err, "cannot read %s", path);
	return file_read_fd(fd, path, TABLE_MAX, text, err);
}

/* Each protocol has a line of names and a line of numbers, both headed like "Udp:". */
static uint64_t find_v4(struct cursor table, const char *protocol, const char *wanted)
{
	struct cursor names, numbers, name, number;
	uint64_t value;

	while (cursor_until(&table, '\n', &names) && cursor_until(&table, '\n', &numbers))
		if (cursor_accept(&names, protocol) && cursor_accept(&numbers, protocol))
			while (cursor_split(&names, ' ', &name) &&
			       cursor_split(&numbers, ' ', &number))
				if (cursor_is(name, wanted) &&
				    cursor_decimal(&number, UINT64_MAX, &value))
					return value;
	return 0;
}

/* Each line is like "Udp6InErrors", spaces, a tab and the number. */
static uint64_t find_udp_v6(struct cursor table, const char *wanted)
{
	struct cursor line, spaces;
	uint64_t value;

	while (cursor_until(&table, '\n', &line))
		if (cursor_accept(&line, "Udp6") && cursor_accept(&line, wanted) &&
		    cursor_until(&line, '\t', &spaces) && cursor_decimal(&line, UINT64_MAX, &value))
			return value;
	return 0;
}

static uint64_t find_udp(const struct buffer *v4, const struct buffer *v6, const char *wanted)
{
	return find_v4(buffer_view(v4), "Udp:", wanted) + find_udp_v6(buffer_view(v6), wanted);
}

int discards_read(struct discards *discards, struct error *err)
{
	auto_buffer struct buffer v4 = { 0 }, v6 = { 0 };
	uint64_t all;

	if (read_table(discards->v4, TABLE_V4, &v4, err) < 0 ||
	    read_table(discards->v6, TABLE_V6, &v6, err) < 0)
		return -1;
	/*
	 * InErrors includes the overflows. The kernel adds to it last and reads it first, so under
	 * a flood the difference errs low. TCP has one count for both families.
	 */
	all = find_udp(&v4, &v6, "InErrors") + find_v4(buffer_view(&v4), "Tcp:", "InCsumErrors");
	discards->overflowed = find_udp(&v4, &v6, "RcvbufErrors") + find_udp(&v4, &v6, "MemErrors");
	discards->unsound = MAX(discards->unsound, all - MIN(all, discards->overflowed));
	return 0;
}
