#include <inttypes.h>

#include "base/timestamp.h"
#include "base/units.h"
#include "gateway/cli/commands.h"
#include "gateway/tools/log/read/prune.h"
#include "gateway/tools/log/report/table.h"

static const struct {
	const char *name;
	const char *remark; /* NULL for what is too common to list */
} outcomes[PRUNE_OUTCOME_COUNT] = {
	[PRUNE_REMOVED] = { "removed" },
	[PRUNE_RECENT] = { "recent" },
	[PRUNE_RUNNING] = { "running" },
	[PRUNE_UNVERIFIED] = { "unverified", "a task has no end, or the file does not verify" },
	[PRUNE_LINKED] = { "linked", "it is behind a symbolic link, or no regular file" },
	[PRUNE_FAILED] = { "failed" },
};

struct pruning {
	struct pruner pruner;
	json_t *files; /* NULL without --json */
};

static void note_file(void *context, const char *path, enum prune_outcome outcome,
		      const struct error *err)
{
	const struct pruning *pruning = context;

	if (outcome == PRUNE_FAILED)
		cli_message("%s", err->text);
	if (pruning->files) {
		json_array_append_new(pruning->files,
				      json_pack("{so ss}", "file", json_of_text(path), "outcome",
						outcomes[outcome].name));
	} else if (outcome == PRUNE_REMOVED) {
		table_print(stdout, false, STYLE_PLAIN, "%s", path);
		putchar('\n');
	} else if (outcomes[outcome].remark) {
		cli_message("kept %s: %s", path, outcomes[outcome].remark);
	}
}

static int conclude(const struct pruning *pruning)
{
	const struct pruner *pruner = &pruning->pruner;
	auto_json json_t *json = NULL;

	if (pruning->files) {
		json = json_pack("{sb sI sI sO}", "dry_run", pruner->dry_run, "removed",
				 (json_int_t)pruner->counts[PRUNE_REMOVED], "bytes",
				 (json_int_t)pruner->bytes_removed, "files", pruning->files);
		cli_print_json(json);
	}
	fflush(stdout);
	cli_message("%s %" PRIu64 " of %" PRIu64 " log file%s (%s)",
		    pruner->dry_run ? "would remove" : "removed", pruner->counts[PRUNE_REMOVED],
		    pruner->tally.files, log_plural(pruner->tally.files),
		    units_format_size(pruner->bytes_removed).text);
	if (pruner->tally.unreadable_files)
		return cli_fail(&pruner->tally.first_unreadable, STATUS_USAGE);
	return pruner->counts[PRUNE_FAILED] ? STATUS_USAGE : STATUS_OK;
}

static int run(const struct args *args)
{
	auto_json json_t *files = args_flag(args, "json") ? mem_check(json_array()) : NULL;
	const char *text = args_value(args, "older-than");
	struct pruning pruning = {
		.pruner = { .dry_run = args_flag(args, "dry-run"),
			    .on_file = note_file,
			    .context = &pruning },
		.files = files,
	};
	struct error err;
	int64_t age;

	if (!text) {
		cli_message("give an age, as in --older-than 30d");
		return STATUS_USAGE;
	}
	if (timestamp_parse_age(text, &age, &err) < 0)
		return cli_fail(&err, STATUS_USAGE);
	pruning.pruner.before = timestamp_now() - age;
	if (prune_logs(&pruning.pruner, &args->operands, &err) < 0)
		return cli_fail(&err, STATUS_USAGE);
	return conclude(&pruning);
}

static const struct option_set options = {
	"Options",
	(const struct option_spec[]){
		{ "older-than", "AGE", "of a file's newest record, such as 30d" },
		{ "dry-run", NULL, "only list what would be removed" },
		{ 0 },
	},
};

const struct command command_log_prune = {
	.name = "log prune",
	.operands = "--older-than AGE [LOG...]",
	.summary = "Remove the logs of tasks that ended long ago",
	.details =
		"A file goes only if every task in it has ended and its hash chains hold. The pieces of a task go together. Each is listed as it goes. "
		"LOG is a file or a folder; without one, the default folder.",
	.sets = { &options, &options_json },
	.most_operands = COMMAND_ANY_NUMBER,
	.run = run,
};
