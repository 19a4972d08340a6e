#include "gateway/tools/doctor/doctor.h"

#include "base/text.h"
#include "gateway/cli/commands.h"
#include "gateway/version.h"

#define ROW "%-8s %-12s %s%s\n"

static const char *const status_names[] = {
	[DOCTOR_OK] = "ok",
	[DOCTOR_WARNING] = "warning",
	[DOCTOR_FAILED] = "failed",
	[DOCTOR_SKIPPED] = "skipped",
};

static void print_finding(void *context, const struct doctor_finding *finding)
{
	auto_free char *detail = text_printable(finding->detail);
	auto_free char *cure = finding->cure ? text_printable(finding->cure) : NULL;

	printf(ROW, status_names[finding->status], finding->name, "", detail);
	if (cure)
		printf(ROW, "", "", "cure: ", cure);
}

static void add_finding(void *list, const struct doctor_finding *finding)
{
	json_array_append_new(list, json_pack("{ss ss so so*}", "name", finding->name, "status",
					      status_names[finding->status], "detail",
					      json_of_text(finding->detail), "cure",
					      json_optional_text(finding->cure)));
}

static size_t examine_as_json(void)
{
	json_t *list = mem_check(json_array());
	size_t failures = doctor_examine(add_finding, list);
	auto_json json_t *report = mem_check(json_pack("{sb ss so}", "ok", !failures, "version",
						       OUTGATE_VERSION, "checks", list));

	cli_print_json(report);
	return failures;
}

static size_t examine_as_text(void)
{
	size_t failures = doctor_examine(print_finding, NULL);

	if (failures)
		printf("\n%zu check%s failed.\n", failures, failures == 1 ? "" : "s");
	else
		puts("\noutgate " OUTGATE_VERSION " works here.");
	return failures;
}

static int run_doctor(const struct args *args)
{
	size_t failures = args_flag(args, "json") ? examine_as_json() : examine_as_text();

	return failures ? STATUS_NO : STATUS_OK;
}

const struct command command_doctor = {
	.name = "doctor",
	.summary = "Check that this machine can run outgate, and prove the fence",
	.details =
		"Checks the kernel, AppArmor, SELinux, seccomp, bubblewrap, cgroups, the "
		"resolver's files and outgate's "
		"folders, for the user who runs it. Then it starts a task in a sealed namespace, "
		"and tries to get past its fence. It sends nothing outside.\n\n"
		"Each failure names its cure, and makes the exit status 1. What is optional only "
		"warns.",
	.sets = { &options_json },
	.run = run_doctor,
};
