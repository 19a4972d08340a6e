#include "gateway/worker/verdict/budget.h"

#include <sys/param.h>

#include "base/set.h"

struct account {
	unsigned int layer;
	const char *pattern;
	uint64_t spent;
};

struct budget {
	struct account *account;
	uint64_t limit;
};

static int compare(const void *left, const void *right)
{
	const struct account *a = left, *b = right;

	return a->layer != b->layer ? (int)a->layer - (int)b->layer
				    : strcmp(a->pattern, b->pattern);
}

static struct account *find_account(struct proxy *proxy, const struct allowance *allowance)
{
	const struct account key = { allowance->layer, allowance->pattern };
	struct account *account = set_find(&proxy->budgets, &key, compare);

	if (account)
		return account;
	account = mem_alloc(sizeof(*account));
	*account = (struct account){ key.layer, mem_strdup(key.pattern) };
	set_add(&proxy->budgets, account, compare);
	return account;
}

void budget_bind(struct proxy *proxy, struct budgets *budgets, const struct verdict *verdict)
{
	budget_release(budgets);
	if (!verdict->allowance_count)
		return;
	budgets->count = verdict->allowance_count;
	budgets->items = mem_resize(NULL, budgets->count, sizeof(*budgets->items));
	for (size_t i = 0; i < budgets->count; i++)
		budgets->items[i] = (struct budget){ find_account(proxy, &verdict->allowances[i]),
						     verdict->allowances[i].bytes };
}

void budget_release(struct budgets *budgets)
{
	free(budgets->items);
	*budgets = (struct budgets){ 0 };
}

static uint64_t left_of(uint64_t limit, uint64_t spent)
{
	return limit - MIN(limit, spent);
}

uint64_t budget_left(const struct proxy *proxy, const struct budgets *budgets)
{
	uint64_t left = left_of(proxy->limits[LIMIT_UPLOAD], proxy->tally.sent);

	for (size_t i = 0; i < budgets->count; i++)
		left = MIN(left,
			   left_of(budgets->items[i].limit, budgets->items[i].account->spent));
	return left;
}

void budget_charge(struct proxy *proxy, const struct budgets *budgets, uint64_t bytes)
{
	proxy->tally.sent += bytes;
	for (size_t i = 0; i < budgets->count; i++)
		budgets->items[i].account->spent += bytes;
}
