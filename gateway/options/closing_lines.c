/* The lines that a task's end prints. They come from the worker, so nothing in them is trusted. */
#include "base/units.h"
#include "gateway/options/task_options.h"

#define LINES_MAX 8

static const char *text_of(const json_t *object, const char *key)
{
	const char *text = json_get_text(object, key);

	return text ? text : "?";
}

static void print_reached(const json_t *entry)
{
	json_int_t flows = json_get_integer(entry, "flows"),
		   received = json_get_integer(entry, "received");
	json_int_t sent = json_get_integer(entry, "sent"),
		   failed = json_get_integer(entry, "failed");

	/* With no bytes and no cause, each flow ended in a denial, which has its own line. */
	if (!received && !sent && json_get_text(entry, "cause"))
		cli_message("allowed %s, but %s", text_of(entry, "target"),
			    text_of(entry, "cause"));
	if (!received && !sent)
		return;
	cli_message("reached %s (%lld connection%s, %s sent, %s received)",
		    text_of(entry, "target"), flows, flows == 1 ? "" : "s",
		    units_format_size((uint64_t)sent).text,
		    units_format_size((uint64_t)received).text);
	if (failed)
		cli_message("%lld connection%s to %s failed: %s", failed, failed == 1 ? "" : "s",
			    text_of(entry, "target"), text_of(entry, "cause"));
}

static void print_unresolved(const json_t *entry)
{
	cli_message("allowed %s, but %s", text_of(entry, "target"), text_of(entry, "cause"));
}

static void print_denied(const json_t *entry)
{
	auto_buffer struct buffer more = { 0 };

	if (json_get_integer(entry, "count") > 1)
		buffer_printf(&more, " (%lld times)", json_get_integer(entry, "count"));
	if (json_get_text(entry, "cure"))
		buffer_printf(&more, "; %s", text_of(entry, "cure"));
	cli_message("denied %s: %s%s", text_of(entry, "target"), text_of(entry, "reason"),
		    buffer_text(&more));
}

static void print_response(const json_t *entry)
{
	json_int_t status = json_get_integer(entry, "status"),
		   count = json_get_integer(entry, "count");
	auto_buffer struct buffer more = { 0 };

	if (count > 1)
		buffer_printf(&more, " (%lld times)", count);
	if (status == 401)
		buffer_add_text(&more, "; a credential is missing, wrong or expired");
	cli_message("%s answered %lld%s", text_of(entry, "target"), status, buffer_text(&more));
}

static bool reason_is_new(const json_t *list, size_t index)
{
	const char *key =
		json_object_get(json_array_get(list, index), "status") ? "status" : "reason";
	const json_t *reason = json_object_get(json_array_get(list, index), key);

	for (size_t i = 0; reason && i < index; i++)
		if (json_equal(reason, json_object_get(json_array_get(list, i), key)))
			return false;
	return reason != NULL;
}

/*
 * The first few, each that failed, and the first of each reason, so that no noise hides a metadata
 * attempt.
 */
static void print_list(const json_t *list, void (*print)(const json_t *entry), const char *verb)
{
	bool left_out = false;

	for (size_t i = 0; i < json_array_size(list) && i < 64; i++) {
		if (i < LINES_MAX || reason_is_new(list, i) ||
		    json_object_get(json_array_get(list, i), "failed"))
			print(json_array_get(list, i));
		else
			left_out = true;
	}
	if (left_out)
		cli_message("%s others too, which the log lists or counts", verb);
}

void cli_print_outcome(const json_t *outcome, const char *log_path)
{
	print_list(json_object_get(outcome, "reached"), print_reached, "reached");
	print_list(json_object_get(outcome, "responses"), print_response, "got errors from");
	print_list(json_object_get(outcome, "unresolved"), print_unresolved, "could not resolve");
	print_list(json_object_get(outcome, "denied"), print_denied, "denied");
	cli_message("log: %s", log_path);
}

bool cli_outcome_has_denial(const json_t *outcome)
{
	return json_array_size(json_object_get(outcome, "denied")) > 0;
}

bool cli_outcome_is_log_full(const json_t *outcome)
{
	const char *cause = json_get_text(json_object_get(outcome, "end"), "cause");

	return cause && strcmp(cause, "log_full") == 0;
}
