#include <fts.h>

#include "base/text.h"
#include "gateway/cli/commands.h"
#include "gateway/options/policy_options.h"
#include "policy/analysis/lint.h"

#define ANNOTATED_MAX 1000

struct check_run {
	json_t *findings; /* NULL without --json */
	size_t errors, warnings, waived;
	bool unreadable, github, no_waivers;
	struct strings annotated; /* a file that many include is marked once */
};

static const struct option_set options_check = {
	"Options",
	(const struct option_spec[]){
		{ "strict", NULL, "fail on a warning too" },
		{ "no-waivers", NULL, "ignore the '# accept:' comments" },
		{ "format", "FORMAT",
		  "text, json, or github for annotations on a pull request's lines" },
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

/* The runner undoes these escapes; in a property, a colon or a comma would end the value. */
static void add_escaped(struct buffer *out, const char *text, const char *special)
{
	auto_free char *printable = text_printable(text);

	for (const char *at = printable; *at; at++)
		buffer_printf(out, strchr(special, *at) ? "%%%02X" : "%c", *at);
}

/* A workflow command of GitHub Actions, which takes paths from the repository's root. */
static void annotate(struct check_run *run, const json_t *finding)
{
	const char *level = json_get_text(finding, "level"), *file = json_get_text(finding, "file");
	auto_free char *root =
		realpath(getenv("GITHUB_WORKSPACE") ? getenv("GITHUB_WORKSPACE") : ".", NULL);
	auto_free char *real = realpath(file, NULL);
	struct cursor rest = cursor_of_text(real ? real : "");
	auto_buffer struct buffer line = { 0 };

	if (root && cursor_accept(&rest, root) && cursor_accept(&rest, "/"))
		file = (const char *)rest.data;
	buffer_printf(&line, "::%s file=", strcmp(level, "waived") == 0 ? "notice" : level);
	add_escaped(&line, file, "%:,");
	if (json_object_get(finding, "line"))
		buffer_printf(&line, ",line=%lld", json_get_integer(finding, "line"));
	buffer_printf(&line, ",title=%s%s::", json_get_text(finding, "code"),
		      strcmp(level, "waived") == 0 ? " (waived)" : "");
	add_escaped(&line, json_get_text(finding, "message"), "%");
	if (strings_have(&run->annotated, buffer_text(&line)))
		return;
	if (run->annotated.count < ANNOTATED_MAX)
		strings_add(&run->annotated, buffer_text(&line));
	puts(buffer_text(&line));
}

static void add_finding(struct check_run *run, const char *level,
			const struct lint_finding *finding, bool has_line)
{
	auto_free char *line = NULL;
	auto_free char *printable = NULL;

	if (run->findings) {
		json_array_append_new(run->findings, describe_finding(level, finding, has_line));
	} else if (run->github) {
		auto_json json_t *described = describe_finding(level, finding, has_line);

		annotate(run, described);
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

static void report_warning(void *context, const struct lint_finding *given)
{
	struct lint_finding finding = *given;
	struct check_run *run = context;

	finding.waived &= !run->no_waivers;
	if (finding.waived)
		run->waived++;
	else
		run->warnings++;
	add_finding(run, finding.waived ? "waived" : "warning", &finding, true);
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
	if (opened || run->findings || run->github)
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

static int compare_entries(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

/* Adds a file, or each *.policy below a folder. What cannot be listed is added too, and fails
 * later. */
static int find_policies(char *operand, struct strings *paths, struct error *err)
{
	FTS *tree = fts_open((char *[]){ operand, NULL },
			     FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, compare_entries);
	size_t before = paths->count;
	FTSENT *entry;

	if (!tree)
		return error_errno(err, "cannot open %s", operand);
	while ((entry = fts_read(tree))) {
		const char *suffix = strrchr(entry->fts_name, '.');

		if (entry->fts_info == FTS_D && entry->fts_level &&
		    strcmp(entry->fts_name, ".git") == 0)
			fts_set(tree, entry, FTS_SKIP);
		else if (entry->fts_info != FTS_D && entry->fts_info != FTS_DP &&
			 (!entry->fts_level || entry->fts_errno ||
			  (suffix && strcasecmp(suffix, ".policy") == 0)))
			strings_add(paths, entry->fts_path);
	}
	fts_close(tree);
	return paths->count > before ? 0
				     : error_set(err, "%s holds no file named *.policy", operand);
}

static int prepare(const struct args *args, const char *format, struct judge *judge,
		   struct strings *paths, struct error *err)
{
	if (strcmp(format, "json") != 0 &&
	    (args_flag(args, "json") ||
	     (strcmp(format, "text") != 0 && strcmp(format, "github") != 0)))
		return error_set(err,
				 "--format takes text, json or github, and --json is the second");
	for (size_t i = 0; i < args->operands.count; i++)
		if (find_policies(args->operands.items[i], paths, err) < 0)
			return -1;
	return options_load_ceilings(args_values(args, "ceiling"), judge, err);
}

static int run_check(const struct args *args)
{
	const char *given = args_value(args, "format");
	const char *format = given ? given : args_flag(args, "json") ? "json" : "text";
	auto_with(strings_free) struct strings paths = { 0 };
	auto_json json_t *findings = strcmp(format, "json") == 0 ? json_array() : NULL;
	auto_with(judge_free) struct judge judge = { 0 };
	struct check_run run = { findings, .github = strcmp(format, "github") == 0,
				 .no_waivers = args_flag(args, "no-waivers") };
	struct error err;
	bool ok;

	if (prepare(args, format, &judge, &paths, &err) < 0)
		return cli_fail(&err, STATUS_USAGE);
	for (size_t i = 0; i < paths.count; i++) {
		judge.policy = policy_new();
		check_file(&run, &judge, paths.items[i]);
		policy_free(take_pointer(&judge.policy));
	}
	strings_free(&run.annotated);
	ok = !run.errors && !(run.warnings && args_flag(args, "strict"));
	print_summary(&run, ok);
	return run.unreadable ? STATUS_USAGE : ok ? STATUS_OK : STATUS_NO;
}

const struct command command_policy_check = {
	.name = "policy check",
	.operands = "FILE|FOLDER...",
	.summary = "Find errors and risky rules in policy files",
	.details =
		"Checks each file on its own, with its includes, and runs its 'expect' lines. Of a folder it checks each *.policy, at any depth. Each "
		"warning has a code, and a comment '# accept: CODE reason' on the line waives it."
		"\n\n"
		"Exits with 0, even with warnings; 1 for an error, a failed 'expect', or with "
		"--strict a warning; 2 for a file that cannot be opened.",
	.sets = { &options_check, &options_json },
	.least_operands = 1,
	.most_operands = COMMAND_ANY_NUMBER,
	.run = run_check,
};
