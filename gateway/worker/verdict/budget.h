/*
 * Upload budgets: the task's `limit upload`, and each `upload=`. A flow may send only what all of
 * its budgets have left, and is charged before the next flow runs, so they hold to the byte. What a
 * pattern has spent is kept for the task's life, whatever policy comes and goes.
 */
#pragma once

#include "gateway/worker/verdict/proxy_state.h"

/* The budgets that one flow draws on, beside the task's. Zeroed is none. */
struct budgets {
	struct budget *items;
	size_t count;
};

void budget_bind(struct proxy *proxy, struct budgets *budgets, const struct verdict *verdict);
void budget_release(struct budgets *budgets);

uint64_t budget_left(const struct proxy *proxy, const struct budgets *budgets);
void budget_charge(struct proxy *proxy, const struct budgets *budgets, uint64_t bytes);
