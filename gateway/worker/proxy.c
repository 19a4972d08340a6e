#include "gateway/worker/proxy.h"

#include <sys/param.h>

#include "base/file.h"
#include "base/units.h"
#include "gateway/worker/client/conn.h"
#include "gateway/worker/io/source_ports.h"
#include "gateway/worker/listen.h"
#include "gateway/worker/upstream/question.h"
#include "gateway/worker/verdict/names.h"
#include "gateway/worker/verdict/refused_packets.h"

/* Descriptors that connections may not use up: listeners, pipes and some look-ups. */
#define SPARE_DESCRIPTORS 96

/* The body may free the connection that it is given. */
#define for_each_conn(proxy)                                         \
	for (struct conn *conn = LIST_FIRST(&(proxy)->conns), *next; \
	     conn && (next = LIST_NEXT(conn, link), true); conn = next)

/* One timer for all connections costs a new connection nothing, where one each would. */
static void on_sweep(evutil_socket_t fd, short what, void *context)
{
	struct proxy *proxy = context;
	uint64_t now = units_now_ms();
	bool thorough = ++proxy->sweeps % 8 == 0;

	for_each_conn(proxy)
		conn_sweep(conn, now, thorough);
	pipes_trim();
	if (proxy->conn_count)
		conn_wake_sweep(proxy);
}

static void read_limits(struct proxy *proxy)
{
	for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
		proxy->limits[limit] = judge_or_default(limit, judge_limit(&proxy->judge, limit));
	if (proxy->limits[LIMIT_NAMES] == JUDGE_NO_LIMIT)
		proxy->limits[LIMIT_NAMES] = PROXY_NAMES_DEFAULT;
	rate_set(&proxy->sending, proxy->base, proxy->limits[LIMIT_BYTE_RATE], RATE_BYTES_BURST_MS);
	rate_set(&proxy->receiving, proxy->base, proxy->limits[LIMIT_BYTE_RATE],
		 RATE_BYTES_BURST_MS);
	rate_set(&proxy->connecting, proxy->base, proxy->limits[LIMIT_CONNECTION_RATE], 1000);
	log_set_limit(proxy->log, proxy->limits[LIMIT_LOG]);
}

/* A flow takes two descriptors. */
static size_t most_connections(void)
{
	size_t limit = file_raise_limit();

	return MIN((limit - MIN(SPARE_DESCRIPTORS, limit / 2)) / 2, PROXY_CONNECTIONS_MAX);
}

void proxy_init(struct proxy *proxy, const struct ip_range *pool)
{
	proxy->coalescer = coalescer_new(proxy->base, proxy->log);
	proxy->standins = standin_new(pool);
	proxy->sweep = mem_check(evtimer_new(proxy->base, on_sweep, proxy));
	proxy->conns_max = most_connections();
	proxy->dial_family = AF_INET;
	LIST_INIT(&proxy->conns);
	read_limits(proxy);
	names_init(proxy);
}

void proxy_start(struct proxy *proxy, const int sockets[FENCE_SOCKET_COUNT])
{
	names_start(proxy, sockets);
	proxy->listeners = listen_start(proxy, sockets);
	proxy->refused = refused_packets_start(proxy, sockets);
}

void proxy_set_policy(struct proxy *proxy, const struct judge *next)
{
	judge_free_unshared(&proxy->judge, next);
	proxy->judge = *next;
	read_limits(proxy);
	proxy_judge_again(proxy);
}

void proxy_judge_again(struct proxy *proxy)
{
	for_each_conn(proxy)
		conn_judge_again(conn);
	questions_review(proxy);
}

bool proxy_is_settled(struct proxy *proxy)
{
	listen_drain(proxy->listeners);
	for_each_conn(proxy)
		if (!conn_is_settled(conn))
			return false;
	return true;
}

void proxy_cut(struct proxy *proxy)
{
	proxy->cut = true;
	for_each_conn(proxy)
		conn_cut(conn);
	questions_review(proxy);
	names_cut(proxy);
}

/* Descriptors are given back first: a sandbox that used them up must not hide what still waits. */
void proxy_finish(struct proxy *proxy)
{
	proxy_cut(proxy);
	pipes_trim();
	dns_server_drain(proxy->dns);
	listen_drain(proxy->listeners);
	proxy_cut(proxy);
}

void proxy_describe_flows(const struct proxy *proxy, struct record *record, const char *key,
			  size_t most)
{
	record_begin_array(record, key);
	for_each_conn(proxy) {
		auto_record struct record item = { 0 };

		if (!conn->flow.logged)
			continue;
		if (!most--)
			break;
		record_number(&item, "flow", conn->flow.id);
		flow_describe(&conn->flow, &item);
		record_item_object(record, &item);
	}
	record_end_array(record);
}
