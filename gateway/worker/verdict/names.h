/*
 * From a name to the addresses that may be dialled. The sandbox's DNS questions, which names_dns.c
 * answers, and its flows take the same steps.
 */
#pragma once

#include "gateway/worker/verdict/attempt.h"

struct vetted {
	struct ip addresses[RESOLVER_ADDRESSES_MAX];
	size_t count;
};

/* A name that has no address, and one that could not be looked up. */
extern const struct answer names_no_address, names_no_answer;

void names_init(struct proxy *proxy);
void names_start(struct proxy *proxy, const int sockets[FENCE_SOCKET_COUNT]);

/* Once no flow is left: answers the questions that still wait, and ends all queries upstream. */
void names_cut(struct proxy *proxy);

/*
 * Counts an allowed name against `limit names` and gives it its stand-in. This comes before the
 * look-up, since each new name that goes upstream can carry data.
 */
struct denial names_admit(struct proxy *proxy, const struct name *name, struct ip *standin);

/* A stand-in for a name that awaits an approval. It counts only once names_admit() has had it. */
struct denial names_lend(struct proxy *proxy, const struct name *name, struct ip *standin);

/*
 * What is known of an allowed name without asking upstream; NULL if it has to be asked. With
 * --upstream-resolves, *unvetted may be set instead: the upstream proxy will look it up.
 */
const struct answer *names_known(struct proxy *proxy, const struct name *name,
				 const struct verdict *verdict, bool *unvetted);

/* Keeps the addresses that pass the guard. If there were some and none does, says why. */
struct denial names_vet(const struct proxy *proxy, const struct destination *to,
			const struct answer *answer, struct vetted *vetted);

/* Makes a destination that is a stand-in address into the name that it stands for. */
void names_recall(const struct proxy *proxy, struct destination *to);
