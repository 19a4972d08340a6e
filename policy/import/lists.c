/* Hosts between commas, blanks or newlines, as GitHub's firewall and Harden-Runner take them. */
#include "policy/import/reader.h"

/* What surrounds such a list where people copy it from. */
static bool is_frame(struct cursor item)
{
	static const char *const words[] = {
		"", "-", "\\", "|", ">", ">-", "allowed-endpoints:", "--allow-domains",
	};

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (cursor_is(item, words[i]))
			return true;
	return false;
}

static int add_item(struct import *import, struct import_place place, struct import_dialect dialect,
		    struct cursor item, struct error *err)
{
	bool secure = cursor_accept(&item, "https://");

	if (secure || cursor_accept(&item, "http://")) {
		dialect.ports = secure ? "443" : "80";
		if (item.size && item.data[item.size - 1] == '/')
			item.size--;
	}
	return import_pattern(import, place, &dialect, false, item, err);
}

static int read_list(struct import *import, struct import_place place,
		     const struct import_dialect *dialect, struct cursor text, struct error *err)
{
	struct cursor line, word;

	while (import_next_line(&text, &place, &line)) {
		while (import_next_word(&line, &word)) {
			auto_free char *items = mem_strndup(word.data, word.size);
			char *rest = items, *item;

			while ((item = strsep(&rest, ",\"'")))
				if (!is_frame(cursor_of_text(item)) &&
				    add_item(import, place, *dialect, cursor_of_text(item), err) <
					    0)
					return -1;
		}
	}
	return 0;
}

int import_gh_aw_firewall(struct import *import, struct import_place place, struct cursor text,
			  struct error *err)
{
	static const struct import_dialect dialect = {
		.plain_is_tree = true,
		.has_dot = true,
		.has_star = true,
	};

	return read_list(import, place, &dialect, text, err);
}

int import_harden_runner(struct import *import, struct import_place place, struct cursor text,
			 struct error *err)
{
	static const struct import_dialect dialect = {
		.has_star = true,
		.has_ports = true,
		.ports = "443",
	};

	return read_list(import, place, &dialect, text, err);
}
