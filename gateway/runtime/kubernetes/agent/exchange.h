/* One JSON object each way over a Unix socket, each ended by the end of sending. Nothing blocks. */
#pragma once

#include <event2/event.h>

#include "base/json.h"

struct exchange;

/* `object` is NULL if none came in time. The callback then owns the exchange. */
typedef void exchange_fn(void *context, struct exchange *exchange, const json_t *object);

/* Takes the socket, sends `first` unless that is NULL, and waits for the peer's object. */
void exchange_start(struct event_base *base, int fd, const json_t *first, exchange_fn *on_object,
		    void *context);

/* Frees it, after sending `last` unless that is NULL. */
void exchange_finish(struct exchange *exchange, const json_t *last);
