/*
 * Rations the lines that describe denials, so that noise in one place leaves room for the others.
 *
 * Each pair of a reason and an event has a shared allowance. Once that is spent, a denial draws on
 * the small reserve of the widest place around its destination that has one left:
 *
 *	a name		com		example.com	www.example.com	its port range
 *	an address	192.0.0.0/16	192.0.2.0/24	192.0.2.7	its port range
 *	any port	0-1023		22
 *
 * So a flood under example.com empties the reserves of com and of example.com, and of no other
 * domain. The places are bounded in number, under each place and at each depth, and all draw their
 * refills from one rate. What finds no line is counted at the narrowest place that is known.
 */
#pragma once

#include "gateway/shared/log/log_record.h"
#include "policy/reason.h"

#define ALLOWANCE_RESERVE 16 /* lines of one place */
#define ALLOWANCE_BRANCHES 128 /* places right under another */
#define ALLOWANCE_BREADTH 512 /* places at one depth */
/* A flood of names under one domain gets 10,000 lines, with the reserves that it can reach. */
#define ALLOWANCE_SHARED (10000 - 2 * ALLOWANCE_RESERVE - ALLOWANCE_BRANCHES)
#define ALLOWANCE_RATE 100 /* lines a second, of which reserves get at most half */
#define ALLOWANCE_GAPS 8 /* records in one report; more places are merged into wider ones */

struct allowances;

/* `where` has the members that say where the flood was. */
typedef void allowance_reporter(void *context, uint64_t count, enum reason reason,
				const struct record *where);

struct allowances *allowance_new(void);

/* Takes one line, or else counts the attempts. `event` is a literal, and `to` may be zeroed. */
must_check bool allowance_take(struct allowances *all, enum reason reason, const char *event,
			       const struct destination *to, uint64_t attempts);

/* Hands over what was counted, and forgets it. */
void allowance_report(struct allowances *all, allowance_reporter *report, void *context);

/* Once a second. False if nothing was left to refill. */
bool allowance_refill(struct allowances *all);
