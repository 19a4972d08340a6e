/*
 * `push=`: which refs a git push may update. Once one of the rules that tie for a host has the
 * option, every push there needs such a rule, so no other rule and no other spelling of a
 * repository's path cancels it.
 *
 * A ref is named as in a refspec: "refs/heads/a" is updated, and ":refs/heads/a" is deleted. Every
 * pattern begins with "refs/", so none matches a deletion.
 */
#pragma once

#include "policy/judge.h"

#define PUSH_REF_MAX 1024 /* bytes */

/* Whether it is a full name that git-check-ref-format(1) accepts. */
bool push_is_ref(struct cursor name);

/* Whether it is such a name, or the beginning of one and a final '*'. */
bool push_is_pattern(struct cursor pattern);

/* Whether some server could take a request for this path as a push (gitprotocol-http(5)). */
bool push_is_path(struct cursor path);

struct push_verdict {
	bool narrowed; /* `push=` applies, in the policy or a ceiling */
	enum reason reason;
	const char *rule;
	size_t refused; /* which of the refs, if there is a reason */
};

/* For one reading of a request that the rules allow. `refs` may be NULL. */
struct push_verdict push_judge(const struct judge *judge, const struct destination *to,
			       const struct judged_request *reading, const struct strings *refs);

/* Adds the patterns that a ref may match under the policy and every ceiling. This one allocates. */
void push_list_patterns(const struct judge *judge, const struct destination *to,
			const struct judged_request *reading, struct strings *patterns);
