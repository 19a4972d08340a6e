#include "gateway/tools/log/replay/replay.h"
#include "base/text.h"
#include "gateway/cli/commands.h"
#include "gateway/cli/log/options.h"
#include "gateway/options/policy_options.h"

static const char *verdict_name(struct outcome outcome)
{
	return outcome.unknown ? "unknown" : outcome.reason ? "deny" : "allow";
}

static struct destination_text host_of(const struct destination *to)
{
	struct destination host = *to;

	host.port = 0;
	return destination_format(&host);
}

static const char *name_of(enum reason reason)
{
	return reason < REASON_COUNT ? reason_name(reason) : NULL;
}

static json_t *change_json(const struct replay_change *change)
{
	return json_pack("{ss ss so* so* so* ss ss* ss ss* ss* ss* sI}", "event",
			 parsed_record_events[change->event],
			 change->to.name.size ? "host" : "address", host_of(&change->to).text,
			 "port", json_optional_number(change->to.port), "method",
			 json_optional_text(change->method), "path",
			 json_optional_text(change->path), "was", change->was ? "deny" : "allow",
			 "was_reason", name_of(change->was), "verdict", verdict_name(change->now),
			 "reason", name_of(change->now.reason), "limit", change->now.limit, "lacks",
			 change->now.unknown, "count", (json_int_t)change->count);
}

static void print_json(const struct replay *replay)
{
	json_t *changes = json_array();
	auto_json json_t *result = json_pack(
		"{sI sI sI sI sI sI so so}", "attempts", (json_int_t)replay->attempts, "now_denied",
		(json_int_t)replay->closed, "now_allowed", (json_int_t)replay->opened, "unknown",
		(json_int_t)replay->unknown, "undescribed", (json_int_t)replay->undescribed,
		"omitted", (json_int_t)replay->omitted, "changes", changes, "read",
		log_tally_json(&replay->tally));

	for (size_t i = 0; i < replay->changes.count; i++)
		json_array_append_new(changes, change_json(replay->changes.items[i]));
	cli_print_json(result);
}

static void print_change(const struct replay_change *change)
{
	auto_buffer struct buffer line = { 0 };
	auto_free char *printable = NULL;
	struct outcome now = change->now;

	buffer_printf(&line, "%-5s -> %-7s %6ju  %-7s %s", change->was ? "deny" : "allow",
		      verdict_name(now), (uintmax_t)change->count,
		      parsed_record_events[change->event], destination_format(&change->to).text);
	if (change->method)
		buffer_printf(&line, " %s %s", change->method, change->path);
	if (now.unknown)
		buffer_printf(&line, "  (%s)", now.unknown);
	else if (now.limit)
		buffer_printf(&line, "  (limit %s)", now.limit);
	else if (now.reason)
		buffer_printf(&line, "  (%s)", name_of(now.reason));
	else
		buffer_printf(&line, "  (was %s)", name_of(change->was));
	printable = text_printable(buffer_text(&line));
	puts(printable);
}

static void print_text(const struct replay *replay)
{
	for (size_t i = 0; i < replay->changes.count; i++)
		print_change(replay->changes.items[i]);
	if (replay->omitted)
		printf("... and %ju more, past the first %d kinds\n", (uintmax_t)replay->omitted,
		       REPLAY_CHANGES_MAX);
	printf("%ju attempt%s: ", (uintmax_t)replay->attempts, log_plural(replay->attempts));
	if (replay->changes.count)
		printf("%ju now denied, %ju now allowed, %ju unknown\n", (uintmax_t)replay->closed,
		       (uintmax_t)replay->opened, (uintmax_t)replay->unknown);
	else
		puts("no verdict changes");
	if (replay->undescribed)
		printf("%ju more were counted but not described, and cannot be judged\n",
		       (uintmax_t)replay->undescribed);
}

static bool names_a_policy(const struct args *args)
{
	for (const struct option_spec *option = options_policy.options; option->name; option++)
		if (args_values(args, option->name)->count)
			return true;
	return false;
}

/* The logs may be another machine's, so this one's ceiling counts only beside a --ceiling. */
static int load_given(const struct args *args, struct judge *given, struct error *err)
{
	given->audit = args_flag(args, "audit");
	given->ask = args_flag(args, "ask");
	if (args_values(args, "ceiling")->count) {
		if (options_load_judge(args, given, err) < 0)
			return -1;
		if (!names_a_policy(args))
			policy_free(take_pointer(&given->policy));
	} else if (names_a_policy(args)) {
		given->policy = options_load_policy(args, err);
		if (!given->policy)
			return -1;
	}
	return 0;
}

static int run(const struct args *args)
{
	auto_with(filter_free) struct filter filter = { 0 };
	auto_with(replay_free) struct replay replay = { .filter = &filter };
	struct error err;

	if (load_given(args, &replay.given.judge, &err) < 0 ||
	    log_options_filter(args, &filter, &err) < 0 ||
	    replay_run(&replay, &args->operands, &err) < 0)
		return cli_fail(&err, STATUS_USAGE);
	cli_message("%s", log_tally_format(&replay.tally).text);
	log_print_caveats(&filter);
	if (args_flag(args, "json"))
		print_json(&replay);
	else
		print_text(&replay);
	return replay.changes.count ? STATUS_NO : STATUS_OK;
}

const struct command command_policy_replay = {
	.name = "policy replay",
	.operands = "[LOG...]",
	.summary = "Judge old logs under a new policy, and list the verdicts that change",
	.details =
		"Without policy options each task's logged policy is used, which changes nothing. "
		"A new policy is enforced, even where the task ran under --audit, and stays under "
		"the logged ceilings unless --ceiling replaces them. The verdict is `unknown` where "
		"the log lacks what a rule needs. The exit status is 1 if any verdict changes or "
		"is unknown.",
	.sets = { &options_policy, &options_judge, &options_log_filters, &options_json },
	.most_operands = COMMAND_ANY_NUMBER,
	.run = run,
};
