#include "gateway/runtime/kubernetes/agent/api.h"

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <sys/queue.h>

#include "base/ascii.h"
#include "base/delayed.h"
#include "base/file.h"
#include "base/units.h"
#include "gateway/options/command.h"

#define TOKEN_MAX 65536
#define DEFAULT_SECONDS 60L
#define CONNECT_SECONDS 10L
#define KEEPALIVE_SECONDS 15L

struct api {
	struct event_base *base;
	struct event *timer;
	CURLM *multi;
	char *server, *token_path, *ca_path;
	LIST_HEAD(, call) calls;
	bool is_http1; /* as the last reply was */
};

struct call {
	LIST_ENTRY(call) link;
	struct api_request request; /* only its callbacks stay valid */
	CURL *easy;
	struct curl_slist *headers;
	struct buffer input;
	char failure[CURL_ERROR_SIZE];
};

static long status_of(const struct call *call)
{
	long status = 0;

	curl_easy_getinfo(call->easy, CURLINFO_RESPONSE_CODE, &status);
	return status;
}

static bool is_streaming(const struct call *call)
{
	return call->request.on_event && status_of(call) == 200;
}

static size_t on_header(char *data, size_t one, size_t size, void *context)
{
	struct call *call = context;

	if (cursor_is(cursor_of(data, size), "\r\n") && is_streaming(call))
		call->request.on_event(call->request.context, NULL);
	return size;
}

/* An event that cannot be read fails the watch, since none may be missed. */
static size_t on_data(char *data, size_t one, size_t size, void *context)
{
	struct call *call = context;
	struct cursor rest, line;

	buffer_add(&call->input, data, size);
	if (is_streaming(call) && memchr(data, '\n', size)) {
		for (rest = buffer_view(&call->input); cursor_until(&rest, '\n', &line);) {
			auto_json json_t *event = json_loadb((const char *)line.data, line.size,
							     JSON_ALLOW_NUL, NULL);

			if (!event)
				return 0;
			call->request.on_event(call->request.context, event);
		}
		buffer_consume(&call->input, call->input.size - rest.size);
	}
	return call->input.size > API_REPLY_MAX ? 0 : size;
}

/*
 * Requests wait for a connection that is being made, so that all share one of HTTP/2. If the server
 * speaks HTTP/1.1, libcurl 8.14 keeps them waiting until that one's request is over, even a watch.
 */
static void note_version(struct api *api, const struct call *ended)
{
	struct call *call;
	long version = 0;

	curl_easy_getinfo(ended->easy, CURLINFO_HTTP_VERSION, &version);
	if (!version || api->is_http1 == (version < CURL_HTTP_VERSION_2_0))
		return;
	api->is_http1 = !api->is_http1;
	LIST_FOREACH(call, &api->calls, link)
		curl_easy_setopt(call->easy, CURLOPT_PIPEWAIT, (long)!api->is_http1);
}

static void finish(struct api *api, struct call *call, CURLcode code)
{
	auto_json json_t *reply = json_loads(buffer_text(&call->input), JSON_ALLOW_NUL, NULL);
	long status = status_of(call);
	auto_free char *failure = NULL;

	if (code != CURLE_OK)
		failure = mem_strdup(call->failure[0] ? call->failure : curl_easy_strerror(code));
	else if (status / 100 != 2)
		failure =
			mem_printf("status %ld: %s", status, json_get_text(reply, "message") ?: "");
	LIST_REMOVE(call, link);
	note_version(api, call);
	curl_multi_remove_handle(api->multi, call->easy);
	curl_easy_cleanup(call->easy);
	curl_slist_free_all(call->headers);
	buffer_free(&call->input);
	if (call->request.on_done)
		call->request.on_done(call->request.context, status, reply, failure);
	else if (failure)
		cli_message("a request to the API server failed: %s", failure);
	free(call);
}

/* The timer's descriptor, -1, is what libcurl takes for a timeout. */
static void on_ready(evutil_socket_t fd, short what, void *context)
{
	int ready =
		(what & EV_READ ? CURL_CSELECT_IN : 0) | (what & EV_WRITE ? CURL_CSELECT_OUT : 0);
	struct api *api = context;
	const CURLMsg *ended;
	int count;

	curl_multi_socket_action(api->multi, fd, ready, &count);
	while ((ended = curl_multi_info_read(api->multi, &count))) {
		struct call *call;

		curl_easy_getinfo(ended->easy_handle, CURLINFO_PRIVATE, &call);
		finish(api, call, ended->data.result);
	}
}

static int on_socket(CURL *easy, curl_socket_t fd, int wanted, void *context, void *event)
{
	int what = (wanted & CURL_POLL_IN ? EV_READ : 0) | (wanted & CURL_POLL_OUT ? EV_WRITE : 0);
	struct api *api = context;

	if (event)
		event_free(event);
	event = NULL;
	if (what) {
		event = mem_check(
			event_new(api->base, fd, (short)(what | EV_PERSIST), on_ready, api));
		event_add(event, NULL);
	}
	curl_multi_assign(api->multi, fd, event);
	return 0;
}

static int on_timer(CURLM *multi, long ms, void *context)
{
	struct api *api = context;

	return ms < 0 ? evtimer_del(api->timer) : evtimer_add(api->timer, units_timeval(ms));
}

struct api *api_new(struct event_base *base, const char *account, struct error *err)
{
	const char *host = getenv("KUBERNETES_SERVICE_HOST");
	const char *port = getenv("KUBERNETES_SERVICE_PORT");
	struct api *api;

	if (!host || !port) {
		error_format(err,
			     "KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT are not set; "
			     "the agent runs in a pod, which the Helm chart makes");
		return NULL;
	}
	if (delayed_load((const char *[]){ "libcurl", NULL }, err) < 0) {
		error_format_prefix(err, "the agent needs libcurl installed");
		return NULL;
	}
	api = mem_alloc(sizeof(*api));
	*api = (struct api){
		base,
		mem_check(evtimer_new(base, on_ready, api)),
		mem_check(curl_multi_init()),
		strchr(host, ':') ? mem_printf("https://[%s]:%s", host, port)
				  : mem_printf("https://%s:%s", host, port),
		mem_printf("%s/token", account),
		mem_printf("%s/ca.crt", account),
	};
	curl_multi_setopt(api->multi, CURLMOPT_SOCKETFUNCTION, on_socket);
	curl_multi_setopt(api->multi, CURLMOPT_SOCKETDATA, api);
	curl_multi_setopt(api->multi, CURLMOPT_TIMERFUNCTION, on_timer);
	curl_multi_setopt(api->multi, CURLMOPT_TIMERDATA, api);
	return api;
}

static void add_header(struct call *call, const char *name, const char *value)
{
	auto_free char *line = mem_printf("%s: %s", name, value);

	call->headers = mem_check(curl_slist_append(call->headers, line));
}

/* kubelet replaces the token before it expires, so each request reads it anew. */
static void add_token(const struct api *api, struct call *call)
{
	auto_buffer struct buffer file = { 0 };
	auto_free char *value = NULL;
	struct cursor token;
	struct error err;

	if (file_read(api->token_path, TOKEN_MAX, &file, &err) < 0)
		cli_message("%s", err.text);
	token = cursor_trim(buffer_view(&file), ascii_is_space);
	value = mem_printf("Bearer %.*s", (int)token.size, token.data);
	add_header(call, "Authorization", value);
}

#define SET(option, value) curl_easy_setopt(call->easy, CURLOPT_##option, value)

void api_send(struct api *api, const struct api_request *request)
{
	auto_free char *url = mem_printf("%s%s", api->server, request->path);
	auto_free char *body = json_dumps(request->body, JSON_COMPACT);
	struct call *call = mem_alloc(sizeof(*call));

	*call = (struct call){ .request = *request, .easy = mem_check(curl_easy_init()) };
	LIST_INSERT_HEAD(&api->calls, call, link);
	add_token(api, call);
	add_header(call, "Accept", request->accept ?: "application/json");
	if (body) {
		add_header(call, "Content-Type",
			   strcmp(request->method, "PATCH") ? "application/json"
							    : "application/merge-patch+json");
		SET(COPYPOSTFIELDS, body);
	}
	SET(URL, url);
	SET(CUSTOMREQUEST, request->method);
	SET(HTTPHEADER, call->headers);
	SET(USERAGENT, "outgate");
	SET(ACCEPT_ENCODING, request->on_event ? NULL : "gzip");
	SET(PROXY, "");
	SET(CAINFO, api->ca_path);
	SET(CAPATH, NULL);
	SET(PIPEWAIT, (long)!api->is_http1);
	SET(NOSIGNAL, 1L);
	SET(TIMEOUT, request->seconds ?: DEFAULT_SECONDS);
	SET(CONNECTTIMEOUT, CONNECT_SECONDS);
	SET(TCP_KEEPALIVE, 1L);
	SET(TCP_KEEPIDLE, KEEPALIVE_SECONDS);
	SET(TCP_KEEPINTVL, KEEPALIVE_SECONDS / 3);
	SET(ERRORBUFFER, call->failure);
	SET(PRIVATE, call);
	SET(HEADERFUNCTION, on_header);
	SET(HEADERDATA, call);
	SET(WRITEFUNCTION, on_data);
	SET(WRITEDATA, call);
	curl_multi_add_handle(api->multi, call->easy);
}
