#include "gateway/cli/task/selection.h"

const struct option_set options_selection = {
	"Choosing tasks",
	(const struct option_spec[]){
		{ "label", "KEY=VALUE", "only tasks with this label; KEY alone takes any value",
		  true },
		{ "all", NULL, "all of your running tasks" },
		{ 0 },
	},
};

bool selection_matches(const struct args *args, const json_t *task)
{
	const struct strings *wanted = args_values(args, "label");

	for (size_t i = 0; i < wanted->count; i++) {
		const char *label = wanted->items[i], *equals = strchrnul(label, '=');
		auto_free char *key = mem_strndup(label, (size_t)(equals - label));
		const char *value = json_get_text(json_object_get(task, "labels"), key);

		if (!value || (*equals && strcmp(value, equals + 1) != 0))
			return false;
	}
	return true;
}

int selection_check(const struct args *args, struct error *err)
{
	if ((args_flag(args, "all") || args_flag(args, "label")) == (args->operands.count > 0))
		return error_set(err, "`%s` needs NAME, or else --label or --all",
				 args->command->name);
	return 0;
}
