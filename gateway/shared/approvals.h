/*
 * The answers that a task has been given. The monitor makes each, and tells the dialler and then
 * the worker, so all three keep such a list. An answer counts only where the judge says `asks`.
 */
#pragma once

#include "policy/terms/name.h"

#define APPROVALS_MAX 4096 /* that hold at once */
#define APPROVAL_TEXT_MAX 512
#define APPROVAL_TIMEOUT_DEFAULT_MS (5 * 60 * 1000)
#define APPROVAL_FOREVER UINT64_MAX

#define QUESTIONS_MAX 64
#define QUESTIONS_HELD_MAX 1024 /* attempts, behind them all */

struct approval {
	struct destination to;
	enum {
		APPROVAL_GRANTED,
		APPROVAL_ONCE, /* for the attempts that wait, or else for the next */
		APPROVAL_REFUSED,
	} kind;
	uint64_t until_ms; /* by units_now_ms() */
};

/* MESSAGE_APPROVAL */
struct approval_order {
	struct approval approval;
	char by[APPROVAL_TEXT_MAX + 1], why[APPROVAL_TEXT_MAX + 1];
};

/* Zeroed is empty. */
struct approvals {
	struct approval *items;
	size_t count;
};

/* Replaces any answer for that destination. False if the list is full. */
bool approvals_put(struct approvals *approvals, const struct approval *approval);

/* The answer that holds now, or NULL. */
struct approval *approvals_find(const struct approvals *approvals, const struct destination *to);

/* Whether the name is approved on some port, and for more than once. */
bool approvals_grant_name(const struct approvals *approvals, const struct name *name);

/* Whether it holds now, and is no refusal. */
bool approval_opens(const struct approval *approval);

/* For --ask-timeout and --for. */
must_check int approval_parse_time(const char *text, uint64_t *ms, struct error *err);
