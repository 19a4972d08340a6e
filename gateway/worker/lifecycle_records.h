/* The records about the task itself: `start`, `policy`, `checkpoint` and `end`. */
#pragma once

#include "gateway/shared/channel.h"
#include "gateway/shared/worker_plan.h"
#include "gateway/worker/proxy.h"

void lifecycle_record_start(struct proxy *proxy, const struct worker_plan *plan, const char *node);

/* False if the log is full. The record may use the room that this policy's `limit log` adds. */
must_check bool lifecycle_record_policy(struct proxy *proxy, const struct judge *next,
					const json_t *labels);

/* Writes the counts that are being held, and then a checkpoint if anything has happened since
 * *last. */
bool lifecycle_record_checkpoint(struct proxy *proxy, const uint64_t counters[FENCE_REFUSAL_COUNT],
				 uint64_t *last);

/* Cuts the network, and appends the record's line to `copy`. */
void lifecycle_record_end(struct proxy *proxy, const struct message_end *end, struct buffer *copy);

/* From MESSAGE_EXEC. False if the log is too full. */
bool lifecycle_record_exec(struct proxy *proxy, struct cursor message);
