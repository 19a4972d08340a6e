/*
 * At each place in the text, every needle is tried under every pair of escapings, and the longest
 * match is replaced. If a try runs into the end of what has come so far, the text waits from there.
 *
 * That wait must not tell the secret. A sandbox that has a server repeat its guesses would see that
 * "ghp_a" is held back and "ghp_b" is not, and so spell the value out. Hence only a needle's first
 * few bytes, its gate, can end a try early. Past the gate a try reads on for the needle's whole
 * length, or to a line end, which no secret holds, and only then looks at whether the bytes agreed.
 * What is held back, and for how long, thus depends on nothing but gates and lengths.
 */
#include "gateway/worker/secrets/masker.h"

#include <sys/param.h>

#include "gateway/worker/secrets/unescape.h"

struct match {
	const struct needle *needle; /* NULL for none */
	size_t size;
	uint8_t last_digit; /* to follow the replacement; 0 for none */
	bool undecided; /* it takes more text to tell */
};

/* Forms write a space as a plus, and servers read a plus as a space. */
static uint8_t fold(uint8_t byte)
{
	return byte == '+' ? ' ' : byte;
}

static enum parse compare(const struct needle *needle, struct cursor *text, struct layers layers,
			  uint8_t *last_digit)
{
	struct cursor wanted = buffer_view(&needle->text);
	size_t end = wanted.size + (needle->after.mask != 0), at = 0;
	struct unescaped unit;
	bool differs = false;

	while (at < end) {
		if (!unescape_next(text, layers, &unit))
			return PARSE_MORE;
		if (unit.bytes[0] == '\r' || unit.bytes[0] == '\n')
			return PARSE_INVALID;
		for (size_t i = 0; i < unit.size; i++, at++) {
			if (at < wanted.size)
				differs |= fold(unit.bytes[i]) != fold(wanted.data[at]);
			else
				differs |= !(*last_digit =
						     edge_replace(&needle->after, unit.bytes[i]));
			if (at < needle->gate && differs)
				return PARSE_INVALID;
		}
	}
	return differs ? PARSE_INVALID : PARSE_DONE;
}

static void try_layers(const struct needle *needle, struct cursor text, struct layers layers,
		       struct match *best)
{
	size_t reach = (needle->text.size + 1) * NEEDLE_WIDENING_MAX;
	struct cursor window = cursor_of(text.data, MIN(text.size, reach)), rest = window;
	uint8_t last_digit = 0;
	enum parse parse = compare(needle, &rest, layers, &last_digit);

	best->undecided |= parse == PARSE_MORE && text.size < reach;
	/* Of two that match alike, the one that was added first. */
	if (parse == PARSE_DONE &&
	    (window.size - rest.size > best->size || (window.size - rest.size == best->size &&
						      (uintptr_t)needle < (uintptr_t)best->needle)))
		*best = (struct match){ needle, window.size - rest.size, last_digit,
					best->undecided };
}

static bool begins_escape(uint8_t byte)
{
	return byte == ESCAPING_BACKSLASH || byte == ESCAPING_PERCENT || byte == ESCAPING_HTML;
}

/*
 * How the text begins, through its first escape if that can be read in only one way. This
 * settles most tries at once.
 */
static struct cursor read_opening(struct cursor text, uint8_t opening[NEEDLE_GATE_MAX])
{
	struct unescaped unit;
	size_t size = 0;

	while (size < NEEDLE_GATE_MAX && text.size && !begins_escape(text.data[0]) &&
	       cursor_u8(&text, &opening[size]))
		size++;
	if (size < NEEDLE_GATE_MAX && text.size &&
	    unescape_next(&text, (struct layers){ .inner = text.data[0] }, &unit) &&
	    !begins_escape(unit.bytes[0]))
		opening[size++] = unit.bytes[0];
	return cursor_of(opening, size);
}

static bool may_pass_gate(const struct needle *needle, struct cursor opening)
{
	struct cursor wanted = buffer_view(&needle->text);

	/* What looks like an escape may be the needle's own bytes. */
	for (size_t i = 0; i < MIN(needle->gate, opening.size) && !begins_escape(wanted.data[i]);
	     i++)
		if (fold(opening.data[i]) != fold(wanted.data[i]))
			return false;
	return true;
}

static void try_needle(const struct needle *needle, struct cursor text, struct match *best)
{
	try_layers(needle, text, (struct layers){ ESCAPING_NONE }, best);
	for (const char *outer = ESCAPINGS; *outer; outer++) {
		/* An outer escaping that is not used here would change nothing. */
		if (!memchr(text.data, *outer,
			    MIN(text.size, (needle->text.size + 1) * NEEDLE_WIDENING_MAX)))
			continue;
		/* The string's NUL is ESCAPING_NONE. */
		for (size_t inner = 0; inner < sizeof(ESCAPINGS); inner++)
			try_layers(needle, text, (struct layers){ *outer, ESCAPINGS[inner] }, best);
	}
}

static void try_chain(const struct masker *masker, unsigned int chain, struct cursor opening,
		      struct cursor text, struct match *best)
{
	for (uint32_t link = masker->needles->chains[chain]; link;) {
		const struct needle *needle = &masker->needles->items[link - 1];

		if ((needle->secret & masker->secrets) && may_pass_gate(needle, opening))
			try_needle(needle, text, best);
		link = needle->next;
	}
}

static struct match match_at(const struct masker *masker, struct cursor text)
{
	uint8_t bytes[NEEDLE_GATE_MAX];
	struct cursor opening = read_opening(text, bytes);
	struct match best = { NULL };

	if (masker->own && may_pass_gate(masker->own, opening))
		try_needle(masker->own, text, &best);
	if (opening.size) {
		try_chain(masker, needles_chain_of(bytes[0]), opening, text, &best);
		try_chain(masker, ESCAPING_PERCENT, opening, text, &best);
	}
	for (unsigned int chain = 0; !opening.size && chain <= UINT8_MAX; chain++)
		try_chain(masker, chain, opening, text, &best);
	return best;
}

/* 1 or 0, so that several can be joined without a branch. */
static int pair_may_begin(const struct needles *needles, const uint8_t *bytes)
{
	uint16_t pair;

	memcpy(&pair, bytes, sizeof(pair));
	return needles->may_begin[pair];
}

/* The first place from `at` on that is worth a try. The last byte always is. */
static size_t next_candidate(const struct needles *needles, struct cursor text, size_t at)
{
	for (; at + 4 < text.size; at += 4)
		if (pair_may_begin(needles, text.data + at) |
		    pair_may_begin(needles, text.data + at + 1) |
		    pair_may_begin(needles, text.data + at + 2) |
		    pair_may_begin(needles, text.data + at + 3))
			break;
	while (at + 1 < text.size && !pair_may_begin(needles, text.data + at))
		at++;
	return at;
}

/* Appends the text before a match, and then the match's replacement. */
static void replace(const struct masker *masker, struct cursor before, const struct match *match,
		    struct buffer *out)
{
	const struct needle *needle = match->needle;
	uint8_t digit =
		before.size ? edge_replace(&needle->before, before.data[before.size - 1]) : 0;
	size_t end = out->size + before.size + match->size;

	buffer_add(out, before.data, before.size - (digit != 0));
	buffer_add(out, &digit, digit != 0);
	buffer_add_cursor(out, buffer_view(&needle->replacement));
	buffer_add(out, &match->last_digit, match->last_digit != 0);
	while (masker->keep_length && out->size < end)
		buffer_add_text(out, " ");
	if (masker->keep_length)
		out->size = end;
}

/* Whether a byte must wait with what follows it, as the digit before a secret in base64. */
static bool may_be_edge(const struct masker *masker, uint8_t byte, bool is_last)
{
	for (size_t i = 0; i < masker->needles->count; i++) {
		const struct needle *needle = &masker->needles->items[i];

		if ((needle->secret & masker->secrets) &&
		    (is_last ? edge_follows_colon(&needle->before, byte)
			     : edge_replace(&needle->before, byte) != 0))
			return true;
	}
	return false;
}

/* Returns how much of the text it has dealt with: all of it, if it is `complete`. */
static size_t scan(const struct masker *masker, struct cursor text, bool complete,
		   struct buffer *out)
{
	size_t done = 0, at = 0;

	while ((at = next_candidate(masker->needles, text, at)) < text.size) {
		struct match match = match_at(masker, cursor_of(text.data + at, text.size - at));

		if (match.undecided && !complete)
			break;
		if (!match.needle) {
			at++;
			continue;
		}
		replace(masker, cursor_of(text.data + done, at - done), &match, out);
		done = at += match.size;
	}
	if (!complete && at > done && may_be_edge(masker, text.data[at - 1], at == text.size))
		at--;
	if (at > done)
		buffer_add(out, text.data + done, at - done);
	return at;
}

void masker_add(struct masker *masker, struct cursor text, struct buffer *out)
{
	if (masker->held.size) {
		buffer_add_cursor(&masker->held, text);
		buffer_consume(&masker->held, scan(masker, buffer_view(&masker->held), false, out));
	} else if (cursor_skip(&text, scan(masker, text, false, out))) {
		buffer_add_cursor(&masker->held, text);
	}
}

void masker_finish(struct masker *masker, struct buffer *out)
{
	masker_apply(masker, buffer_view(&masker->held), out);
	masker_free(masker);
}

void masker_apply(const struct masker *masker, struct cursor text, struct buffer *out)
{
	scan(masker, text, true, out);
}

void masker_free(struct masker *masker)
{
	buffer_free(&masker->held);
}
