/* The rule that would lift a denial, fitted to the policy that it would join. */
#pragma once

#include "policy/judge.h"

#define MISSING_RULE_KEPT_MAX 8

/* Zeroed is empty. */
struct missing_rule {
	struct buffer rule; /* what follows `allow` */
	struct strings kept; /* what a wider rule said there, to be added with it */
	char *caveat; /* a sentence, if adding the rule is not all there is to it */
	bool conflicts; /* it must replace the rule that decided, and cannot stand beside it */
};

/* Appends the rule that would do so in an empty policy. Its terms are those of the next. */
bool missing_rule_format(enum reason reason, const struct destination *destination,
			 const struct judged_request *request, struct buffer *rule);

/* False if no rule would help. With port 0 the rule names no port. `request` may be NULL. */
must_check bool missing_rule_find(struct missing_rule *remedy, const struct policy *policy,
				  enum reason reason, const struct destination *destination,
				  const struct judged_request *request);

/* The rule with `as=tcp` for a destination that is not inspected. False if it would conflict. */
must_check bool missing_rule_find_unchecked(struct missing_rule *remedy,
					    const struct policy *policy,
					    const struct destination *destination);

void missing_rule_free(struct missing_rule *remedy);
