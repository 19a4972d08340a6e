/*
 * Which program made an attempt. The worker asks the ident process and waits, so that the program
 * is still there: it has had no refusal yet.
 *
 * The sandbox can make the search slow, and the attempts many. So each kind of attempt has a share
 * of the worker's time, and past it goes without a name. No verdict and no record depends on one.
 */
#pragma once

#include "base/map.h"
#include "gateway/shared/ident_protocol.h"

#define OWNER_BURST_MS 1000 /* of waiting, before a kind is held to its share */
#define OWNER_HOSTS_MAX 4096 /* remembered; then all are new again */

enum owner_kind {
	OWNER_FIRST_FLOW,
	OWNER_CONNECTION, /* denied or held */
	OWNER_DNS,
	OWNER_PACKET,
	OWNER_RESERVE, /* for a host's first attempt, when a flood has spent the share of its kind
			*/
	OWNER_KIND_COUNT,
};

struct owners {
	int ident;
	bool late; /* an answer is still to come, which nobody waits for */
	uint64_t paid_until_ms[OWNER_KIND_COUNT];
	struct map hosts;
	struct process answer;
};

/* Each gives NULL if it is not known. The process is valid until the next call. */
const struct process *owner_of(struct owners *owners, enum owner_kind kind,
			       const struct destination *to, const struct ident_question *ends);
/* Of the other end of a connection that was accepted. OWNER_FIRST_FLOW looks once for each host. */
const struct process *owner_of_client(struct owners *owners, enum owner_kind kind,
				      const struct destination *to, int fd);

struct dns_question;
const struct process *owner_of_question(struct owners *owners, const struct dns_question *question);
