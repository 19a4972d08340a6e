/* Logs the packets that the fence refused, and owns up to those that NFLOG lost. */
#pragma once

#include "gateway/worker/verdict/proxy_state.h"

struct refused_packets *refused_packets_start(struct proxy *proxy,
					      const int sockets[FENCE_SOCKET_COUNT]);

/*
 * Reads what is queued, and writes a `gap` for whatever the fence's counters hold beyond that. A
 * packet is queued before it is counted, so none is taken for lost that is merely late. DNS
 * questions that overflowed their socket get a `gap` too.
 */
void refused_packets_reconcile(struct refused_packets *refused,
			       const uint64_t counters[FENCE_REFUSAL_COUNT]);
