/* Each target becomes a JSON object first, and the text for people is printed from that. */
#include <sys/param.h>

#include "base/text.h"
#include "base/units.h"
#include "gateway/cli/commands.h"
#include "gateway/options/policy_options.h"
#include "netns/host.h"
#include "policy/cure/cure.h"
#include "policy/push.h"
#include "policy/sigv4.h"
#include "policy/target.h"

struct question {
	const char *text;
	struct target target;
	struct error fault; /* why it is a bad name, if it is */
};

struct inquiry {
	struct judge judge;
	struct question *questions;
	size_t count;
	struct ip resolved; /* from --resolves-to */
	struct ip_list own;
	struct strings refs;
};

static const struct option_set options_explain = {
	"Options",
	(const struct option_spec[]){
		{ "method", "METHOD", "judge a request with this method; a URL alone means GET" },
		{ "ref", "REF", "judge a git push of REF to each URL; :REF deletes", true },
		{ "resolves-to", "ADDRESS", "judge each name as if it resolved to this address" },
		{ 0 },
	},
};

static void set_text(json_t *object, const char *key, const char *text)
{
	if (text)
		json_object_set_new(object, key, json_of_text(text));
}

/* In the gateway's order: the connection, the address that it resolves to, the request. */
static struct decision decide(const struct inquiry *inquiry, const struct judge *judge,
			      const struct target *target)
{
	const struct destination *to = &target->destination;
	struct decision decision = target_decide(judge, target, &inquiry->own);
	struct verdict address;

	if (!to->name.size || !inquiry->resolved.family ||
	    judge_destination(judge, to, &inquiry->own).reason)
		return decision;
	address = judge_address(judge, to, &inquiry->resolved, &inquiry->own);
	if (address.reason)
		decision.verdict = address;
	return decision;
}

/* Whether the ceilings would deny it under any policy. */
static bool is_above_ceiling(const struct inquiry *inquiry, const struct target *target)
{
	for (size_t i = 0; i < inquiry->judge.ceiling_count; i++)
		if (decide(inquiry, &(struct judge){ inquiry->judge.ceilings[i] }, target)
			    .verdict.reason)
			return true;
	return false;
}

static void describe_denial(const struct inquiry *inquiry, const struct target *target,
			    const struct decision *decision, json_t *answer)
{
	const struct verdict *verdict = &decision->verdict;
	auto_with(cure_free) struct cure cure = { 0 };

	set_text(answer, "reason", reason_name(verdict->reason));
	set_text(answer, "meaning", reason_meaning(verdict->reason));
	cure_find(&cure, &inquiry->judge,
		  &(struct refusal){ verdict->reason, verdict->rule, &target->destination,
				     target->path ? &decision->reading : NULL,
				     .name_files = true });
	if (cure.above_ceiling || (cure.remedy.rule.size && is_above_ceiling(inquiry, target))) {
		json_object_set_new(answer, "above_ceiling", json_true());
	} else if (cure.remedy.rule.size) {
		set_text(answer, "missing", buffer_text(&cure.remedy.rule));
		set_text(answer, "caveat", cure.remedy.caveat);
	}
	/* For a deny, the rule that is quoted says it all. */
	if (!cure.remedy.rule.size && verdict->reason != REASON_DENIED_BY_RULE)
		set_text(answer, "cure", buffer_text(&cure.advice));
}

static void describe_terms(const struct judge *judge, const struct target *target,
			   const struct verdict *verdict, json_t *answer)
{
	static const char *const checks[] = {
		[CHECK_NONE] = "none",
		[CHECK_SNIFF] = "sniff",
		[CHECK_TLS] = "tls",
		[CHECK_HTTP] = "http",
		[CHECK_TLS_OR_HTTP] = "tls_or_http",
	};
	const struct strings *names = policy_secret_names(judge->policy);
	auto_json json_t *secrets = json_array();
	uint64_t upload = MIN(judge_limit(judge, LIMIT_UPLOAD), judge_least_allowance(verdict));

	set_text(answer, "check", checks[verdict->check]);
	if (verdict->audit)
		json_object_set_new(answer, "audit", json_true());
	if (verdict->inspect)
		json_object_set_new(answer, "inspect", json_true());
	if (verdict->private_allowed)
		json_object_set_new(answer, "private", json_true());

	if (upload != JUDGE_NO_LIMIT)
		json_object_set_new(answer, "upload", json_integer((json_int_t)upload));
	for (size_t i = 0; verdict->check != CHECK_HTTP && i < names->count; i++)
		if (judge_secret_anywhere(judge, names->items[i], &target->destination))
			json_array_append_new(secrets, json_string(names->items[i]));
	if (json_array_size(secrets))
		json_object_set(answer, "secrets", secrets);
}

/* What a push or a signature must be, beyond what the target says. */
static void describe_conditions(const struct judge *judge, const struct target *target,
				const struct decision *decision, json_t *answer)
{
	auto_with(strings_free) struct strings patterns = { 0 };

	if (decision->needs_refs) {
		push_list_patterns(judge, &target->destination, &decision->reading, &patterns);
		json_object_set_new(answer, "push", json_of_strings(&patterns));
	}
	set_text(answer, "ref", decision->refused_ref);
	if (!decision->verdict.reason && sigv4_is_required(judge, &target->destination))
		json_object_set_new(answer, "sigv4", json_true());
}

static void describe_target(const struct target *target, json_t *answer)
{
	const struct destination *destination = &target->destination;

	if (destination->name.size)
		set_text(answer, "host", destination->name.text);
	else
		set_text(answer, "address", ip_format(&destination->address).text);
	json_object_set_new(answer, "port", json_integer(destination->port));
	set_text(answer, "method", target->path ? target->method : NULL);
	set_text(answer, "path", target->path);
}

static json_t *answer_question(const struct inquiry *inquiry, const struct question *question)
{
	const struct target *target = &question->target;
	auto_buffer struct buffer statement = { 0 };
	json_t *answer = mem_check(json_object());
	struct decision decision;
	const struct verdict *verdict = &decision.verdict;

	set_text(answer, "target", question->text);
	if (target->bad_name) {
		set_text(answer, "verdict", "deny");
		set_text(answer, "reason", reason_name(REASON_BAD_NAME));
		set_text(answer, "meaning", question->fault.text);
		return answer;
	}
	decision = decide(inquiry, &inquiry->judge, target);
	set_text(answer, "verdict", verdict->reason ? "deny" : "allow");
	describe_target(target, answer);
	set_text(answer, "rule", verdict->rule);
	if (judge_quote_rule(&inquiry->judge, verdict->rule, &statement))
		set_text(answer, "statement", buffer_text(&statement));
	if (verdict->reason)
		describe_denial(inquiry, target, &decision, answer);
	else
		describe_terms(&inquiry->judge, target, verdict, answer);
	describe_conditions(&inquiry->judge, target, &decision, answer);
	return answer;
}

/* Prints an indented line, unless `text` is NULL. */
static void print_field(const char *label, const char *before, const char *text)
{
	auto_free char *line = text ? mem_printf("  %-8s %s%s", label, before, text) : NULL;
	auto_free char *printable = text ? text_printable(line) : NULL;

	if (text)
		puts(printable);
}

static void print_terms(const json_t *answer)
{
	const json_t *item;
	size_t i;

	if (json_object_get(answer, "audit"))
		print_field("audit", "", "no rule allows it; only --audit lets it through");
	if (json_object_get(answer, "inspect"))
		print_field("inspect", "",
			    json_object_get(answer, "path")
				    ? "TLS is opened, and each request is judged"
				    : "each request is judged; give a URL to ask about one");
	if (json_object_get(answer, "upload"))
		print_field("upload", "at most ",
			    units_exact_size((uint64_t)json_get_integer(answer, "upload")).text);
	json_array_foreach(json_object_get(answer, "secrets"), i, item)
		print_field("secret", "", json_string_value(item));
	if (json_object_get(answer, "sigv4"))
		print_field("sigv4", "", "only requests that the task's AWS keys sign");
	json_array_foreach(json_object_get(answer, "push"), i, item)
		print_field("push", "may update ", json_string_value(item));
	if (json_object_get(answer, "push") && !i)
		print_field("push", "", "may update no ref");
}

static void print_answer(const struct question *question, const json_t *answer)
{
	const struct target *target = &question->target;
	const char *reason = json_get_text(answer, "reason"), *rule = json_get_text(answer, "rule");
	auto_free char *cause = mem_printf("%s: ", reason ? reason : "");
	auto_free char *origin = mem_printf("%s: ", rule ? rule : "");
	auto_free char *subject =
		target->bad_name ? mem_strdup(question->text) : target_format(target);
	auto_free char *printable = text_printable(subject);

	printf("%s %s\n", json_get_text(answer, "verdict"), printable);
	print_field("reason", cause, json_get_text(answer, "meaning"));
	print_field("ref", "", json_get_text(answer, "ref"));
	print_field("rule", origin, json_get_text(answer, "statement"));
	print_field("missing", "allow ", json_get_text(answer, "missing"));
	print_field("caveat", "", json_get_text(answer, "caveat"));
	if (json_object_get(answer, "above_ceiling"))
		print_field("ceiling", "", "a ceiling denies it too, so no rule would help");
	print_field("cure", "", json_get_text(answer, "cure"));
	print_terms(answer);
}

static int read_own_addresses(struct ip_list *own, struct error *err)
{
	struct address_watch *watch = address_watch_new(err);
	int result = watch ? address_watch_read(watch, own, err) : -1;

	address_watch_free(watch);
	return result;
}

/* Every target is read before one is answered, so that wrong usage prints no verdict. */
static int read_questions(const struct args *args, struct inquiry *inquiry, struct error *err)
{
	const char *method = args_value(args, "method"),
		   *resolved = args_value(args, "resolves-to");
	bool has_address = resolved;
	const struct strings *refs = args_values(args, "ref");

	if (resolved && !ip_parse(cursor_of_text(resolved), &inquiry->resolved))
		return error_set(err, "--resolves-to takes an IP address, not \"%s\"", resolved);
	for (size_t i = 0; i < refs->count; i++)
		if (target_parse_ref(cursor_of_text(refs->items[i]), &inquiry->refs, err) < 0)
			return -1;
	inquiry->questions = mem_alloc(args->operands.count * sizeof(*inquiry->questions));
	while (inquiry->count < args->operands.count) {
		struct question *question = &inquiry->questions[inquiry->count];

		question->text = args->operands.items[inquiry->count++];
		if (target_parse(cursor_of_text(question->text),
				 cursor_of_text(method ? method : ""), &question->target,
				 &question->fault) < 0 &&
		    !question->target.bad_name)
			return error_set(err, "target %zu: %s", inquiry->count,
					 question->fault.text);
		if (!question->target.bad_name &&
		    target_make_push(&question->target, &inquiry->refs, err) < 0)
			return error_prefix(err, "target %zu", inquiry->count);
		has_address |= question->target.destination.address.family != 0;
	}
	return has_address ? read_own_addresses(&inquiry->own, err) : 0;
}

static void inquiry_free(struct inquiry *inquiry)
{
	for (size_t i = 0; i < inquiry->count; i++)
		target_free(&inquiry->questions[i].target);
	free(inquiry->questions);
	strings_free(&inquiry->refs);
	host_addresses_free(&inquiry->own);
	judge_free(&inquiry->judge);
}

static int run_explain(const struct args *args)
{
	auto_with(inquiry_free) struct inquiry inquiry = { 0 };
	int status = STATUS_OK;
	struct error err;

	if (options_load_judge(args, &inquiry.judge, &err) < 0 ||
	    read_questions(args, &inquiry, &err) < 0)
		return cli_fail(&err, STATUS_USAGE);
	for (size_t i = 0; i < inquiry.count; i++) {
		auto_json json_t *answer = answer_question(&inquiry, &inquiry.questions[i]);

		if (json_object_get(answer, "reason"))
			status = STATUS_NO;
		if (args_flag(args, "json"))
			cli_print_json(answer);
		else
			print_answer(&inquiry.questions[i], answer);
	}
	return status;
}

const struct command command_policy_explain = {
	.name = "policy explain",
	.operands = "TARGET...",
	.summary = "Say which rule decides an attempt, or what is missing",
	.details =
		"TARGET is HOST[:PORT], where the port defaults to 443, or a URL. The answer comes "
		"from the function that the gateway itself calls. Nothing is resolved or dialled, "
		"so an allowed name can still be denied for its address: --resolves-to asks that."
		"\n\n"
		"Exits with 0 if every target is allowed, 1 if one is denied, and 2 if the policy "
		"does not load.",
	.sets = { &options_policy, &options_judge, &options_explain, &options_json },
	.least_operands = 1,
	.most_operands = COMMAND_ANY_NUMBER,
	.run = run_explain,
};
