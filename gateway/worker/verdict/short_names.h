/*
 * A pod's search list. Its resolver tries a name with each domain in turn, and then bare, so most
 * of its questions are about names that nobody meant. Rules speak of full names only, and nothing
 * here lets a name pass, or go upstream, that they do not allow.
 */
#pragma once

#include "gateway/shared/pod.h"
#include "policy/judge.h"

#define SHORT_NAMES_WALKS 32

struct short_names {
	const struct search_list *list;
	/* The names that were last tried with the first domain. Allocated when first needed. */
	struct search_walk {
		struct name stem;
		uint64_t until_ms;
		bool found; /* with one of the domains */
	} * walks;
	size_t next_walk;
};

enum sifting {
	SIFTED_MEANT, /* a question like any other */
	SIFTED_STEP, /* on the way to another name: it does not exist, and is no attempt */
	SIFTED_DENIED, /* the same, but it stands for an attempt at the stem, which is denied */
};

enum sifting short_names_sift(struct short_names *names, const struct judge *judge,
			      const struct name *asked, struct name *stem);

/* The name has an address. A resolver that wanted another type still walks on. */
void short_names_note_found(struct short_names *names, const struct name *name);

/* For the proxy port, where no resolver has been at work: gives a short name its domain. */
void short_names_complete(const struct search_list *list, const struct judge *judge,
			  struct name *name);

bool short_names_in_cluster(const struct search_list *list, const struct name *name);

/* Whether a client that reached `full` by the search list would call it `said`. */
bool short_names_match(const struct search_list *list, const struct name *said,
		       const struct name *full);
