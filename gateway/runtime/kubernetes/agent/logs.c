#include "gateway/runtime/kubernetes/agent/logs.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/timestamp.h"
#include "base/units.h"
#include "gateway/options/command.h"
#include "gateway/runtime/kubernetes/agent/events.h"
#include "gateway/shared/event_loop.h"
#include "gateway/tools/log/metrics/metrics.h"
#include "gateway/tools/log/metrics/metrics_server.h"
#include "gateway/tools/log/read/prune.h"

/* A pod's first denial is told at once. The gap to its next event doubles, up to about an hour. */
#define EVENT_GAP_FIRST (60 * TIMESTAMP_SECOND)
#define EVENT_GAP_DOUBLINGS 6U
#define PRUNE_GAP_MAX (3600 * TIMESTAMP_SECOND)

struct denials {
	const char *key; /* the task's id */
	json_t *container;
	uint64_t count; /* since the last event */
	char first[384];
	unsigned int events;
	int64_t next_event;
	bool has_ended;
};

struct follower {
	const struct agent_options *options;
	const struct agent_gauges *gauges;
	struct strings paths;
	struct log_reader reader;
	struct event_base *base;
	struct api *api;
	struct metrics *metrics;
	struct map tasks;
	int64_t started, next_prune;
};

static void note_denial(struct denials *denials, const struct parsed_record *record)
{
	const char *const *text = record->text;

	if (!denials->count)
		snprintf(denials->first, sizeof(denials->first), "%.255s%s%.5s (%.64s)",
			 text[FIELD_HOST] ?: text[FIELD_ADDRESS] ?: text[FIELD_EVENT],
			 text[FIELD_PORT] ? ":" : "", text[FIELD_PORT] ?: "", text[FIELD_REASON] ?: "");
	denials->count += record->number[FIELD_COUNT];
}

/* Nothing else would show it: the pod runs on, and cannot be attached again. */
static void tell_end(const struct follower *follower, const struct denials *denials,
		     const struct parsed_record *record)
{
	auto_free char *message = mem_printf("the pod's network has ended (%.64s); delete the pod",
					     record->text[FIELD_CAUSE] ?: "");

	if (!parsed_record_is(record, FIELD_CAUSE, "container_gone"))
		events_raise(follower->api, follower->options->node, denials->container,
			     "EgressEnded", message);
}

static void on_entry(void *context, const struct parsed_record *record)
{
	struct follower *follower = context;
	struct denials *denials = map_find(&follower->tasks, record->text[FIELD_TASK_ID]);

	metrics_add(follower->metrics, record);
	if (!denials && record->event == RECORD_START && record->text[FIELD_CONTAINER]) {
		denials = map_get(&follower->tasks, record->text[FIELD_TASK_ID], sizeof(*denials));
		denials->container = parsed_record_json(record, FIELD_CONTAINER);
	}
	if (!denials)
		return;
	denials->has_ended = record->event == RECORD_END;
	/* What is older, an earlier agent has told. */
	if (record->last_time < follower->started || !json_get_text(denials->container, "pod_uid"))
		return;
	if (record->denied)
		note_denial(denials, record);
	if (denials->has_ended)
		tell_end(follower, denials, record);
}

static bool tell(void *value, void *context)
{
	struct follower *follower = context;
	struct denials *denials = value;
	int64_t now = timestamp_now();

	if (denials->count && now >= denials->next_event) {
		auto_free char *message =
			mem_printf("denied %" PRIu64 " attempt%s, the first to %s", denials->count,
				   log_plural(denials->count), denials->first);

		if (events_raise(follower->api, follower->options->node, denials->container,
				 "EgressDenied", message)) {
			denials->count = 0;
			denials->next_event = now + (EVENT_GAP_FIRST
						     << MIN(denials->events, EVENT_GAP_DOUBLINGS));
			denials->events++;
		}
	}
	if (denials->has_ended)
		json_decref(denials->container);
	return denials->has_ended;
}

static void on_pruned(void *context, const char *path, enum prune_outcome outcome,
		      const struct error *err)
{
	if (outcome == PRUNE_FAILED)
		cli_message("%s", err->text);
}

static void prune(struct follower *follower)
{
	int64_t now = timestamp_now(), age = follower->options->keep_logs;
	struct pruner pruner = { .before = now - age, .on_file = on_pruned };
	struct error err;

	if (now < follower->next_prune)
		return;
	follower->next_prune = now + MIN(MAX(age, TIMESTAMP_SECOND), PRUNE_GAP_MAX);
	if (prune_logs(&pruner, &follower->paths, &err) < 0)
		cli_message("%s", err.text);
}

static void on_wait(void *context, int milliseconds)
{
	struct follower *follower = context;

	map_sweep(&follower->tasks, tell, follower);
	prune(follower);
	event_base_loopexit(follower->base, units_timeval(milliseconds));
	event_base_dispatch(follower->base);
}

static void add_gauge(struct buffer *out, const char *name, const char *help, unsigned int value)
{
	buffer_printf(out, "# HELP %s %s\n# TYPE %s gauge\n%s %u\n", name, help, name, name, value);
}

static void add_page(void *context, struct buffer *out)
{
	const struct follower *follower = context;
	const struct agent_gauges *gauges = follower->gauges;
	struct error err;

	if (metrics_print(follower->metrics, &follower->reader.tally, out, &err) < 0)
		cli_message("%s", err.text);
	add_gauge(out, "outgate_agent_current", "Whether every watch of the API server stands.",
		  gauges->current);
	add_gauge(out, "outgate_agent_pods", "Fenced pods on this node.", gauges->pods);
	add_gauge(out, "outgate_agent_closed_pods", "Those that a fault leaves with no access.",
		  gauges->closed_pods);
	add_gauge(out, "outgate_agent_stale_pods", "Tasks that have yet to answer the agent.",
		  gauges->stale_pods);
}

void logs_follow(const struct agent_options *options, const struct agent_gauges *gauges,
		 struct error *err)
{
	static struct follower follower;

	follower = (struct follower){
		options,
		gauges,
		.reader = { on_entry, .on_wait = on_wait, .context = &follower, .order = LOG_FOLLOW,
			    .forgets = true },
		.base = loop_new(err),
		.metrics = metrics_new(),
		.started = timestamp_now(),
	};
	strings_add(&follower.paths, options->log);
	metrics_resume(follower.metrics, options->log, &follower.paths);
	follower.api = follower.base ? api_new(follower.base, options->account, err) : NULL;
	if (!follower.api || (options->listen && !metrics_server_new(follower.base, options->listen,
								     add_page, &follower, err)))
		return;
	if (log_read(&follower.reader, &follower.paths, err) == 0)
		error_format(err, "cannot follow %s", options->log);
}
