#include "gateway/worker/tls/resumption.h"

#include <openssl/ssl.h>
#include <sys/param.h>

#include "base/memory.h"
#include "base/units.h"
#include "gateway/worker/tls/tls_context.h"

/* Of the handshake that verified the server. */
struct proof {
	uint64_t made_ms;
	time_t expires; /* with the first certificate of its chain to do so, the root included */
};

struct saved {
	struct destination to;
	SSL_SESSION *session;
	struct proof proof;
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

static struct proof proof_of(const SSL *tls)
{
	STACK_OF(X509) *chain = SSL_get0_verified_chain(tls);
	time_t now = time(NULL), left = chain ? RESUMPTION_MS / 1000 : 0;

	for (int i = 0; i < sk_X509_num(chain); i++) {
		int days, seconds;

		if (!ASN1_TIME_diff(&days, &seconds, NULL,
				    X509_get0_notAfter(sk_X509_value(chain, i))))
			left = 0;
		else if (days <= 0)
			left = days ? 0 : MIN(left, seconds);
	}
	return (struct proof){ units_now_ms(), now + left };
}

/*
 * OpenSSL spoils the session of a connection that ends without a closing alert, so each connection
 * has a copy. A session holds the server's whole chain, which is why it must not add to a shortage.
 */
static int save(SSL *tls, SSL_SESSION *session)
{
	const struct destination *to = SSL_get_ex_data(tls, destination_index);
	struct saved **place = to ? find(to) : NULL;
	struct proof proof = place && SSL_session_reused(tls) ? (*place)->proof : proof_of(tls);

	if (!to || (!place && SSL_session_reused(tls)))
		return 0;
	place = place ?: &sessions[next_place++ % RESUMPTION_MAX];
	drop(place);
	if (tls_memory() > TLS_MEMORY_MAX / 4)
		return 0;
	*place = mem_alloc(sizeof(**place));
	**place = (struct saved){ *to, mem_check(SSL_SESSION_dup(session)), proof };
	return 0;
}

static bool is_current(const struct proof *proof)
{
	return units_now_ms() - proof->made_ms < RESUMPTION_MS && time(NULL) < proof->expires;
}

bool resumption_offer(SSL *tls, const struct destination *to)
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
	if (!place || !is_current(&(*place)->proof))
		return false;
	copy = mem_check(SSL_SESSION_dup((*place)->session));
	SSL_set_session(tls, copy);
	SSL_SESSION_free(copy);
	return true;
}
