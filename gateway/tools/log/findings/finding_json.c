/* A finding for other programs: as JSON, and as the command that shows its records. */
#include <sys/param.h>

#include "base/ip.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "gateway/tools/log/findings/findings.h"
#include "policy/terms/name.h"

/* More would not fit a command line. */
#define COMMAND_TASKS_MAX 1000
#define COMMAND_HOSTS_MAX 20

/* Returns false for what is no name, nor a zone of names. */
static bool add_host(struct cursor host, struct strings *options)
{
	struct name name;
	struct ip ip;

	cursor_accept(&host, "*.");
	if (ip_parse(host, &ip) || !name_parse(host, &name))
		return false;
	strings_take(options, mem_printf("host=%s", name.text));
	return true;
}

/* Adds nothing, and so chooses the whole task, unless `--host` can name all the denials too. */
static void add_upload_and_denials(const struct finding *finding, struct strings *options)
{
	auto_with(strings_free) struct strings hosts = { 0 };
	struct cursor rest = buffer_view(&finding->denied), host;

	if (!rest.size || !add_host(cursor_of_text(finding->lead.subject), &hosts))
		return;
	while (rest.size && cursor_split(&rest, ' ', &host))
		if (!add_host(host, &hosts) || hosts.count > COMMAND_HOSTS_MAX)
			return;
	strings_add_all(options, &hosts);
}

static void add_subject(const struct finding *finding, struct strings *options)
{
	const struct lead *lead = &finding->lead;
	struct cursor subject = cursor_of_text(lead->subject);
	struct ip ip;

	if (lead->kind == FINDING_NEW_PROGRAM)
		strings_take(options, mem_printf("process=%s", lead->subject));
	else if (lead->kind == FINDING_UPLOAD_AFTER_DENIAL)
		add_upload_and_denials(finding, options);
	else if (lead->kind == FINDING_ADDRESS_SCAN && strcmp(lead->outcome, "blocked") == 0)
		strings_add(options, "verdict=deny");
	else if (!finding_specs[lead->kind].at_subject)
		return;
	else if (ip_parse(subject, &ip))
		strings_take(options, mem_printf("address=%s", lead->subject));
	else
		add_host(subject, options);
}

/* Adds "name=value" for each option of `log show` that chooses it in the first `most` tasks. */
static void finding_filter(const struct finding *finding, size_t most, struct strings *options)
{
	const struct lead *lead = &finding->lead;
	const char *filter = finding_specs[lead->kind].filter;

	for (size_t i = 0; i < MIN(finding->task_count, most); i++)
		strings_take(options, mem_printf("task=%s", finding->tasks[i]->key));
	if (filter)
		strings_add(options, filter);
	add_subject(finding, options);
}

char *finding_command(const struct finding *finding, size_t most, const struct strings *logs)
{
	auto_with(strings_free) struct strings options = { 0 };
	auto_buffer struct buffer out = { 0 };

	buffer_printf(&out, "outgate log %s", finding->task_count ? "show" : "verify");
	finding_filter(finding, most, &options);
	for (size_t i = 0; i < options.count; i++) {
		const char *equals = strchr(options.items[i], '=');

		buffer_printf(&out, " --%.*s", (int)(equals - options.items[i]), options.items[i]);
		text_add_shell_word(&out, equals + 1);
	}
	for (size_t i = 0; i < logs->count; i++) {
		auto_free char *path = mem_printf(
			"%s%s", logs->items[i][0] == '-' && logs->items[i][1] ? "./" : "",
			logs->items[i]);

		text_add_shell_word(&out, path);
	}
	return mem_strdup(buffer_text(&out));
}

/* { "task": [...], "reason": [...] } */
static json_t *filter_json(const struct finding *finding, size_t most)
{
	auto_with(strings_free) struct strings options = { 0 };
	json_t *filter = mem_check(json_object());

	finding_filter(finding, most, &options);
	for (size_t i = 0; i < options.count; i++) {
		char *value = options.items[i], *name = strsep(&value, "=");

		if (!json_object_get(filter, name))
			json_object_set_new(filter, name, json_array());
		while (value)
			json_array_append_new(
				json_object_get(filter, name),
				json_of_text(
					strsep(&value, strcmp(name, "event") == 0 ? "," : "")));
	}
	return filter;
}

static const char *finding_usual(const struct finding *finding)
{
	if (finding->lead.usual)
		return finding->lead.usual;
	if (finding_is_tampering(finding->lead.kind) || finding->lead.kind >= FINDING_GAP)
		return "A log is whole from its start to its end";
	return "Not known: there are too few tasks for a baseline";
}

json_t *finding_json(const struct finding *finding, size_t most, const struct strings *logs)
{
	auto_free char *command = finding_command(finding, MIN(most, COMMAND_TASKS_MAX), logs);
	json_t *names = mem_check(json_array()), *ids = mem_check(json_array());
	const struct acceptance *acceptance = finding->acceptance;
	const struct lead *lead = &finding->lead;

	for (size_t i = 0; i < MIN(finding->task_count, most); i++) {
		json_array_append_new(names, json_of_text(finding->tasks[i]->name));
		json_array_append_new(ids, json_of_text(finding->tasks[i]->key));
	}
	return mem_check(json_pack(
		"{ss ss ss ss ss so so so so so sI ss so so* so* ss so sI so so so* ss*}", "id",
		finding->id.text, "kind", finding_specs[lead->kind].name, "outcome", lead->outcome,
		"severity", severity_names[lead->severity], "title",
		finding_specs[lead->kind].title, "subject", json_of_text(lead->subject), "task",
		json_of_text(lead->task ? lead->task->name : ""), "task_id",
		json_of_text(lead->task ? lead->task->key : ""), "tasks", names, "task_ids", ids,
		"task_count", (json_int_t)finding->task_count, "time",
		timestamp_format(lead->place.time).text, "evidence", json_of_text(lead->evidence),
		"usual", json_of_text(finding_usual(finding)), "peers",
		json_optional_text(lead->peers), "threshold", lead->threshold, "file",
		json_of_text(lead->place.path), "line", (json_int_t)lead->place.line, "filter",
		filter_json(finding, most), "command", json_of_text(command), "reason",
		json_optional_text(acceptance ? acceptance->reason : NULL), "until",
		acceptance ? timestamp_format(acceptance->until).text : NULL));
}
