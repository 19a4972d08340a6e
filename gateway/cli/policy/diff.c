#include "policy/analysis/diff.h"
#include "gateway/cli/commands.h"
#include "gateway/options/policy_options.h"
#include "policy/terms/until.h"

struct diff_run {
	bool json;
	const char *fail_on; /* NULL for any change */
	bool failed;
};

static const struct option_set options_diff = {
	"Options",
	(const struct option_spec[]){
		{ "fail-on", "EFFECT",
		  "exit with 1 only for a change that opens, or one that closes" },
		{ 0 },
	},
};

/* Patterns, methods and paths are printable ASCII by the time they are parsed. */
static void print_change(const struct diff_change *change)
{
	printf("%-7s ", change->effect);
	if (change->pattern)
		printf("%s:%s%s", change->pattern, change->ports, *change->detail ? "  " : "");
	fputs(change->detail, stdout);
	if (change->from)
		printf("  (from %s)", until_format_moment(change->from).text);
	putchar('\n');
}

static json_t *amount_json(const struct diff_change *change, uint64_t amount)
{
	return change->limit && amount != JUDGE_NO_LIMIT ? json_integer((json_int_t)amount) : NULL;
}

static void print_change_json(const struct diff_change *change)
{
	auto_json json_t *object = json_pack(
		"{ss ss ss* ss* ss* ss* ss* so* ss* ss* ss* ss* ss* so* so*}", "effect",
		change->effect, "aspect", change->aspect, "pattern", change->pattern, "ports",
		change->ports, "detail", *change->detail ? change->detail : NULL, "method",
		change->method, "path", change->path, "websocket",
		change->websocket ? json_true() : NULL, "secret", change->secret, "header",
		change->header, "sigv4", change->sigv4, "ref", change->ref, "limit", change->limit,
		"old", amount_json(change, change->old), "new", amount_json(change, change->new));

	if (change->from)
		json_object_set_new(object, "from",
				    json_string(until_format_moment(change->from).text));
	cli_print_json(mem_check(object));
}

/* A budget that other hosts now share, or no longer share, may do either. */
static void on_change(void *context, const struct diff_change *change)
{
	struct diff_run *run = context;

	(run->json ? print_change_json : print_change)(change);
	run->failed |= !run->fail_on || strcmp(change->effect, run->fail_on) == 0 ||
		       strcmp(change->effect, "changes") == 0;
}

static int run_diff(const struct args *args)
{
	struct diff_run run = { args_flag(args, "json"), args_value(args, "fail-on") };
	struct policy *old = NULL, *new;
	struct error err;
	int status = STATUS_OK;

	if (run.fail_on && strcmp(run.fail_on, "opens") != 0 && strcmp(run.fail_on, "closes") != 0)
		error_format(&err, "--fail-on takes opens or closes");
	else
		old = options_load_file(args->operands.items[0], &err);
	new = old ? options_load_file(args->operands.items[1], &err) : NULL;
	if (!new)
		status = cli_fail(&err, STATUS_USAGE);
	else if (diff_over_time(old, new, timestamp_now(), on_change, &run))
		status = run.failed ? STATUS_NO : STATUS_OK;
	else if (!run.json)
		puts("No change: both allow the same.");
	policy_free(old);
	policy_free(new);
	return status;
}

const struct command command_policy_diff = {
	.name = "policy diff",
	.operands = "OLD NEW",
	.summary = "Say what a new version of a policy opens and closes",
	.details =
		"Compares what the two files allow, with presets and includes expanded: hosts, "
		"ports, requests, secrets and limits. Order and spelling make no difference.\n\n"
		"Exits with 0 if they allow the same, 1 if not (but see --fail-on), and 2 if one does not load.",
	.sets = { &options_diff, &options_json },
	.least_operands = 2,
	.most_operands = 2,
	.run = run_diff,
};
