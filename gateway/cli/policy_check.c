#include "base/text.h"
#include "gateway/cli/commands.h"
#include "gateway/options/policy_options.h"
#include "policy/analysis/lint.h"

struct check_run {
	json_t *findings; /* NULL without --json */
	size_t errors, warnings, waived;
	bool unreadable;
};

static const struct option_set options_check = {
	"Options",
	(const struct option_spec[]){
		{ "strict", NULL, "fail on a warning too" },
		{ "ceiling", "FILE", "warn of rules that this ceiling would block", true },
		{ 0 },
	},
};

/* An origin is FILE:LINE; a fault of a whole file has only FILE. */
static json_t *describe_finding(const char *level, const struct lint_finding *finding,
				bool has_line)
{
	const char *colon = has_line ? strrchr(finding->origin, ':') : NULL;
	auto_free char *file =
		mem_strndup(finding->origin,
			    colon ? (size_t)(colon - finding->origin) : strlen(finding->origin));

	return json_pack("{so so* ss ss so}", "file", json_of_text(file), "line",
			 colon ? json_integer(strtol(colon + 1, NULL, 10)) : NULL, "level", level,
			 "code", finding->code, "message", json_of_text(finding->message));
}

static void add_finding(struct check_run *run, const char *level,
			const struct lint_finding *finding, bool has_line)
{
	auto_free char *line = NULL;
	auto_free char *printable = NULL;

	if (run->findings) {
		json_array_append_new(run->findings, describe_finding(level, finding, has_line));
	} else if (!finding->waived) {
		line = mem_printf("%s: %s: %s [%s]", finding->origin, level, finding->message,
				  finding->code);
		printable = text_printable(line);
		puts(printable);
	}
}

static void report_fault(void *context, enum policy_fault fault, const char *origin,
			 const char *message)
{
	static const char *const codes[] = {
		[POLICY_FAULT_SYNTAX] = "syntax",
		[POLICY_FAULT_CONFLICT] = "conflict",
		[POLICY_FAULT_EXPECT] = "expect",
	};
	struct check_run *run = context;

	run->errors++;
	add_finding(run, "error", &(struct lint_finding){ codes[fault], origin, message }, true);
}

static void report_warning(void *context, const struct lint_finding *finding)
{
	struct check_run *run = context;

	if (finding->waived)
		run->waived++;
	else
		run->warnings++;
	add_finding(run, finding->waived ? "waived" : "warning", finding, true);
}

/* With lines missing, `expect` and the warnings would mislead, so each stage needs a clean last. */
static void check_file(struct check_run *run, struct judge *judge, const char *path)
{
	size_t errors = run->errors;
	struct error err;
	bool opened;
	int result;

	policy_report_faults(judge->policy, report_fault, run);
	errno = 0;
	result = policy_add_file(judge->policy, path, &err);
	opened = policy_files(judge->policy)->count || errno == EFBIG;
	if (result == 0 && run->errors == errors)
		result = policy_seal(judge->policy, &err);
	if (result == 0 && run->errors == errors)
		lint_policy(judge, report_warning, run);
	if (result == 0)
		return;
	run->errors++;
	run->unreadable |= !opened;
	if (opened || run->findings)
		add_finding(run, "error",
			    &(struct lint_finding){ opened ? "too_large" : "unreadable", path,
						    err.text },
			    false);
	if (!opened)
		cli_fail(&err, STATUS_USAGE);
}

static void print_summary(const struct check_run *run, bool ok)
{
	if (run->findings) {
		auto_json json_t *summary =
			json_pack("{sb sI sI sI sO}", "ok", ok, "errors", (json_int_t)run->errors,
				  "warnings", (json_int_t)run->warnings, "waived",
				  (json_int_t)run->waived, "findings", run->findings);

		cli_print_json(mem_check(summary));
	} else if (!run->unreadable) {
		printf("%s: %zu error%s, %zu warning%s", ok ? "ok" : "failed", run->errors,
		       run->errors == 1 ? "" : "s", run->warnings, run->warnings == 1 ? "" : "s");
		if (run->waived)
			printf(", %zu waived", run->waived);
		putchar('\n');
	}
}

static int run_check(const struct args *args)
{
	auto_json json_t *findings = args_flag(args, "json") ? json_array() : NULL;
	auto_with(judge_free) struct judge judge = { 0 };
	struct check_run run = { findings };
	struct error err;
	bool ok;

	if (options_load_ceilings(args_values(args, "ceiling"), &judge, &err) < 0)
		return cli_fail(&err, STATUS_USAGE);
	for (size_t i = 0; i < args->operands.count; i++) {
		judge.policy = policy_new();
		check_file(&run, &judge, args->operands.items[i]);
		policy_free(take_pointer(&judge.policy));
	}
	ok = !run.errors && !(run.warnings && args_flag(args, "strict"));
	print_summary(&run, ok);
	return run.unreadable ? STATUS_USAGE : ok ? STATUS_OK : STATUS_NO;
}

const struct command command_policy_check = {
	.name = "policy check",
	.operands = "FILE...",
	.summary = "Find errors and risky rules in policy files",
	.details =
		"Checks each file on its own, with its includes, and runs its 'expect' lines. Each "
		"warning has a code, and a comment '# accept: CODE reason' on the line waives it."
		"\n\n"
		"Exits with 0, even with warnings; 1 for an error, a failed 'expect', or with "
		"--strict a warning; 2 for a file that cannot be opened.",
	.sets = { &options_check, &options_json },
	.least_operands = 1,
	.most_operands = COMMAND_ANY_NUMBER,
	.run = run_check,
};
