#include "gateway/worker/upstream/warm.h"

#include "gateway/worker/io/linger.h"
#include "gateway/worker/io/socket_memory.h"
#include "gateway/worker/io/source_ports.h"
#include "gateway/worker/tls/tls_context.h"

/* The oldest first. */
static struct {
	struct flow *flow;
	struct event *wake;
} kept[WARM_MAX];
static size_t kept_count;

/* Whether the task has used half of anything that a warm connection takes its share of. */
static bool is_crowded(const struct proxy *proxy)
{
	size_t sockets = proxy->flow_count + kept_count;

	return sockets > proxy->limits[LIMIT_CONNECTIONS] ||
	       !ports_have_room(2 * (sockets + linger_dialled())) ||
	       2 * proxy->conn_count > proxy->conns_max ||
	       2 * proxy->inspected_count > PROXY_INSPECTED_MAX ||
	       2 * tls_memory() > TLS_MEMORY_MAX || socket_memory_first_buffer(0);
}

bool warm_may_keep(const struct flow *flow)
{
	const struct peer *server = &flow->server;

	return flow->state == FLOW_OPEN && flow->logged && flow->inspect && flow->received &&
	       !flow->error && !flow->personal && !flow->once && server->tls && !server->ended &&
	       !server->shut && !server->broken && !server->in.size && !server->out.size &&
	       !flow->proxy->cut && !is_crowded(flow->proxy);
}

void warm_keep(struct flow *flow, struct event *wake)
{
	if (kept_count == WARM_MAX)
		flow_close(kept[0].flow, NULL, NULL);
	flow_retire(flow);
	flow_count_tls(flow, true);
	flow->is_warm = true;
	kept[kept_count].flow = flow;
	kept[kept_count++].wake = wake;
}

void warm_forget(const struct flow *flow)
{
	size_t at = 0;

	if (!flow->is_warm)
		return;
	while (kept[at].flow != flow)
		at++;
	event_active(kept[at].wake, 0, 0);
	memmove(&kept[at], &kept[at + 1], (--kept_count - at) * sizeof(*kept));
}

void warm_make_way(struct proxy *proxy)
{
	while (kept_count && is_crowded(proxy))
		flow_close(kept[0].flow, NULL, NULL);
}

/* A flow reaches only what its `connect` record lists. Equal destinations are one: targets.h. */
static bool leads_to(const struct flow *warm, const struct flow *flow, const struct vetted *vetted)
{
	if (warm->to != flow->to)
		return false;
	for (size_t i = 0; i < vetted->count; i++)
		if (ip_equal(&vetted->addresses[i], &warm->reached))
			return true;
	return !vetted->count && !warm->reached.family;
}

bool warm_exists(const struct flow *flow, const struct vetted *vetted)
{
	for (size_t i = 0; i < kept_count; i++)
		if (leads_to(kept[i].flow, flow, vetted))
			return true;
	return false;
}

/* It speaks what a new connection would. */
static bool speaks_as_asked(const struct flow *warm, bool http2)
{
	return http2 ? warm->offered_http2 : !tls_context_chose_http2(warm->server.tls);
}

struct flow *warm_find(const struct flow *flow, bool http2)
{
	for (size_t i = kept_count; i--;)
		if (leads_to(kept[i].flow, flow, flow->vetted) &&
		    speaks_as_asked(kept[i].flow, http2))
			return kept[i].flow;
	return NULL;
}

void warm_take(struct flow *flow, struct flow *warm)
{
	peer_move(&flow->server, &warm->server, flow->wake, flow->owner);
	flow->server.charged = false;
	flow->reached = warm->reached;
	flow->source = warm->source;
	flow->source_port = warm->source_port;
	flow->offered_http2 = warm->offered_http2;
	flow->has_sni = flow->to->name.size;
	flow->was_warm = true;
	flow->state = FLOW_OPEN;
	flow_close(warm, NULL, NULL);
}
