/* Answers GET /metrics on the caller's event loop. Each connection carries one request. */
#pragma once

#include <event2/event.h>

#include "base/buffer.h"
#include "base/ip.h"

#define METRICS_CLIENTS_MAX 64 /* one more takes the place of the oldest */
#define METRICS_CLIENT_SECONDS 10 /* of silence */

struct metrics_server;

typedef void metrics_page_fn(void *context, struct buffer *out);

/* `address` is ADDRESS:PORT, :PORT for every address, or PORT or localhost:PORT for loopback. */
must_check struct metrics_server *metrics_server_new(struct event_base *base, const char *address,
						     metrics_page_fn *page, void *context,
						     struct error *err);

/* With the port that the kernel chose, if it was 0. */
struct ip_text metrics_server_address(const struct metrics_server *server);

void metrics_server_free(struct metrics_server *server);
