#include "gateway/cli/commands.h"
#include "gateway/options/policy_options.h"
#include "policy/analysis/diff.h"

/* Patterns, methods and paths are printable ASCII by the time they are parsed. */
static void print_change(void *context, const struct diff_change *change)
{
	printf("%-7s ", change->effect);
	if (change->pattern)
		printf("%s:%s%s", change->pattern, change->ports, *change->detail ? "  " : "");
	puts(change->detail);
}

static json_t *amount_json(const struct diff_change *change, uint64_t amount)
{
	return change->limit && amount != JUDGE_NO_LIMIT ? json_integer((json_int_t)amount) : NULL;
}

static void print_change_json(void *context, const struct diff_change *change)
{
	auto_json json_t *object = json_pack(
		"{ss ss ss* ss* ss* ss* ss* so* ss* ss* ss* ss* ss* so* so*}", "effect",
		change->effect, "aspect", change->aspect, "pattern", change->pattern, "ports",
		change->ports, "detail", *change->detail ? change->detail : NULL, "method",
		change->method, "path", change->path, "websocket",
		change->websocket ? json_true() : NULL, "secret", change->secret, "header",
		change->header, "sigv4", change->sigv4, "ref", change->ref, "limit", change->limit,
		"old", amount_json(change, change->old), "new", amount_json(change, change->new));

	cli_print_json(mem_check(object));
}

static int run_diff(const struct args *args)
{
	bool json = args_flag(args, "json");
	struct error err;
	struct policy *old = options_load_file(args->operands.items[0], &err);
	struct policy *new = old ? options_load_file(args->operands.items[1], &err) : NULL;
	int status = STATUS_OK;

	if (!new)
		status = cli_fail(&err, STATUS_USAGE);
	else if (diff_policies(old, new, json ? print_change_json : print_change, NULL))
		status = STATUS_NO;
	else if (!json)
		puts("No change: both allow the same.");
	policy_free(old);
	policy_free(new);
	return status;
}

const struct command command_policy_diff = {
	.name = "policy diff",
	.operands = "OLD NEW",
	.summary = "Say what a new version of a policy opens and closes",
	.details = "Compares what the two files allow, with presets and includes expanded: hosts, "
		   "ports, requests, secrets and limits. Order and spelling make no difference.\n\n"
		   "Exits with 0 if they allow the same, 1 if not, and 2 if one does not load.",
	.sets = { &options_json },
	.least_operands = 2,
	.most_operands = 2,
	.run = run_diff,
};
