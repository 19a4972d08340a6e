/*
 * The seccomp filter of a confined process. Any call that is not listed kills it. Besides its own
 * list, each may run an event loop, use memory and receive. None can run a program, make a process,
 * or signal another one, and only the ident process can open a file.
 */
#pragma once

#include <seccomp.h>
#include <stdbool.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/error.h"

#define CALL_HAS(argument, mask, value)                   \
	{                                                 \
		argument, SCMP_CMP_MASKED_EQ, mask, value \
	}
#define CALL_IS(argument, value) CALL_HAS(argument, UINT32_MAX, value)
#define CALL_IS_TYPE(type) CALL_HAS(1, UINT32_MAX & ~(SOCK_NONBLOCK | SOCK_CLOEXEC), type)

/* Allows the call when all of the conditions hold. */
struct call_rule {
	int call;
	unsigned int count;
	struct scmp_arg_cmp conditions[3];
};

struct call_filter {
	const int *allowed;
	size_t allowed_count;
	const struct call_rule *narrowed;
	size_t narrowed_count;
	bool opens_files; /* as far as its own list says */
};

/* Sets no_new_privs too. */
must_check int call_filter_load(const struct call_filter *filter, struct error *err);

/*
 * For the monitor, of a child that it has not yet reaped. Says that it died and, if the filter is
 * the cause, names the call and returns true.
 */
bool call_filter_explain_death(pid_t pid, const char *who, struct error *why);
