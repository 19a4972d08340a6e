/*
 * The monitor's hold on the dialler. All that it may send is one empty reply to each request, or
 * its last words. For anything else, and for silence, it is killed and the task fails.
 */
#pragma once

#include <event2/event.h>

#include "gateway/monitor/plan.h"
#include "gateway/shared/channel.h"
#include "gateway/shared/dialler_plan.h"

struct dialler_hold;

/*
 * Forks the dialler, so the caller must still be in the uplink's network namespace. Sets *worker to
 * the socket for the worker. `failed` is called once at most. `inward` may be NULL.
 */
must_check struct dialler_hold *
supervise_dialler_start(struct plan *plan, const struct dialler_inward *inward, int *worker,
			void (*failed)(void *context, const char *why), void *context,
			struct error *err);

/* From then on its end is noticed between requests too. */
void supervise_dialler_watch(struct dialler_hold *hold, struct event_base *base);

/* A message that has no reply. */
void supervise_dialler_tell(struct dialler_hold *hold, enum message_type type, struct cursor body);

must_check int supervise_dialler_ask(struct dialler_hold *hold, enum message_type type,
				     struct cursor body, struct error *err);

/* Sends an inward dialler into its namespace, and waits until it is confined. Returns its pid. */
must_check pid_t supervise_dialler_place(struct dialler_hold *hold, int netns, struct error *err);

/* Kills the dialler without waiting, once nothing more is to be dialled. */
void supervise_dialler_dismiss(struct dialler_hold *hold);

/* Kills and reaps it. Takes NULL. */
void supervise_dialler_free(struct dialler_hold *hold);
