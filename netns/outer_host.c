#include "netns/outer_host.h"

#include "base/ascii.h"
#include "base/file.h"
#include "netns/local_routes.h"

#define TABLE_MAX (64 << 20)

static int read_table(const char *tables, const char *name, struct buffer *text, struct error *err)
{
	auto_free char *path = mem_printf("%s/%s", tables, name);

	return file_read(path, TABLE_MAX, text, err);
}

static void add(struct ip_list *list, struct ip ip)
{
	if (!ip.family || local_routes_ignore(&ip))
		return;
	list->items = mem_grow(list->items, list->count, sizeof(*list->items));
	list->items[list->count++] = ip;
}

/* A leaf is a line "|-- 192.0.2.1", and then a line such as "/32 host LOCAL" for each route. */
static void add_v4(struct cursor lines, struct ip_list *list)
{
	struct ip leaf = { 0 };

	for (struct cursor line; cursor_split(&lines, '\n', &line);) {
		line = cursor_trim(line, ascii_is_blank);
		if (cursor_accept(&line, "|-- ") && !ip_parse(line, &leaf))
			leaf = (struct ip){ 0 };
		if (cursor_is(line, "/32 host LOCAL"))
			add(list, leaf);
	}
}

/* Each line begins with an address, as 32 hex digits. */
static void add_v6(struct cursor lines, struct ip_list *list)
{
	for (struct cursor line; cursor_split(&lines, '\n', &line);) {
		struct cursor digits = cursor_span(&line, ascii_is_hex);
		struct ip ip = { AF_INET6 };

		if (digits.size != 2 * sizeof(ip.bytes))
			continue;
		for (size_t i = 0; i < digits.size; i++)
			ip.bytes[i / 2] =
				(uint8_t)(ip.bytes[i / 2] << 4 | ascii_hex_value(digits.data[i]));
		add(list, ip);
	}
}

int outer_host_list(const char *tables, struct ip_list *list, struct error *err)
{
	auto_buffer struct buffer v4 = { 0 }, v6 = { 0 };

	/* A kernel without IPv6 lacks the second. */
	if (read_table(tables, "fib_trie", &v4, err) < 0 ||
	    (read_table(tables, "if_inet6", &v6, err) < 0 && errno != ENOENT))
		return error_prefix(err, "cannot list the host's addresses, to keep them closed");
	add_v4(buffer_view(&v4), list);
	add_v6(buffer_view(&v6), list);
	return 0;
}
