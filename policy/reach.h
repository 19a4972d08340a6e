/*
 * Which addresses a policy could lead to, whatever its names resolve to. This is all that can be
 * judged of an address that comes without its name.
 */
#pragma once

#include "policy/judge.h"

struct reach;

/* Borrows the judge's policy and ceilings. free() it. */
must_check struct reach *reach_new(const struct judge *judge);

/* Takes in the rules that have ended by now: see expiry_catch_up(). */
void reach_catch_up(struct reach *reach);

/* `own` holds the host's addresses. */
bool reach_includes(const struct reach *reach, const struct ip *address, uint16_t port,
		    const struct ip_list *own);

/* The same for a name or an address that was approved, on the port of that approval. */
bool reach_by_approval(const struct reach *reach, const struct destination *approved,
		       const struct ip *address, const struct ip_list *own);
