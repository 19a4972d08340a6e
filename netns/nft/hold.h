/*
 * A reset parts a socket from its port, and its program may be gone a millisecond later. So the
 * fence leaves the reset of a refused SYN to the ident process, which looks first.
 *
 * - A held SYN is logged and counted like any other, and then dropped.
 * - Few are held. The kernel resets the rest of a flood itself.
 * - A held SYN that comes again has had no answer. It is no new attempt. The kernel resets it, and
 *   holds none for a while.
 */
#pragma once

#include "netns/nft/rule.h"

void hold_add_chains(struct batch *batch);

/* For a refusal's chain: the first before its packet is logged, the second once it is counted. */
void hold_offer(struct batch *batch, const char *chain);
void hold_drop_taken(struct batch *batch, const char *chain);
