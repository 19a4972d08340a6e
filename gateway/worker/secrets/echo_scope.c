#include "gateway/worker/secrets/echo_scope.h"

#include "base/memory.h"
#include "policy/terms/ports.h"

struct recipient {
	struct destination host;
	secret_set secrets;
};

/* A stream on port 80 that is open already can show what is later sent to port 443. */
static secret_set sent_by_policy(const struct secrets *secrets, const struct judge *judge,
				 const struct destination *to)
{
	struct destination usual = *to;
	secret_set sent = 0;

	usual.port = PORT_HTTPS;
	for (size_t i = 0; i < secrets->count; i++)
		if (judge_secret_anywhere(judge, secrets->items[i].name, to) ||
		    (to->port != usual.port &&
		     judge_secret_anywhere(judge, secrets->items[i].name, &usual)))
			sent |= (secret_set)1 << i;
	return sent;
}

/* Adds `secrets` to those of the host, and returns them all. */
static secret_set remember(struct echo_scope *scope, const struct destination *to,
			   secret_set secrets)
{
	for (size_t i = 0; i < scope->count; i++)
		if (destination_same_host(&scope->recipients[i].host, to))
			return scope->recipients[i].secrets |= secrets;
	if (scope->count == ECHO_HOSTS_MAX) {
		scope->everywhere |= secrets;
	} else if (secrets) {
		scope->recipients =
			mem_grow(scope->recipients, scope->count, sizeof(*scope->recipients));
		scope->recipients[scope->count++] = (struct recipient){ *to, secrets };
	}
	return secrets;
}

struct masker echo_scope_masker(struct echo_scope *scope, const struct secrets *secrets,
				const struct judge *judge, const struct destination *to)
{
	secret_set wanted;

	if (!secrets || !secrets->count)
		return (struct masker){ NULL };
	wanted = remember(scope, to, sent_by_policy(secrets, judge, to));
	wanted |= scope->everywhere;
	if (wanted && !scope->needles)
		scope->needles = needles_new(secrets);
	return (struct masker){ scope->needles, wanted };
}
