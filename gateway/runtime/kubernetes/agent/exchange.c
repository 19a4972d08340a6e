#include "gateway/runtime/kubernetes/agent/exchange.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <sys/socket.h>

#include "base/memory.h"

/* Of a question of the plugin's, or a monitor's reply. */
#define INPUT_MAX (16 << 20)

static const struct timeval patience = { 15, 0 };

struct exchange {
	struct bufferevent *stream;
	exchange_fn *on_object; /* NULL once it was called */
	void *context;
};

static void on_sent(struct bufferevent *stream, void *context)
{
	struct exchange *exchange = context;

	if (exchange->on_object)
		shutdown(bufferevent_getfd(stream), SHUT_WR);
	else
		exchange_finish(exchange, NULL);
}

static void on_ended(struct bufferevent *stream, short what, void *context)
{
	struct evbuffer *input = bufferevent_get_input(stream);
	auto_json json_t *object = json_loadb((const char *)evbuffer_pullup(input, -1) ?: "",
					      evbuffer_get_length(input), 0, NULL);
	struct exchange *exchange = context;
	exchange_fn *on_object = take_pointer(&exchange->on_object);

	bufferevent_disable(stream, EV_READ | EV_WRITE);
	if (on_object)
		on_object(exchange->context, exchange, object);
	else
		exchange_finish(exchange, NULL);
}

static void send_object(struct exchange *exchange, const json_t *object)
{
	auto_free char *text = mem_check(json_dumps(object, JSON_COMPACT));

	bufferevent_setcb(exchange->stream, NULL, on_sent, on_ended, exchange);
	bufferevent_write(exchange->stream, text, strlen(text));
	bufferevent_enable(exchange->stream, EV_WRITE);
}

void exchange_start(struct event_base *base, int fd, const json_t *first, exchange_fn *on_object,
		    void *context)
{
	struct exchange *exchange = mem_alloc(sizeof(*exchange));

	*exchange = (struct exchange){
		mem_check(bufferevent_socket_new(base, fd, BEV_OPT_CLOSE_ON_FREE)),
		on_object,
		context,
	};
	bufferevent_setcb(exchange->stream, NULL, NULL, on_ended, exchange);
	bufferevent_setwatermark(exchange->stream, EV_READ, 0, INPUT_MAX);
	bufferevent_set_timeouts(exchange->stream, &patience, &patience);
	bufferevent_enable(exchange->stream, EV_READ);
	if (first)
		send_object(exchange, first);
}

void exchange_finish(struct exchange *exchange, const json_t *last)
{
	if (last) {
		send_object(exchange, last);
		return;
	}
	bufferevent_free(exchange->stream);
	free(exchange);
}
