/*
 * At each tick of the timer, and at once when a server fails, the question goes to the next server
 * that has not failed, round and round. Those asked before are still listened to, so a slow server
 * may yet win.
 */
#include "dns/resolver/exchange.h"

#include <sys/param.h>

#include "base/cleanup.h"
#include "base/memory.h"
#include "base/units.h"
#include "dns/wire/timer.h"

struct attempt {
	struct dns_exchange *exchange;
	union ip_socket server; /* a copy: the list may be replaced meanwhile */
	struct dns_channel *channel;
	bool failed;
};

struct dns_exchange {
	struct dns_upstream *upstream;
	struct name name;
	uint16_t type;
	struct event *timer;
	dns_channel_fn *done;
	void *context;
	size_t first, turn, count;
	struct attempt attempts[];
};

static void give_up_on(struct attempt *attempt)
{
	dns_channel_close(take_pointer(&attempt->channel));
	attempt->failed = true;
}

/*
 * Spares the next look-ups the wait for a silent server. Not for long, since the first server may
 * know names that the others do not; and only for A, since some live servers drop other types.
 */
static void note_winner(const struct attempt *winner)
{
	struct dns_exchange *exchange = winner->exchange;
	const struct attempt *first = &exchange->attempts[exchange->first];

	if (exchange->type != DNS_TYPE_A || winner == first || first->failed)
		return;
	exchange->upstream->preferred = (size_t)(winner - exchange->attempts);
	exchange->upstream->preferred_until_ms = units_now_ms() + RESOLVER_PASS_OVER_MS;
}

static void on_reply(void *context, const struct dns_reply *reply)
{
	struct attempt *attempt = context;
	struct dns_exchange *exchange = attempt->exchange;

	if (reply) {
		note_winner(attempt);
		exchange->done(exchange->context, reply);
		return;
	}
	give_up_on(attempt);
	dns_timer_fire(exchange->timer);
}

static bool ask(struct attempt *attempt)
{
	struct dns_exchange *exchange = attempt->exchange;

	if (attempt->failed)
		return false;
	if (attempt->channel) {
		dns_channel_repeat(attempt->channel);
		return true;
	}
	attempt->channel = dns_channel_open(&exchange->upstream->transport, &attempt->server,
					    &exchange->name, exchange->type, on_reply, attempt);
	return attempt->channel != NULL;
}

static void on_tick(evutil_socket_t fd, short what, void *context)
{
	struct dns_exchange *exchange = context;
	/* However many servers there are, each has its turn before the deadline. */
	unsigned int share = RESOLVER_DEADLINE_MS / ((unsigned int)exchange->count + 1);

	for (size_t i = 0; i < exchange->count; i++) {
		struct attempt *attempt = &exchange->attempts[exchange->turn++ % exchange->count];

		if (ask(attempt)) {
			dns_timer_set(exchange->timer, MIN(share, RESOLVER_RETRY_MS));
			return;
		}
		give_up_on(attempt);
	}
	exchange->done(exchange->context, NULL);
}

struct dns_exchange *dns_exchange_start(struct dns_upstream *upstream, const struct name *name,
					uint16_t type, dns_channel_fn *done, void *context)
{
	size_t count = upstream->server_count;
	bool prefer = upstream->preferred < count && units_now_ms() < upstream->preferred_until_ms;
	struct dns_exchange *exchange =
		mem_alloc(sizeof(*exchange) + count * sizeof(struct attempt));

	exchange->upstream = upstream;
	exchange->name = *name;
	exchange->type = type;
	exchange->done = done;
	exchange->context = context;
	exchange->first = exchange->turn = prefer ? upstream->preferred : 0;
	exchange->count = count;
	for (size_t i = 0; i < count; i++)
		exchange->attempts[i] = (struct attempt){ exchange, upstream->servers[i] };
	exchange->timer = mem_check(evtimer_new(upstream->transport.base, on_tick, exchange));
	dns_timer_fire(exchange->timer);
	return exchange;
}

void dns_exchange_free(struct dns_exchange *exchange)
{
	if (!exchange)
		return;
	for (size_t i = 0; i < exchange->count; i++)
		dns_channel_close(exchange->attempts[i].channel);
	event_free(exchange->timer);
	free(exchange);
}
