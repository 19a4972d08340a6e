#include "gateway/cli/task/selection.h"

#include "gateway/tools/log/read/filter.h"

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
	return filter_has_labels(args_values(args, "label"), json_object_get(task, "labels"));
}

int selection_check(const struct args *args, struct error *err)
{
	if ((args_flag(args, "all") || args_flag(args, "label")) == (args->operands.count > 0))
		return error_set(err, "`%s` needs NAME, or else --label or --all",
				 args->command->name);
	return 0;
}
