#include "gateway/cli/commands.h"
#include "gateway/cli/log/options.h"
#include "gateway/tools/log/replay/proposal.h"

/* Of each list of comments. --json has them all. */
#define COMMENTS_MAX 200

static const struct option_set options_suggest = {
	"Suggest",
	(const struct option_spec[]){
		{ "lookups", NULL,
		  "also write rules for names that were looked up but never reached" },
		{ 0 },
	},
};

static void add_count(struct buffer *out, const char *separator, json_int_t count, const char *noun)
{
	if (count)
		buffer_printf(out, "%s%lld %s%s", separator, count, noun,
			      log_plural((uint64_t)count));
}

static void write_rule(struct buffer *out, const json_t *rule)
{
	auto_buffer struct buffer comment = { 0 };

	add_count(&comment, " ", json_get_integer(rule, "connections"), "connection");
	add_count(&comment, " ", json_get_integer(rule, "requests"), "request");
	add_count(&comment, " ", json_get_integer(rule, "lookups"), "look-up");
	if (json_object_get(rule, "audited"))
		buffer_add_text(&comment, ", by --audit");
	if (json_object_get(rule, "approved"))
		buffer_add_text(&comment, ", by approval");
	if (json_object_get(rule, "shared"))
		buffer_add_text(&comment, "; strangers can receive data here");
	if (comment.size)
		buffer_printf(out, "%-47s #%s", json_get_text(rule, "statement"),
			      buffer_text(&comment));
	else
		buffer_add_text(out, json_get_text(rule, "statement"));
}

static void write_offer(struct buffer *out, const json_t *offer)
{
	buffer_printf(out, "# %-45s #", json_get_text(offer, "statement"));
	add_count(out, " replaces ", json_get_integer(offer, "covers"), "rule");
	add_count(out, ", adds ", json_get_integer(offer, "adds"), "host");
}

static void write_unused(struct buffer *out, const json_t *unused)
{
	const char *why = json_get_text(unused, "why");

	buffer_printf(out, "# %-45s # %s", json_get_text(unused, "target"),
		      strcmp(why, "no_request") == 0	 ? "no request was allowed"
		      : strcmp(why, "not_resolved") == 0 ? "did not resolve"
							 : "only looked up");
	add_count(out, ", ", json_get_integer(unused, "count"), "time");
}

static void write_denial(struct buffer *out, const json_t *denial)
{
	const char *statement = json_get_text(denial, "statement");

	buffer_printf(out, "# %-45s # %s", statement ? statement : json_get_text(denial, "target"),
		      json_get_text(denial, "reason"));
	add_count(out, ", ", json_get_integer(denial, "count"), "time");
}

static const struct section {
	const char *member, *title;
	void (*write)(struct buffer *out, const json_t *item);
	size_t most;
} sections[] = {
	{ "rules", NULL, write_rule, SIZE_MAX },
	{ "offers", "Wider, but less likely to break:", write_offer, COMMENTS_MAX },
	{ "unused", "Allowed then, but left out since nothing was exchanged (see --lookups):",
	  write_unused, COMMENTS_MAX },
	{ "denied",
	  "Denied. The sandbox chose these, so allow one only if you know why it is needed:",
	  write_denial, COMMENTS_MAX },
};

static void write_section(struct buffer *out, const struct section *section, const json_t *list)
{
	size_t count = json_array_size(list);

	if (count)
		buffer_add_text(out, "\n");
	if (count && section->title)
		buffer_printf(out, "# %s\n", section->title);
	for (size_t i = 0; i < count && i < section->most; i++) {
		section->write(out, json_array_get(list, i));
		buffer_add_text(out, "\n");
	}
	if (count > section->most)
		buffer_printf(out, "# ... and %zu more, which --json lists\n",
			      count - section->most);
}

static void write_policy(struct buffer *out, const json_t *proposal)
{
	json_int_t unlisted = json_get_integer(proposal, "unlisted");

	add_count(out, "# Suggested from ", json_get_integer(proposal, "tasks"), "task");
	buffer_add_text(out, ". It allows whatever was used, so read it before you enforce it.\n");
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		write_section(out, &sections[i], json_object_get(proposal, sections[i].member));
	if (unlisted) {
		add_count(out, "\n# Not listed: ", unlisted, "attempt");
		buffer_add_text(out, " with no valid destination in the log, or past a limit.\n");
	}
}

static int run(const struct args *args)
{
	auto_with(filter_free) struct filter filter = { 0 };
	auto_with(traffic_free) struct traffic survey = { .filter = &filter };
	auto_buffer struct buffer policy = { 0 };
	auto_json json_t *proposal = NULL;
	struct error err;

	if (log_options_filter(args, &filter, &err) < 0 ||
	    traffic_read(&survey, &args->operands, &err) < 0)
		return cli_fail(&err, STATUS_USAGE);
	cli_message("%s", log_tally_format(&survey.tally).text);
	log_print_caveats(&filter);
	proposal = proposal_make(&survey, args_flag(args, "lookups"));
	write_policy(&policy, proposal);
	if (!args_flag(args, "json")) {
		fputs(buffer_text(&policy), stdout);
		return STATUS_OK;
	}
	json_object_set_new(proposal, "policy", json_of_text(buffer_text(&policy)));
	json_object_set_new(proposal, "read", log_tally_json(&survey.tally));
	cli_print_json(proposal);
	return STATUS_OK;
}

const struct command command_policy_suggest = {
	.name = "policy suggest",
	.operands = "[LOG...]",
	.summary = "Write the narrowest policy that covers what logged tasks used",
	.details =
		"Each host and port that was reached gets an exact rule, with methods and paths "
		"where it was inspected. Presets and wildcards are only offered, in comments. So "
		"are denied names, since the sandbox chose them.",
	.sets = { &options_suggest, &options_log_filters, &options_json },
	.most_operands = COMMAND_ANY_NUMBER,
	.run = run,
};
