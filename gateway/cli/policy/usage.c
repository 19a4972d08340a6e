#include "base/text.h"
#include "base/timestamp.h"
#include "gateway/cli/commands.h"
#include "gateway/cli/log/options.h"
#include "gateway/options/policy_options.h"
#include "gateway/tools/log/replay/hits.h"
#include "gateway/tools/log/report/table.h"

static const struct option_set options_usage = {
	"Usage",
	(const struct option_spec[]){
		{ "unused", NULL, "list only the rules that can go" },
		{ 0 },
	},
};

static json_t *describe_rule(struct policy_usage *usage, size_t index)
{
	const struct rule_usage *rule = &usage->rules[index];
	auto_with(strings_free) struct strings narrower = { 0 };
	auto_buffer struct buffer text = { 0 };
	const char *origin = policy_statement(usage->judge.policy, index, &text);

	usage_propose(usage, index, &narrower);

	return json_pack("{so so* ss sI sI so* sb so* ss* so*}", "rule", json_of_text(origin),
			 "used_at", rule->line == origin ? NULL : json_of_text(rule->line),
			 "statement", buffer_text(&text), "hits", (json_int_t)rule->hits.count,
			 "tasks", (json_int_t)rule->hits.tasks, "last_used",
			 rule->hits.count ? json_string(timestamp_format(rule->hits.last).text)
					  : NULL,
			 "unused", rule->unused, "expired", rule->expired ? json_true() : NULL,
			 "kept", rule->hits.count ? NULL : rule->kept, "narrower",
			 narrower.count ? json_of_strings(&narrower) : NULL);
}

static void add_row(struct table *table, const json_t *rule)
{
	const char *last = json_get_text(rule, "last_used"), *kept = json_get_text(rule, "kept");
	const char *used_at = json_get_text(rule, "used_at");
	auto_free char *day = last ? mem_strndup(last, strlen("2027-03-01")) : mem_strdup("never");
	auto_free char *text = mem_printf(
		"%s%s%s%s%s%s%s", json_get_text(rule, "statement"), used_at ? "  # used at " : "",
		used_at ? used_at : "", json_object_get(rule, "expired") ? "  # expired" : "",
		json_is_true(json_object_get(rule, "unused")) ? "  # can go" : "",
		kept ? "  # stays: " : "", kept ? kept : "");

	table_add_number(table, STYLE_PLAIN, (uint64_t)json_get_integer(rule, "hits"));
	table_add_number(table, STYLE_PLAIN, (uint64_t)json_get_integer(rule, "tasks"));
	table_add(table, STYLE_PLAIN, day);
	table_add(table, STYLE_PLAIN, json_get_text(rule, "rule"));
	table_add(table, STYLE_PLAIN, text);
}

static void print_rules(const json_t *rules)
{
	struct table table = { stdout,
			       table_wants_colour(),
			       { ">HITS", ">TASKS", "LAST USE", "LINE", "RULE" } };
	const json_t *rule, *statement;
	size_t i, j;

	json_array_foreach(rules, i, rule)
		add_row(&table, rule);
	if (json_array_size(rules))
		table_flush(&table);
	json_array_foreach(rules, i, rule) {
		auto_free char *origin = text_printable(json_get_text(rule, "rule"));

		if (json_object_get(rule, "narrower"))
			printf("\n%s could be only:\n", origin);
		json_array_foreach(json_object_get(rule, "narrower"), j, statement)
			printf("  %s\n", json_string_value(statement));
	}
}

static int read_hits(const struct args *args, struct hits *hits, struct error *err)
{
	struct policy *policy = options_load_policy(args, err);

	if (!policy)
		return -1;
	usage_init(&hits->usage, policy);
	if (!policy_statement_count(policy))
		return error_set(err,
				 "there is no rule to count; name a policy with --policy FILE");
	if (log_options_filter(args, hits->filter, err) < 0)
		return -1;
	return hits_read(hits, &args->operands, err);
}

static void free_hits(struct hits *hits)
{
	usage_free(&hits->usage);
}

static int run(const struct args *args)
{
	auto_with(filter_free) struct filter filter = { 0 };
	auto_with(free_hits) struct hits hits = { .filter = &filter };
	auto_json json_t *rules = json_array(), *result = NULL;
	struct error err;

	if (read_hits(args, &hits, &err) < 0)
		return cli_fail(&err, STATUS_USAGE);
	cli_message("%ju task%s; %s", (uintmax_t)hits.tasks, log_plural(hits.tasks),
		    log_tally_format(&hits.tally).text);
	if (hits.undescribed)
		cli_message("%ju attempts were counted but not described, and are no rule's hits",
			    (uintmax_t)hits.undescribed);
	log_print_caveats(&filter);
	for (size_t i = 0; i < policy_statement_count(hits.usage.judge.policy); i++)
		if (args_flag(args, "unused") ? hits.usage.rules[i].unused
					      : hits.usage.rules[i].is_rule)
			json_array_append_new(rules, describe_rule(&hits.usage, i));
	if (!args_flag(args, "json")) {
		print_rules(rules);
		return STATUS_OK;
	}
	result = json_pack("{sI sI sO so}", "tasks", (json_int_t)hits.tasks, "undescribed",
			   (json_int_t)hits.undescribed, "rules", rules, "read",
			   log_tally_json(&hits.tally));
	cli_print_json(result);
	return STATUS_OK;
}

const struct command command_policy_usage = {
	.name = "policy usage",
	.operands = "[LOG...]",
	.summary = "Count each rule's hits in logs, and find the rules that can go or narrow",
	.details =
		"Each logged attempt is put to the given policy, as of its own time, whichever policy the task had. "
		"The rules that --unused lists can go all together: no verdict in the logs "
		"changes, and nothing opens. A deny is never among them.",
	.sets = { &options_usage, &options_policy, &options_log_filters, &options_json },
	.most_operands = COMMAND_ANY_NUMBER,
	.run = run,
};
