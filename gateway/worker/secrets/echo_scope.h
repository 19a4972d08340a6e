/* Which secrets a host could repeat, and so which of its responses need a check. */
#pragma once

#include "gateway/worker/secrets/masker.h"
#include "policy/judge.h"

/* Past this many hosts that were sent secrets, every visible response is checked for those. */
#define ECHO_HOSTS_MAX 1024

/* Zeroed, it knows no host. */
struct echo_scope {
	struct needles *needles; /* made when they are first needed */
	struct recipient *recipients;
	size_t count;
	secret_set everywhere;
};

/*
 * A masker for a response from `to`, with no secrets if it needs no check. It has those that the
 * policy sends to the host, and those that the host may have got before, on any port and under any
 * policy.
 */
struct masker echo_scope_masker(struct echo_scope *scope, const struct secrets *secrets,
				const struct judge *judge, const struct destination *to);
