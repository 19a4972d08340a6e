/* The cause and the cure of what went wrong, for the closing lines and for our own answers. */
#pragma once

#include "gateway/worker/verdict/attempt.h"

#define HINT_TRUST_CURE                                                                          \
	"have it trust the file that $SSL_CERT_FILE names in the sandbox, or remove the host's " \
	"methods=, paths=, inspect and secret"

/* Counts a denial in the tally. `to` and `request` may be NULL. */
void hint_denial(struct proxy *proxy, const struct denial *denial, const struct destination *to,
		 const struct judged_request *request, uint64_t count);

/* Notes an allowed name whose look-up gave no address, so that no connection will follow. */
void hint_unresolved(struct proxy *proxy, const struct name *name, const struct answer *answer);

/* The `detail` for such an answer. */
const char *hint_why_unresolved(const struct answer *answer);

/* These append whole lines to the body of a 403, and of a 502 or 504. */
void hint_answer_denial(struct proxy *proxy, const struct destination *to,
			const struct denial *denial, const struct judged_request *request,
			struct buffer *body);
void hint_answer_failure(const char *error, const char *detail, struct buffer *body);

/* The cause and the cure, from the fields of a `close` record. The caller frees them. */
must_check char *hint_describe_failure(const char *error, const char *detail);
must_check char *hint_describe_close(const struct proxy *proxy, const char *error,
				     const char *detail);

/* How the closing lines name those who came to a published port, and why some were denied. */
struct destination_text hint_inbound_target(uint16_t port);
void hint_inbound_denial(struct proxy *proxy, const struct denial *denial, uint16_t port);
