/*
 * Pattern and path are decoded and cut into segments. A segment counts without its case, its
 * parameters, and the spaces and final dots that some servers trim; an empty one may be dropped.
 *
 * Servers differ over whether an escaped slash or a backslash divides segments, so every choice is
 * followed at once. Bit N of a set of states says that N segments of the pattern may have matched.
 */
#include "policy/terms/loose_path.h"

#include "base/percent.h"
#include "policy/terms/words.h"

#define SEGMENTS_MAX 62 /* a deeper pattern matches by that many */

struct segments {
	uint8_t bytes[PATH_JUDGED_MAX];
	struct cursor items[SEGMENTS_MAX];
	size_t count;
	uint64_t wild; /* bit N: segment N is a `*` */
	bool open; /* anything may follow */
	bool partial; /* even within the last segment */
};

struct states {
	uint64_t reached;
	uint64_t inside; /* those in a `*` or a parameter, which may go on past a doubtful slash */
	bool ended; /* it matched where a server may take the path to end */
};

static bool is_blank(uint8_t byte)
{
	return byte <= ' ';
}

static bool is_trimmed(uint8_t byte)
{
	return byte <= ' ' || byte == '.';
}

static struct cursor name_of(struct cursor segment)
{
	cursor_span(&segment, is_blank);
	return cursor_trim_end(cursor_before(&segment, ";?#"), is_trimmed);
}

static void cut_pattern(struct cursor pattern, struct segments *out)
{
	struct cursor rest = cursor_of(out->bytes, 0);

	out->count = out->wild = out->partial = 0;
	out->open = cursor_ends_with(pattern, "*");
	pattern.size -= out->open;
	rest.size = percent_decode(pattern, PERCENT_FULLY, out->bytes);
	do {
		struct cursor segment = cursor_before(&rest, "/\\"), name = name_of(segment);

		if (!name.size)
			continue;
		if (out->count == SEGMENTS_MAX) {
			out->open = true;
			return;
		}
		out->partial = out->open && !rest.size;
		out->wild |= (uint64_t)cursor_is(name, "*") << out->count;
		/* The dot of "/a.*" is part of the prefix. */
		out->items[out->count++] =
			out->partial && !words_hold(segment, ";") ? segment : name;
	} while (cursor_skip(&rest, 1));
}

static bool fits(const struct segments *pattern, size_t at, struct cursor segment)
{
	struct cursor wanted = pattern->items[at], name = name_of(segment);

	cursor_span(&segment, is_blank);
	if (pattern->partial && at + 1 == pattern->count && segment.size >= wanted.size)
		name = cursor_of(segment.data, wanted.size);
	return name.size == wanted.size &&
	       strncasecmp((const char *)name.data, (const char *)wanted.data, name.size) == 0;
}

static void step(const struct segments *pattern, struct states *states, struct cursor segment)
{
	uint64_t in_wild = (states->reached & pattern->wild) << 1;
	uint64_t next = in_wild | states->inside | (name_of(segment).size ? 0 : states->reached);

	for (size_t at = 0; at < pattern->count; at++)
		if (states->reached >> at & 1 && fits(pattern, at, segment))
			next |= UINT64_C(2) << at;
	states->reached = next;
	states->inside |= words_hold(segment, ";") ? next : in_wild;
	states->ended |= next >> pattern->count && (pattern->open || words_hold(segment, "?#;"));
}

bool loose_path_matches(const char *pattern, struct cursor path)
{
	struct cursor after_authority = path, sent;
	struct states states = { .reached = 1 };
	uint8_t decoded[PATH_JUDGED_MAX];
	struct segments segments;
	/* RFC 3986, 4.2: a server that parses "//a/b" as a reference finds the path "/b". */
	bool has_authority =
		cursor_accept(&after_authority, "//") || cursor_accept(&after_authority, "/\\");

	cut_pattern(cursor_of_text(pattern), &segments);
	while (!states.ended && cursor_split(&path, '/', &sent)) {
		struct cursor rest =
			cursor_of(decoded, percent_decode(sent, PERCENT_FULLY, decoded));

		states.inside = 0;
		do
			step(&segments, &states, cursor_before(&rest, "/\\"));
		while (cursor_skip(&rest, 1));
		states.reached |= has_authority && sent.size;
		has_authority &= !sent.size;
	}
	return states.ended || states.reached >> segments.count;
}
