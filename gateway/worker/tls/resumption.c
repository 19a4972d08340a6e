#include "gateway/worker/tls/resumption.h"

#include <openssl/ssl.h>

#include "base/memory.h"
#include "base/units.h"
#include "gateway/worker/tls/tls_context.h"

struct saved {
	struct destination to;
	SSL_SESSION *session;
	uint64_t verified_ms;
};

/* A ring. */
static struct saved *sessions[RESUMPTION_MAX];
static size_t next_place;
static int destination_index = -1;

static struct saved **find(const struct destination *to)
{
	for (size_t i = 0; i < RESUMPTION_MAX; i++)
		if (sessions[i] && sessions[i]->to.port == to->port &&
		    destination_same_host(&sessions[i]->to, to))
			return &sessions[i];
	return NULL;
}

static void drop(struct saved **place)
{
	if (!place || !*place)
		return;
	SSL_SESSION_free((*place)->session);
	free(take_pointer(place));
}

void resumption_forget(const struct destination *to)
{
	drop(find(to));
}

/*
 * OpenSSL spoils the session of a connection that ends without a closing alert, so each connection
 * has a copy. A session holds the server's whole chain, which is why it must not add to a shortage.
 */
static int save(SSL *tls, SSL_SESSION *session)
{
	const struct destination *to = SSL_get_ex_data(tls, destination_index);
	struct saved **place = find(to);
	uint64_t verified_ms =
		place && SSL_session_reused(tls) ? (*place)->verified_ms : units_now_ms();

	if (!place && SSL_session_reused(tls))
		return 0;
	place = place ?: &sessions[next_place++ % RESUMPTION_MAX];
	drop(place);
	if (tls_memory() > TLS_MEMORY_MAX / 4)
		return 0;
	*place = mem_alloc(sizeof(**place));
	**place = (struct saved){ *to, mem_check(SSL_SESSION_dup(session)), verified_ms };
	return 0;
}

static bool is_current(const struct saved *saved)
{
	const X509 *certificate = SSL_SESSION_get0_peer(saved->session);

	return units_now_ms() - saved->verified_ms < RESUMPTION_MS && certificate &&
	       X509_cmp_current_time(X509_get0_notAfter(certificate)) > 0;
}

void resumption_offer(SSL *tls, const struct destination *to)
{
	SSL_CTX *context = SSL_get_SSL_CTX(tls);
	struct saved **place = find(to);
	SSL_SESSION *copy;

	if (destination_index < 0)
		destination_index = SSL_get_ex_new_index(0, NULL, NULL, NULL, NULL);
	if (!SSL_set_ex_data(tls, destination_index, (void *)to))
		abort();
	SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL);
	SSL_CTX_sess_set_new_cb(context, save);
	if (!place || !is_current(*place))
		return;
	copy = mem_check(SSL_SESSION_dup((*place)->session));
	SSL_set_session(tls, copy);
	SSL_SESSION_free(copy);
}
