/*
 * The denial of a flow, from the verdict to its record. A plain HTTP request says what was wanted
 * there, so the `connect` record waits for the request line and carries it: still one record, and
 * one attempt.
 */
#pragma once

#include "gateway/worker/io/peer.h"
#include "gateway/worker/verdict/attempt.h"

/* How long a transparent client has to begin: on port 80, and where it may never speak first. */
#define REFUSAL_HTTP_MS 2000
#define REFUSAL_OTHER_MS 200

/* Distinct requests that are described for one destination; the rest fold into its own count. */
#define REFUSAL_BURST 2000
#define REFUSAL_RATE 10 /* ...and how many of them grow back in a second */

struct refusal;

/* Keeps copies, so a reload cannot take the rule away. */
must_check struct refusal *refusal_new(const struct record *facts, const struct denial *denial);

/* Reads on, and says whether a request line may yet come that is not whole. */
must_check bool refusal_awaits_request(struct peer *client);

/* Logs it and frees it. `sent` is what the client has sent, which may be anything. Takes NULL. */
void refusal_log(struct refusal *refusal, struct proxy *proxy, const struct destination *to,
		 struct cursor sent);
