#include "gateway/monitor/task/questions.h"

#include "base/text.h"
#include "policy/analysis/lint.h"
#include "policy/expiry.h"

#define TEXT_MAX 1024

static void add_warning(void *context, const struct lint_finding *finding)
{
	json_array_append_new(context, json_pack("{ss so}", "code", finding->code, "message",
						 json_of_text(finding->message)));
}

/* What `policy check` would say of a rule for it. */
static json_t *find_warnings(const char *target)
{
	auto_with(judge_free) struct judge judge = { policy_new() };
	json_t *warnings = mem_check(json_array());
	struct error err;

	if (policy_add_allow(judge.policy, target, 1, &err) == 0 &&
	    policy_seal(judge.policy, &err) == 0)
		lint_policy(&judge, add_warning, warnings);
	return warnings;
}

/* Cut short, and with nothing left in it that a terminal would act on. */
static void copy_text(json_t *to, const json_t *from, const char *key)
{
	const char *text = json_get_text(from, key);
	auto_buffer struct buffer printable = { 0 };

	if (!text)
		return;
	text_add_printable(&printable, cursor_of(text, strnlen(text, TEXT_MAX)));
	buffer_add_text(&printable, strlen(text) > TEXT_MAX ? "..." : "");
	json_object_set_new(to, key, json_of_text(buffer_text(&printable)));
}

static void copy_number(json_t *to, const json_t *from, const char *key)
{
	if (json_is_integer(json_object_get(from, key)))
		json_object_set(to, key, json_object_get(from, key));
}

static void copy_claims(json_t *question, const json_t *claim)
{
	static const char *const texts[] = { "via", "method", "path" };
	static const char *const numbers[] = { "query_bytes", "flow", "waiting", "attempts",
					       "left_ms" };
	const json_t *claimed = json_object_get(claim, "process");
	auto_json json_t *process = mem_check(json_object());

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		copy_text(question, claim, texts[i]);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		copy_number(question, claim, numbers[i]);
	copy_number(process, claimed, "pid");
	copy_text(process, claimed, "exe");
	if (json_object_size(process))
		json_object_set(question, "process", process);
}

json_t *questions_find(const json_t *list, const char *target)
{
	json_t *question;
	size_t i;

	json_array_foreach(list, i, question)
		if (strcmp(json_get_text(question, "target"), target) == 0)
			return question;
	return NULL;
}

json_t *questions_vet(const struct plan *plan, const json_t *claim, const json_t *known)
{
	const char *claimed = json_get_text(claim, "target");
	struct destination_text target;
	struct destination to;
	json_t *question, *warnings;

	expiry_catch_up(&plan->options->judge);
	if (!claimed || !destination_parse(cursor_of_text(claimed), 0, &to) || !to.port ||
	    !judge_destination(&plan->options->judge, &to, NULL).asks)
		return NULL;
	target = destination_format(&to);
	question = mem_check(json_pack(
		"{ss ss sO ss ss si}", "task", plan->name, "task_id", plan->id, "labels",
		plan->options->labels, "target", target.text, "host",
		to.name.size ? to.name.text : ip_format(&to.address).text, "port", to.port));
	copy_claims(question, claim);
	warnings = json_object_get(questions_find(known, target.text), "warnings");
	json_object_set_new(question, "warnings",
			    warnings ? json_incref(warnings) : find_warnings(target.text));
	return question;
}
