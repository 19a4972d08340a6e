/*
 * As "Efficient detection of changes" in Kubernetes' API concepts has it:
 *
 *	list	replaces every object at once, and gives a version. It names none itself, so that a
 *		server that lags cannot take the copy back to rules that were withdrawn.
 *	watch	goes on from the version of the last event or bookmark, whenever it ends. A version
 *		that the server has forgotten (410), or any other error event, leads to a new list.
 *
 * A failure leaves the objects as they are. Pauses and the length of a watch are random, so that
 * the nodes of a cluster do not come back in step.
 */
#include "gateway/runtime/kubernetes/agent/mirror.h"

#include <sys/param.h>

#include "base/random.h"
#include "base/units.h"
#include "gateway/options/command.h"

#define WATCH_SECONDS 300 /* up to twice that */
#define WATCH_SLACK_SECONDS 30
#define PAUSE_FIRST_MS 250U /* up to twice that, and doubled at each failure */
#define PAUSE_DOUBLINGS 6U
#define SHORT_WATCH_MS 1000
#define HTTP_GONE 410
#define METADATA_AS "application/json;g=meta.k8s.io;v=v1;as=PartialObjectMetadata"

static const struct timeval settling = { 0, 20000 };

static void note_change(struct mirror *mirror)
{
	if (!evtimer_pending(mirror->changed, NULL))
		evtimer_add(mirror->changed, &settling);
}

static void set_version(struct mirror *mirror, const json_t *object)
{
	const char *version = object_text(object, "resourceVersion");

	free(mirror->version);
	mirror->version = *version ? mem_strdup(version) : NULL;
}

/* Without what is bulky and of no use here. */
static void keep(struct mirror *mirror, json_t *object)
{
	const char *namespace = object_text(object, "namespace");

	json_object_del(json_object_get(object, "metadata"), "managedFields");
	json_object_del(json_object_get(object, "metadata"), "annotations");
	if (!json_object_get(mirror->objects, namespace))
		json_object_set_new(mirror->objects, namespace, json_object());
	json_object_set(json_object_get(mirror->objects, namespace), object_text(object, "name"),
			object);
}

static void forget(struct mirror *mirror, const json_t *object)
{
	const char *namespace = object_text(object, "namespace");
	json_t *neighbours = json_object_get(mirror->objects, namespace);

	json_object_del(neighbours, object_text(object, "name"));
	if (!json_object_size(neighbours))
		json_object_del(mirror->objects, namespace);
}

static void on_event(void *context, json_t *event)
{
	struct cursor type = cursor_of_text(json_get_text(event, "type") ?: "");
	json_t *object = json_object_get(event, "object");
	struct mirror *mirror = context;

	if (!event && !mirror->is_current && mirror->failures)
		cli_message("watching %s again", mirror->path);
	mirror->is_current = !cursor_is(type, "ERROR");
	if (event)
		set_version(mirror, mirror->is_current ? object : NULL);
	if (cursor_is(type, "ADDED") || cursor_is(type, "MODIFIED"))
		keep(mirror, object);
	else if (cursor_is(type, "DELETED"))
		forget(mirror, object);
	if (!cursor_is(type, "BOOKMARK"))
		note_change(mirror);
}

static void ask_again(struct mirror *mirror, const char *failure)
{
	unsigned int ms = PAUSE_FIRST_MS << MIN(mirror->failures, PAUSE_DOUBLINGS);

	ms = failure ? ms + random_below(ms) : 0;
	if (failure) {
		cli_message("cannot watch %s: %s", mirror->path, failure);
		mirror->failures++;
		mirror->is_current = false;
		note_change(mirror);
	}
	evtimer_add(mirror->retry, units_timeval(ms));
}

static void on_watched(void *context, long status, json_t *reply, const char *failure)
{
	struct mirror *mirror = context;
	bool lasted = units_now_ms() - mirror->asked_ms >= SHORT_WATCH_MS;

	if (status == HTTP_GONE)
		set_version(mirror, NULL);
	if (lasted && mirror->is_current)
		mirror->failures = 0;
	if (!failure && !mirror->version)
		failure = "the server asks for a new list";
	ask_again(mirror, failure || lasted ? failure : "the watch ended at once");
}

static void on_listed(void *context, long status, json_t *list, const char *failure)
{
	const json_t *items = json_object_get(list, "items");
	struct mirror *mirror = context;

	if (!failure && (!items || !*object_text(list, "resourceVersion")))
		failure = "the answer is no list";
	if (!failure) {
		json_decref(mirror->objects);
		mirror->objects = mem_check(json_object());
		for (size_t i = 0; i < json_array_size(items); i++)
			keep(mirror, json_array_get(items, i));
		set_version(mirror, list);
		note_change(mirror);
	}
	ask_again(mirror, failure);
}

static void ask(evutil_socket_t unused, short what, void *context)
{
	struct api_request request = { "GET", .on_done = on_listed, .context = context };
	long seconds = WATCH_SECONDS + (long)random_below(WATCH_SECONDS);
	auto_buffer struct buffer path = { 0 };
	struct mirror *mirror = context;

	buffer_printf(&path, "%s?%s", mirror->path, mirror->selector ?: "");
	if (mirror->metadata_only)
		request.accept = mirror->version ? METADATA_AS : METADATA_AS "List";
	if (mirror->version) {
		buffer_printf(
			&path,
			"&watch=1&allowWatchBookmarks=true&resourceVersion=%s&timeoutSeconds=%ld",
			mirror->version, seconds);
		request.seconds = seconds + WATCH_SLACK_SECONDS;
		request.on_event = on_event;
		request.on_done = on_watched;
	}
	request.path = buffer_text(&path);
	mirror->asked_ms = units_now_ms();
	api_send(mirror->api, &request);
}

void mirror_start(struct mirror *mirror, struct api *api, struct event *changed)
{
	mirror->api = api;
	mirror->changed = changed;
	mirror->retry = mem_check(evtimer_new(event_get_base(changed), ask, mirror));
	ask_again(mirror, NULL);
}

json_t *mirror_find(const struct mirror *mirror, const char *namespace, const char *name)
{
	return json_object_get(json_object_get(mirror->objects, namespace), name);
}
