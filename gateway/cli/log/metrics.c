#include "gateway/tools/log/metrics/metrics.h"
#include "base/units.h"
#include "gateway/cli/commands.h"
#include "gateway/cli/log/options.h"
#include "gateway/shared/dirs.h"
#include "gateway/shared/event_loop.h"
#include "gateway/tools/log/metrics/metrics_server.h"

struct counting {
	struct metrics *metrics;
	struct log_reader reader;
	struct event_base *base;
	struct metrics_server *server;
	bool announced;
};

static void on_entry(void *context, const struct parsed_record *record)
{
	metrics_add(((struct counting *)context)->metrics, record);
}

static void add_page(void *context, struct buffer *out)
{
	const struct counting *counting = context;
	struct error err;

	if (metrics_print(counting->metrics, &counting->reader.tally, out, &err) < 0)
		cli_message("%s", err.text);
}

/* Clients are served between readings, so that none sees the old logs half counted. */
static void on_wait(void *context, int milliseconds)
{
	struct counting *counting = context;

	if (!counting->announced)
		cli_message("%s; serving http://%s/metrics",
			    log_tally_format(&counting->reader.tally).text,
			    metrics_server_address(counting->server).text);
	counting->announced = true;
	event_base_loopexit(counting->base, units_timeval(milliseconds));
	event_base_dispatch(counting->base);
}

/* Returns only on failure. */
static int serve(struct counting *counting, const struct args *args, struct error *err)
{
	auto_free char *folder = dirs_log_folder(err);
	int result = -1;

	if (folder)
		metrics_resume(counting->metrics, folder, &args->operands);
	else
		cli_message(
			"after a restart the counters may fall: there is no folder for them; set HOME");
	counting->base = loop_new(err);
	if (!counting->base)
		return -1;
	counting->server = metrics_server_new(counting->base, args_value(args, "listen"), add_page,
					      counting, err);
	if (counting->server) {
		counting->reader.order = LOG_FOLLOW;
		counting->reader.forgets = true;
		result = log_read(&counting->reader, &args->operands, err);
		metrics_server_free(counting->server);
	}
	event_base_free(counting->base);
	return result;
}

static int print(struct counting *counting, const struct args *args, struct error *err)
{
	auto_buffer struct buffer page = { 0 };

	if (log_read(&counting->reader, &args->operands, err) < 0)
		return -1;
	add_page(counting, &page);
	fputs(buffer_text(&page), stdout);
	return 0;
}

static int run(const struct args *args)
{
	struct counting counting = {
		metrics_new(),
		{ .on_entry = on_entry,
		  .on_wait = on_wait,
		  .context = &counting,
		  .order = LOG_BY_TIME },
	};
	struct error err;
	int result = (args_value(args, "listen") ? serve : print)(&counting, args, &err);

	metrics_free(counting.metrics);
	return result < 0 ? cli_fail(&err, STATUS_USAGE)
			  : log_conclude(&counting.reader.tally, NULL);
}

static const struct option_set options = {
	"Options",
	(const struct option_spec[]){
		{ "listen", "ADDRESS",
		  "follow the logs, and serve /metrics at 127.0.0.1:9464, say, or :9464 for all" },
		{ 0 },
	},
};

const struct command command_log_metrics = {
	.name = "log metrics",
	.operands = "[LOG...]",
	.summary = "Count records for Prometheus",
	.details = LOG_OPERANDS_HELP,
	.sets = { &options },
	.most_operands = COMMAND_ANY_NUMBER,
	.run = run,
};
