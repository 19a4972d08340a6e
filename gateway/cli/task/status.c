/* Totals, flows and denials come from the worker, so neither their text nor type is trusted. */
#include "gateway/cli/commands.h"
#include "gateway/cli/task/running.h"
#include "gateway/monitor/task/control_client.h"
#include "gateway/tools/watch/wording.h"

#define ROWS_MAX 20
#define HEADING "%-10s "

static void add_open(struct buffer *out, const json_t *flow)
{
	wording_add_destination(out, flow);
	buffer_printf(out, "  flow %lld, ", json_get_integer(flow, "flow"));
	wording_add_bytes(out, flow);
}

static void add_reached(struct buffer *out, const json_t *entry)
{
	json_int_t flows = json_get_integer(entry, "flows");

	wording_add_text(out, entry, "target");
	buffer_printf(out, "  %lld flow%s, ", flows, flows == 1 ? "" : "s");
	wording_add_bytes(out, entry);
}

static void add_denied(struct buffer *out, const json_t *entry)
{
	wording_add_text(out, entry, "target");
	buffer_add_text(out, "  ");
	wording_add_text(out, entry, "reason");
	if (json_get_integer(entry, "count") > 1)
		buffer_printf(out, ", %lld times", json_get_integer(entry, "count"));
}

static void add_published(struct buffer *out, const json_t *entry)
{
	wording_add_text(out, entry, "address");
	buffer_printf(out, " port %lld, to port %lld", json_get_integer(entry, "host_port"),
		      json_get_integer(entry, "port"));
}

static const struct {
	const char *key, *title;
	void (*add)(struct buffer *out, const json_t *entry);
} lists[] = {
	{ "published", "Published", add_published },
	{ "open", "Open", add_open },
	{ "reached", "Closed", add_reached },
	{ "denied", "Denied", add_denied },
};

static void add_lists(struct buffer *out, const json_t *status)
{
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		const json_t *list = json_object_get(status, lists[i].key);

		for (size_t row = 0; row < json_array_size(list) && row <= ROWS_MAX; row++) {
			buffer_printf(out, HEADING, row ? "" : lists[i].title);
			if (row < ROWS_MAX)
				lists[i].add(out, json_array_get(list, row));
			else
				buffer_add_text(out, "and more; see --json or the log");
			buffer_add_text(out, "\n");
		}
	}
}

static void add_text_line(struct buffer *out, const char *title, const json_t *status,
			  const char *key)
{
	buffer_printf(out, HEADING, title);
	wording_add_text(out, status, key);
	buffer_add_text(out, "\n");
}

static void add_pairs_line(struct buffer *out, const char *title, json_t *object)
{
	if (!json_object_size(object))
		return;
	buffer_printf(out, HEADING, title);
	running_add_pairs(out, object);
	buffer_add_text(out, "\n");
}

static void print_status(const json_t *status)
{
	const json_t *totals = json_object_get(status, "totals");
	auto_buffer struct buffer out = { 0 };

	add_text_line(&out, "Task", status, "task");
	add_text_line(&out, "Started", status, "started");
	add_text_line(&out, "Log", status, "log");
	add_pairs_line(&out, "Labels", json_object_get(status, "labels"));
	add_pairs_line(&out, "Container", json_object_get(status, "container"));
	add_pairs_line(&out, "Secrets", json_object_get(status, "secret_faults"));
	buffer_printf(&out, HEADING "%lld allowed, %lld denied\n", "Attempts",
		      json_get_integer(totals, "allowed"), json_get_integer(totals, "denied"));
	buffer_printf(&out, HEADING "%lld in all, %lld open; ", "Flows",
		      json_get_integer(totals, "flows"), json_get_integer(status, "open_count"));
	wording_add_bytes(&out, totals);
	buffer_add_text(&out, "\n");
	add_lists(&out, status);
	fputs(buffer_text(&out), stdout);
}

static int run_status(const struct args *args)
{
	struct error err;
	auto_json json_t *status = client_command(args->operands.items[0], "status", &err);

	if (!status)
		return running_fail(&err);
	if (args_flag(args, "json"))
		cli_print_json(status);
	else
		print_status(status);
	return STATUS_OK;
}

const struct command command_status = {
	.name = "status",
	.operands = "NAME",
	.summary = "Show a running task's totals, open flows and denials",
	.details = "Exits with 0, or 1 if no such task is running.",
	.sets = { &options_json },
	.least_operands = 1,
	.most_operands = 1,
	.run = run_status,
};
