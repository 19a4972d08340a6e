/* The system calls that go to the keeper. */
#pragma once

#include <seccomp.h>

#include "base/error.h"

struct keeper;

/* Has the filter stop them. */
must_check int calls_add_rules(scmp_filter_ctx filter, struct error *err);

/* Serves the call that waits at the listener. One that is not in the table goes on to the stub. */
void calls_serve(struct keeper *keeper);

/* Serves the postponed calls again, if that is due. Returns a timeout for poll(). */
int calls_resume(struct keeper *keeper);
