/*
 * The denial of a flow, from the verdict to its record. A plain HTTP request says what was wanted
 * there, so the `connect` record waits for the request line and carries it: still one record, and
 * one attempt.
 */
#pragma once

#include "gateway/worker/io/peer.h"
#include "gateway/worker/verdict/attempt.h"

/* How long a transparent client has to begin: on port 80, and where it may never speak first. */
#define PENDING_DENIAL_HTTP_MS 2000
#define PENDING_DENIAL_OTHER_MS 200

/* Distinct requests that are described for one destination; the rest fold into its own count. */
#define PENDING_DENIAL_BURST 2000
#define PENDING_DENIAL_RATE 10 /* ...and how many of them grow back in a second */

struct pending_denial;

/* Keeps copies, so a reload cannot take the rule away. */
must_check struct pending_denial *pending_denial_new(const struct record *facts,
						     const struct denial *denial);

/* Reads on, and says whether a request line may yet come that is not whole. */
must_check bool pending_denial_awaits_request(struct peer *client);

/* Logs it and frees it. `sent` is what the client has sent, which may be anything. Takes NULL. */
void pending_denial_log(struct pending_denial *pending_denial, struct proxy *proxy,
			const struct destination *to, struct cursor sent);
