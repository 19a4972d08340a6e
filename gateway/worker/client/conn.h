/*
 * A connection from the sandbox, from accept to close.
 *
 *	proxy port --> HTTP --CONNECT--> CONNECTING --> OPENING --+--> RELAY
 *	                | ^                ^   |                  +--> HTTP --101--> RELAY
 *	                | +-absolute form--|---+                  +--> HANDSHAKE --> HTTP
 *	                +------------------+
 *	steered ---------------------------+            any stage --> ANSWER --> DONE
 *
 * A client of a published port goes through INBOUND to RELAY (inbound.h).
 *
 * An https:// URL in absolute form goes through HANDSHAKE and back to HTTP. A steered flow that is
 * denied waits in DENIED for what the client has to say. Where either side speaks HTTP/2, HANDSHAKE
 * leads to STREAMS or HTTP, and the flow passes to a connection in PARKED (streams.h, pool.h).
 * A flow that may get a warm connection passes OPENING and HANDSHAKE with no server, and gets one
 * from a pool for its first request.
 *
 * Every event runs the current stage until it has to wait. A stage returns true to be run again, as
 * it does after moving to another. Nothing but conn.c's run() frees a connection.
 *
 * Bytes of the sandbox's reach a server only through conn_send() and conn_send_head(), which keep
 * the budgets, and only from RELAY and HTTP, which no connection enters before its protocol check.
 */
#pragma once

#include "gateway/worker/client/exchange.h"
#include "gateway/worker/io/socket_memory.h"
#include "gateway/worker/upstream/flow.h"

/* For each of: a request's head, the look-up and the dial, a ClientHello, a TLS handshake. */
#define CONN_HANDSHAKE_MS 30000

enum stage {
	STAGE_HTTP, /* exchange.c */
	STAGE_CONNECTING,
	STAGE_DENIED, /* a steered flow, whose record waits for a request line */
	STAGE_OPENING, /* protocol_check.c */
	STAGE_HANDSHAKE, /* protocol_check.c */
	STAGE_INBOUND, /* inbound.c */
	STAGE_RELAY,
	STAGE_STREAMS, /* streams.c */
	STAGE_PARKED, /* parked.c */
	STAGE_ANSWER, /* error_response.c */
	STAGE_DONE,
};

enum role {
	ROLE_PROXY, /* its requests are addressed to us, and each names its destination */
	ROLE_TUNNEL, /* after CONNECT */
	ROLE_TRANSPARENT,
};

struct conn {
	LIST_ENTRY(conn) link;
	enum stage stage;
	enum role role;
	bool unheard; /* on the proxy port, and has made no request yet */
	bool greeted; /* its CONNECT has been answered */
	bool deferred; /* see conn_defer() */
	bool unasked; /* ANSWER: holds its answer until a request begins */
	bool unclean; /* ANSWER: passes on a TLS stream that ended without close_notify */
	bool began_tls; /* OPENING */
	bool opaque; /* OPENING: what it sent did not turn into TLS or HTTP in time */
	uint8_t way; /* INBOUND: how many of inbound_ways have been tried */
	uint32_t need; /* OPENING: bytes that it takes to parse any further */
	uint32_t held; /* its share of proxy->held */
	struct socket_share share;
	uint64_t deadline_ms; /* 0 for none */
	uint64_t active_ms, active_bytes; /* when the sweep last saw its byte count change */
	struct conn_waiters {
		struct rate_waiter to_send, to_receive;
	} * waiters; /* NULL until `limit rate` first holds it up */
	struct peer client;
	struct flow flow;
	struct exchange *exchange; /* never NULL */
	struct pooled *pooled; /* NULL unless it has a pool, or keeps a warm connection */
};

/* Takes fd. */
void conn_accept(struct proxy *proxy, int fd, bool steered);
void conn_accept_inbound(struct proxy *proxy, int fd, const union ip_socket *from, uint16_t port);

/* Keeps the sweep going, which minds every connection's deadlines. */
void conn_wake_sweep(struct proxy *proxy);

/* Each of these three may free the connection. Only a `thorough` sweep asks the kernel. */
void conn_sweep(struct conn *conn, uint64_t now_ms, bool thorough);
void conn_judge_again(struct conn *conn);
void conn_cut(struct conn *conn);

/* Whether all that the client sent, and its end, has been passed on. */
bool conn_is_settled(const struct conn *conn);

/* The rest is for the stages. Those that return bool return true, for `return conn_enter(...)`. */

/* One that has no client and no flow. It runs when its flow's `wake` is called. */
struct conn *conn_new(struct proxy *proxy);

bool conn_enter(struct conn *conn, enum stage stage, uint64_t patience_ms);

/* Has the stage run again after the other events of this turn. Returns false. */
bool conn_defer(struct conn *conn);

/* Ends the flow that there is, and opens one to this destination. */
bool conn_connect(struct conn *conn, const struct destination *to);

/* Closes both sides now. With an `error` they see a reset. */
bool conn_end(struct conn *conn, const char *error, const char *detail);
bool conn_end_at_limit(struct conn *conn, const char *limit);

/* Logs a denial for conn->flow.to, with the program that made the attempt. `request` may be NULL.
 */
void conn_log_denial(struct conn *conn, struct record *facts, const struct denial *denial,
		     const struct judged_request *request);

/*
 * The same for a client of the proxy port that has named no destination, with the request line that
 * `sent` may hold. `raw` is NULL, or what should have been a name.
 */
void conn_deny_unnamed(struct conn *conn, const struct denial *denial, struct cursor sent,
		       const struct cursor *raw);

/*
 * relay_move() towards the server and towards the client; each counts *left down. When conn_send()
 * meets the end of a budget, it ends the connection and returns IO_WAIT.
 */
must_check enum io conn_send(struct conn *conn, uint64_t *left);
must_check enum io conn_receive(struct conn *conn, uint64_t *left);

/* For bytes that do not pass conn_receive(): true if they must wait, and the stage is run again. */
must_check bool conn_receiving_waits(struct conn *conn);

/*
 * Counts the head that is queued, if no filter holds it, and hands it to the server's side. False
 * if it waits for `limit rate`, or if a budget was spent meanwhile and the connection has ended.
 * conn_send() begins with this.
 */
bool conn_send_head(struct conn *conn);
