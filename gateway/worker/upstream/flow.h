/*
 * A flow: one destination, and our connection to it. CONNECT, an absolute-form request and a
 * transparent connection all come here with a name and a port, and take the same steps:
 *
 *	judge, perhaps wait for an approval (question.h), resolve, vet, log, dial
 *
 * Nothing is dialled before the `connect` record is written, and only what that record lists. Every
 * flow with an allowing `connect` record gets one `close` record. In place of the dial, an
 * inspected flow may take the connection that an earlier one has left (warm.h).
 */
#pragma once

#include "gateway/worker/io/peer.h"
#include "gateway/worker/verdict/budget.h"
#include "gateway/worker/verdict/names.h"

enum flow_state {
	FLOW_NONE,
	FLOW_HELD,
	FLOW_RESOLVING,
	FLOW_READY, /* allowed and logged; its owner is to call warm_take() or flow_dial() */
	FLOW_DIALLING,
	FLOW_OPEN,
	FLOW_DENIED, /* see `denial` */
	FLOW_FAILED, /* see `error`, and denial.detail */
};

enum flow_option {
	FLOW_VIA_PROXY = 1,
	FLOW_ONCE = 2, /* it counts as approved, unless it has been refused */
	FLOW_MAY_BE_WARM = 4, /* its owner knows FLOW_READY */
};

struct flow {
	struct proxy *proxy;
	/* Called when the state has changed by itself, and for events on `server`. */
	event_callback_fn wake;
	void *owner;
	const struct peer *client; /* the sandbox's side */

	enum flow_state state;
	enum check check;
	bool via_proxy, inspect, logged, has_sni, ech;
	bool inbound; /* `server` is a client from outside; `to` is its address, and the sandbox's
			 port */
	bool own_tls : 1; /* the server's handshake is not made beside a client's */
	bool counts_tls : 1; /* see flow_count_tls() */
	bool offered_http2 : 1, offered_session : 1;
	bool redialled : 1; /* see flow_hang_up() */
	bool personal : 1; /* a client has authenticated the connection itself, as NTLM does */
	bool had_request : 1; /* even if that was held back, and never left */
	bool may_be_warm : 1, is_warm : 1, was_warm : 1;
	bool once : 1; /* it has used up an approval that was given for once */
	struct denial denial;
	struct pending_denial *pending_denial; /* of a FLOW_DENIED that is not yet logged */
	const char
		*error; /* while it is open: what its `close` is to say, if nothing worse comes */

	uint64_t id, opened_ms, sent, received;
	const struct destination *to; /* never NULL; empty without a flow */
	struct ip reached, source;
	uint16_t source_port;
	struct name *sni; /* only if it is not the flow's own name */
	struct budgets budgets;

	struct question *question; /* of a FLOW_HELD */
	struct process *asker; /* kept from when it was held, since its client may not last */
	struct lookup *lookup;
	struct vetted *vetted; /* of a FLOW_READY */
	struct dial *dial;
	struct uplink_call *inward_call;
	struct upstream_proxy *upstream_proxy;
	struct flow *carrier; /* see flow_share() */
	struct peer server;
};

void flow_init(struct flow *flow, struct proxy *proxy, const struct peer *client,
	       event_callback_fn wake, void *owner);

/* Closes the flow that there is, and sets `to` without judging it: for a refusal to name. */
void flow_aim(struct flow *flow, const struct destination *to);

/* Closes the flow that there is. Goes as far as it can at once, and does not call `wake` before it
 * returns. */
void flow_open(struct flow *flow, const struct destination *to, unsigned int options);

/* For a FLOW_READY. It does not call `wake` before it returns either. */
void flow_dial(struct flow *flow);

/* Makes an open flow that has carried nothing a FLOW_READY, for the address that it had reached. */
void flow_hang_up(struct flow *flow);

/* Logs the `close` of an open flow, and leaves its connection as it is. */
void flow_retire(struct flow *flow);

/* Whether the server's TLS counts in proxy->inspected_count, for lack of a client's that does. */
void flow_count_tls(struct flow *flow, bool counts);

/* For a new flow: takes a client of a published port, and is FLOW_OPEN or else denied and logged.
 */
void flow_accept(struct flow *flow, int fd, const union ip_socket *from, uint16_t port);

/*
 * From any state, to FLOW_NONE. With an `error`, which is a word of the log's, the server sees a
 * reset unless it has had our end. `detail` may be NULL.
 */
void flow_close(struct flow *flow, const char *error, const char *detail);

/* Hands an open flow to the owner of `to`, whose own is closed, and leaves `from` with none. */
void flow_move(struct flow *to, struct flow *from);

/*
 * Makes `flow` a share of the open `carrier`, for one stream, which the caller attaches to
 * `server`. It has no records of its own: its bytes and its error count as the carrier's. False as
 * for flow_judge_again().
 */
must_check bool flow_share(struct flow *flow, struct flow *carrier);

/* Which limit of the task's, if any, would deny a new flow. */
struct denial flow_check_limits(const struct flow *flow);

/* For FLOW_DENIED, with what the client has sent. Closing the flow does it too, without that. */
void flow_log_denial(struct flow *flow, struct cursor sent);

/* For a FLOW_HELD that its question has let go: judges it anew, unless `denial` has a reason. */
void flow_resume(struct flow *flow, struct denial denial);

/* For flow_close(): a flow that still waits gets its verdict, and a denial its record. */
void flow_conclude(struct flow *flow);

/* After a reload or an answer: whether the flow may go on as it is. */
must_check bool flow_judge_again(struct flow *flow);

/*
 * Counts bytes from the sandbox as they leave, and bytes to it. The caller has charged the former
 * to `limit rate`, and budget_left() had room for them.
 */
void flow_count(struct flow *flow, uint64_t sent, uint64_t received);

/* The program at the sandbox's side, for a denial or a question: see owner.h. */
const struct process *flow_process(const struct flow *flow);

/* Adds the destination and the bytes so far. */
void flow_describe(const struct flow *flow, struct record *record);
