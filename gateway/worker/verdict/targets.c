#include "gateway/worker/verdict/targets.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/set.h"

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
	struct target *target = set_find(&targets->index, to, compare);

	if (!target) {
		target = mem_alloc(sizeof(*target));
		target->to = *to;
		set_add(&targets->index, target, compare);
	}
	target->holders++;
	return &target->to;
}

void targets_release(struct targets *targets, const struct destination *held)
{
	struct target *target = (struct target *)held;

	if (--target->holders)
		return;
	set_remove(&targets->index, target, compare);
	free(target);
}
