#include "gateway/runtime/kubernetes/agent/events.h"

#include <sys/param.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "base/units.h"

static bool take_allowance(void)
{
	static uint64_t spent_until_ms;
	uint64_t now = units_now_ms();

	if (spent_until_ms > now + (uint64_t)(EVENTS_BURST - 1) * EVENTS_GAP_MS)
		return false;
	spent_until_ms = MAX(spent_until_ms, now) + EVENTS_GAP_MS;
	return true;
}

bool events_raise(struct api *api, const char *node, const json_t *container, const char *reason,
		  const char *message)
{
	const char *namespace = json_get_text(container, "namespace") ?: "";
	struct timestamp_text now = timestamp_format(timestamp_now());
	auto_free char *path = NULL, *text = NULL;
	auto_json json_t *event = NULL;

	if (!take_allowance())
		return false;
	path = mem_printf("/api/v1/namespaces/%s/events", namespace);
	text = text_printable(message);
	event = mem_check(
		json_pack("{s{ss} s{ss ss ss ss* ss*} s{ss ss} ss ss ss ss ss si}", "metadata",
			  "generateName", "outgate-", "involvedObject", "apiVersion", "v1", "kind",
			  "Pod", "namespace", namespace, "name", json_get_text(container, "pod"),
			  "uid", json_get_text(container, "pod_uid"), "source", "component",
			  "outgate", "host", node, "type", "Warning", "reason", reason, "message",
			  text, "firstTimestamp", now.text, "lastTimestamp", now.text, "count", 1));
	api_send(api, &(struct api_request){ "POST", path, event });
	return true;
}
