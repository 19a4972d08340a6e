/*
 * The one decision on an HTTP request. The worker, `policy explain`, `expect` and `policy replay`
 * all ask here, so they cannot disagree. It knows no version of HTTP, does no I/O, and allocates
 * and changes nothing. What a task has spent of its budgets is the worker's to add.
 */
#pragma once

#include "policy/overrides.h"

/* One place in a request where a secret's placeholder stands. */
struct secret_use {
	const char *name;
	unsigned int number; /* the caller's, below 32 */
	/* Whose value holds it; "?" and a parameter of the query; or empty, where none may enter.
	 */
	struct cursor header;
	const char *scope; /* or else it is the key id of a signature for this: see sigv4.h */
};

struct decision_request {
	const struct destination *to;
	struct judged_request sent; /* with the upgrade that would be passed on */
	struct overrides overrides; /* borrowed */
	bool verified_tls; /* it would leave inside TLS to a server that was verified */
	const struct secret_use *secrets;
	size_t secret_count;
	const struct strings *refs; /* that it pushes, as push.h names them; NULL if not read */
	const char *not_signed; /* why the task's AWS keys are not its one credential, or NULL */
};

struct decision {
	struct verdict verdict;
	struct judged_request reading; /* as sent, or the other reading that the rules refused */
	bool overridden; /* it is the latter */
	const char *detail; /* of a denial, or NULL */
	/* Bit N: secret N stands where it may not go. Set even if the rules deny the request. */
	uint32_t misused;
	bool needs_refs; /* `push=` applies: without the refs, an allow is not yet final */
	const char *refused_ref;
};

/* In order: the destination, the rules for each reading, the refs, and each use of a secret. */
struct decision decision_make(const struct judge *judge, const struct decision_request *request);
