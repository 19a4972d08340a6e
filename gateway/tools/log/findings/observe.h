/* Reduces a task's evidence to the observations by which it is compared with other tasks. */
#pragma once

#include "gateway/tools/log/findings/fleet.h"

/* Smaller differences are those of handshakes and headers. */
#define OBSERVE_UPLOAD_MIN 2000

/* Variants that are compared apart, since the plain form of the trait would hide in them. */
#define OBSERVE_CONNECTED "connected" /* many names, but of hosts in use, as of a CDN */
#define OBSERVE_RAPID "rapid" /* regular calls, but as in a loop of downloads */
#define OBSERVE_TRICKLE "in small flows" /* an upload */

void observe_task(struct fleet *fleet, struct profile *profile);
