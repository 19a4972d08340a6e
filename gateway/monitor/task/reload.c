/* Changes a running task's policy, in the fence, the dialler and the worker. */
#include "gateway/monitor/task/monitor.h"
#include "gateway/monitor/task/sources.h"
#include "gateway/shared/policy_statements.h"

struct steer_list {
	struct fence_steer *items;
	size_t count;
};

static void add_steer(void *context, const struct ip_range *range, uint16_t first_port,
		      uint16_t last_port)
{
	struct steer_list *list = context;

	list->items = mem_grow(list->items, list->count, sizeof(*list->items));
	list->items[list->count++] = (struct fence_steer){ *range, first_port, last_port };
}

/* With --ask, a connection to any address may have to be held. */
static void add_steers(const struct judge *judge, struct steer_list *list)
{
	policy_each_address_allow(judge->policy, add_steer, list);
	if (!judge->ask)
		return;
	add_steer(list, &(struct ip_range){ { AF_INET } }, 1, UINT16_MAX);
	add_steer(list, &(struct ip_range){ { AF_INET6 } }, 1, UINT16_MAX);
}

struct fence_steer *monitor_steers(const struct judge *judge, size_t *count)
{
	struct steer_list list = { 0 };

	add_steers(judge, &list);
	*count = list.count;
	return list.items;
}

/* Steers what either policy allows. Steering allows nothing by itself: the worker judges. */
static int steer(struct task *task, const struct judge *one, const struct policy *other,
		 struct error *err)
{
	struct steer_list list = { 0 };
	int result;

	add_steers(one, &list);
	if (other)
		policy_each_address_allow(other, add_steer, &list);
	result = fence_set_steers(task->fence, list.items, list.count, err);
	free(list.items);
	return result;
}

/* The worker's switch is the one moment at which the policy changes. On success, takes `next`. */
static int switch_policy(struct task *task, const struct judge *next, const json_t *order,
			 struct error *err)
{
	struct judge *judge = &task->plan.options->judge;
	auto_free char *text = mem_check(json_dumps(order, JSON_COMPACT));
	struct error late;
	bool taken;

	if (plan_check_policy(&task->plan, next, err) < 0 ||
	    steer(task, judge, next->policy, err) < 0 ||
	    supervise_dialler_ask(task->dialler, MESSAGE_RELOAD, cursor_of_text(text), err) < 0)
		return -1;
	taken = supervise_ask(task->worker, MESSAGE_RELOAD, cursor_of_text(text), NULL, err) == 0;
	/* Until now the dialler serves both policies. If it fails, the task ends. */
	if (supervise_dialler_ask(task->dialler, MESSAGE_RELOADED, cursor_of(&taken, sizeof(taken)),
				  &late) < 0)
		return error_set(err, "%s", late.text);
	if (taken) {
		judge_free_unshared(judge, next);
		*judge = *next;
		monitor_arm_deadline(task);
	}
	/* If this fails, some denials come after the handshake instead of before it. No more. */
	steer(task, judge, NULL, &late);
	return taken ? 0 : -1;
}

static int carry_out(struct task *task, const json_t *order, struct error *err)
{
	struct judge next = task->plan.options->judge;

	if (task->cause != TASK_RUNNING)
		return error_set(err, "the task is ending");
	if (statements_apply_order(order, &next, err) < 0)
		return -1;
	if (switch_policy(task, &next, order, err) == 0)
		return 0;
	judge_free_unshared(&next, &task->plan.options->judge);
	return -1;
}

int task_reload(struct task *task, const json_t *request, struct error *err)
{
	struct task_options *options = task->plan.options;
	bool add = json_is_true(json_object_get(request, "add"));
	auto_json json_t *statements = add ? statements_of(options->judge.policy) : json_array();
	auto_json json_t *labels = mem_check(json_copy(options->labels)), *order = NULL;
	json_t *ceilings = json_object_get(request, "ceilings");

	if (json_array_extend(statements, json_object_get(request, "statements")) < 0)
		return error_set(err, "the request holds no policy");
	if (!add)
		publish_add_statements(task->publisher, statements);
	json_object_update(labels, json_object_get(request, "labels"));
	if (json_object_size(labels) > TASK_LABELS_MAX)
		return error_set(err, "a task takes up to %d labels", TASK_LABELS_MAX);
	if (ceilings && (!options->replaceable_ceilings || !json_array_size(ceilings)))
		return error_set(err, "the task's ceilings cannot be replaced");
	order = mem_check(
		json_pack("{sO sO sO* si}", "statements", statements, "labels", labels, "ceilings",
			  ceilings, "kept_ceilings",
			  (int)(options->judge.ceiling_count - options->replaceable_ceilings)));
	if (carry_out(task, order, err) < 0)
		return -1;
	if (ceilings)
		options->replaceable_ceilings = json_array_size(ceilings);
	json_object_update(options->labels, labels);
	sources_update(task, request);
	return 0;
}

/* The request's ceilings, and then a cluster's, which no file gave. NULL if none is different. */
static json_t *choose_ceilings(const struct task_options *options, const json_t *request)
{
	auto_json json_t *old = mem_check(json_array()), *new = mem_check(json_array());
	size_t count = options->judge.ceiling_count, i;
	json_t *each;

	for (i = 0; i < count; i++)
		json_array_append_new(old, statements_of(options->judge.ceilings[i]));
	json_array_foreach(json_object_get(request, "ceilings"), i, each) {
		if (json_is_integer(each))
			each = json_array_get(old, (size_t)json_integer_value(each));
		json_array_append(new, each);
	}
	for (i = count - options->replaceable_ceilings; i < count; i++)
		json_array_append(new, json_array_get(old, i));
	return json_equal(old, new) ? NULL : take_pointer(&new);
}

json_t *task_refresh(struct task *task, const json_t *request, struct error *err)
{
	const struct task_options *options = task->plan.options;
	auto_json json_t *old = statements_of(options->judge.policy);
	json_t *new = json_object_get(request, "statements");
	json_t *ceilings = choose_ceilings(options, request);
	auto_json json_t *order =
		mem_check(json_pack("{sO sO so*}", "statements", new ? new : old, "labels",
				    options->labels, "ceilings", ceilings));
	bool changed = ceilings || (new && !json_equal(old, new));

	if (json_get_integer(request, "generation") !=
	    json_get_integer(task->sources, "generation")) {
		error_format(err, "its rules were changed meanwhile; try again");
		return NULL;
	}
	if (changed && carry_out(task, order, err) < 0)
		return NULL;
	sources_update(task, request);
	return mem_check(json_pack("{sb}", "changed", changed));
}
