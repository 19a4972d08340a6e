#include "gateway/worker/verdict/targets.h"

#include <search.h>
#include <stdlib.h>

#include "base/memory.h"

struct target {
	struct destination to; /* first, so that a pointer to either is one to the other */
	size_t holders;
};

static int compare(const void *left, const void *right)
{
	const struct destination *a = left, *b = right;
	int order = a->port != b->port ? a->port - b->port : strcmp(a->name.text, b->name.text);

	return order ? order : memcmp(&a->address, &b->address, sizeof(a->address));
}

const struct destination *targets_hold(struct targets *targets, const struct destination *to)
{
	struct target **known = tfind(to, &targets->index, compare);
	struct target *target = known ? *known : mem_alloc(sizeof(*target));

	if (!known) {
		target->to = *to;
		mem_check(tsearch(target, &targets->index, compare));
	}
	target->holders++;
	return &target->to;
}

void targets_release(struct targets *targets, const struct destination *held)
{
	struct target *target = (struct target *)held;

	if (--target->holders)
		return;
	tdelete(target, &targets->index, compare);
	free(target);
}
