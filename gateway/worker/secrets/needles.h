/* The forms in which a secret may come back, each with what is to stand in its place. */
#pragma once

#include "gateway/shared/secret.h"

/* Escaping makes a needle at most this many times longer. */
#define NEEDLE_WIDENING_MAX 24
#define NEEDLE_GATE_MAX 4

/* In base64, the digit at either end of a secret shares its six bits with a neighbour. */
struct edge {
	uint8_t mask; /* the bits that are the secret's; 0 if there is no such digit */
	uint8_t bits, replacement;
};

struct needle {
	secret_set secret;
	struct buffer text, replacement;
	struct edge before, after;
	size_t gate; /* how many of its first bytes may decide what is held back: see masker.c */
	uint32_t next; /* in its chain */
};

struct needles {
	struct needle *items;
	size_t count;
	/* By needles_chain_of() their first byte. A link is an index plus one, or 0 at the end. */
	uint32_t chains[UINT8_MAX + 1];
	secret_set short_values; /* whose placeholder is longer than a value */
	secret_set uneven; /* with a form of another length than its replacement */
	/* By two bytes, as memory has them: whether a needle, however escaped, may begin so. */
	bool may_begin[UINT16_MAX + 1];
};

/* For each secret's value, and its earlier ones. */
struct needles *needles_new(const struct secrets *secrets);
/* After a value has changed. Maskers that use these needles go on with the new ones. */
void needles_renew(struct needles *needles, const struct secrets *secrets);
void needles_free(struct needles *needles);

/* A plus and a space share a chain, and so do all the bytes that may begin an escape. */
uint8_t needles_chain_of(uint8_t first);

/* The most bytes that one of these secrets can take up in a text. */
size_t needles_reach(const struct needles *needles, secret_set secrets);

/* A base64 digit with the replacement's bits. 0 if `digit` does not hold the secret's. */
uint8_t edge_replace(const struct edge *edge, uint8_t digit);

/* Whether `digit` is this edge where the secret is the password of Basic credentials. */
bool edge_follows_colon(const struct edge *edge, uint8_t digit);
