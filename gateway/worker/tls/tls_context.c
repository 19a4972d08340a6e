/*
 * A client resumes its session by a ticket, which holds for one host. For servers see resumption.h.
 *
 * OpenSSL reads no file here. Its configuration is never loaded, its default provider is built in,
 * and confine_detach() has made libc load its time zone.
 */
#include "gateway/worker/tls/tls_context.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <sys/param.h>

#include "base/units.h"
#include "gateway/shared/log/log_signature.h"
#include "gateway/worker/tls/root_store.h"

/* 112 bits: no RSA key below 2048 bits, and no SHA-1 signature. */
#define SECURITY_LEVEL 2

/* As browsers have it. OpenSSL's own first choice takes a third longer for each byte. */
#define CIPHER_SUITES "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256"

static const uint8_t alpn_http11[] = "\x08http/1.1", alpn_both[] = "\x02h2\x08http/1.1";

struct tls_context {
	struct issuer *issuer; /* NULL if it only verifies */
	SSL_CTX *accepting, *connecting;
	bool has_contexts;
	const struct bundle *unread_roots;
	struct buffer roots; /* PEM that is not yet in `store` */
	struct root_store *store;
};

/* RFC 7301 3.2. A client that offers only HTTP/1.0 gets no answer, and goes on. */
static int choose_protocol(SSL *tls, const uint8_t **chosen, uint8_t *chosen_size,
			   const uint8_t *offers, unsigned int offers_size, void *context)
{
	struct cursor list = cursor_of(offers, offers_size), offer;
	int result = SSL_TLSEXT_ERR_ALERT_FATAL;

	(void)tls;
	(void)context;
	while (cursor_vector(&list, 1, &offer)) {
		if (cursor_is(offer, "h2") || cursor_is(offer, "http/1.1")) {
			*chosen = offer.data;
			*chosen_size = (uint8_t)offer.size;
			result = SSL_TLSEXT_ERR_OK;
		}
		if (cursor_is(offer, "h2"))
			break;
		if (cursor_is(offer, "http/1.0") && result != SSL_TLSEXT_ERR_OK)
			result = SSL_TLSEXT_ERR_NOACK;
	}
	return result;
}

/*
 * SSL_read() returns only for data, so a peer that sent nothing but key updates could keep the
 * event loop inside it. Each message takes a tick, and one that runs too far ahead of the clock is
 * read no more.
 */
static void ration_messages(int sent, int version, int type, const void *bytes, size_t size,
			    SSL *tls, void *context)
{
	uintptr_t now, spent_until;

	if (sent || type != SSL3_RT_HANDSHAKE)
		return;
	now = units_now_ms() / (1000 / TLS_MESSAGE_RATE);
	spent_until = MAX((uintptr_t)SSL_get_app_data(tls), now) + 1;
	SSL_set_app_data(tls, (void *)spent_until); /* NOLINT(performance-no-int-to-ptr) */
	if (spent_until - now > TLS_MESSAGE_BURST)
		SSL_set_shutdown(tls, SSL_get_shutdown(tls) | SSL_RECEIVED_SHUTDOWN);
}

static bool configure(SSL_CTX *context)
{
	if (!context)
		return false;
	SSL_CTX_set_security_level(context, SECURITY_LEVEL);
	SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
	SSL_CTX_set_msg_callback(context, ration_messages);
	SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
	SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_ENABLE_PARTIAL_WRITE |
					  SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
					  SSL_MODE_NO_AUTO_CHAIN);
	return SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) &&
	       SSL_CTX_set_ciphersuites(context, CIPHER_SUITES) &&
	       SSL_CTX_set_num_tickets(context, 0);
}

static bool make_contexts(struct tls_context *tls_context)
{
	SSL_CTX_free(tls_context->accepting);
	SSL_CTX_free(tls_context->connecting);
	tls_context->accepting = SSL_CTX_new(TLS_server_method());
	tls_context->connecting = SSL_CTX_new(TLS_client_method());
	if (!configure(tls_context->accepting) || !configure(tls_context->connecting))
		return false;
	SSL_CTX_set_options(tls_context->accepting,
			    SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_PRIORITIZE_CHACHA);
	SSL_CTX_set_alpn_select_cb(tls_context->accepting, choose_protocol, NULL);
	SSL_CTX_set_verify(tls_context->connecting, SSL_VERIFY_PEER, NULL);
	/* Any certificate that the user gave is trusted, a company's intermediate too. */
	return X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(tls_context->connecting),
					   X509_V_FLAG_PARTIAL_CHAIN) &&
	       SSL_CTX_set_alpn_protos(tls_context->connecting, alpn_http11,
				       sizeof(alpn_http11) - 1) == 0;
}

/* They take longer to make than the CA, so the task's start does not wait for them. */
static bool have_contexts(struct tls_context *tls_context)
{
	if (!tls_context->has_contexts)
		tls_context->has_contexts = OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG, NULL) &&
					    make_contexts(tls_context) && tls_memory();
	return tls_context->has_contexts;
}

struct tls_context *tls_context_new(const char *task, const struct pattern *patterns, size_t count,
				    bool dormant, const struct bundle *roots, struct error *err)
{
	struct issuer *issuer = issuer_new(task, patterns, count, dormant, err);
	struct tls_context *tls_context = issuer ? mem_alloc(sizeof(*tls_context)) : NULL;

	if (tls_context)
		*tls_context = (struct tls_context){ .issuer = issuer, .unread_roots = roots };
	return tls_context;
}

struct tls_context *tls_context_new_verifier(struct cursor roots)
{
	struct tls_context *tls_context = mem_alloc(sizeof(*tls_context));

	buffer_add_cursor(&tls_context->roots, roots);
	if (have_contexts(tls_context))
		return tls_context;
	ERR_clear_error();
	tls_context_free(tls_context);
	return NULL;
}

void tls_context_free(struct tls_context *tls_context)
{
	if (!tls_context)
		return;
	issuer_free(tls_context->issuer);
	buffer_free(&tls_context->roots);
	SSL_CTX_free(tls_context->connecting);
	SSL_CTX_free(tls_context->accepting);
	root_store_free(tls_context->store);
	free(tls_context);
}

void tls_context_certificate(const struct tls_context *tls_context, struct buffer *pem)
{
	buffer_add_cursor(pem, issuer_certificate(tls_context->issuer));
}

bool tls_context_covers(const struct tls_context *tls_context, const struct pattern *pattern)
{
	return tls_context && tls_context->issuer && issuer_covers(tls_context->issuer, pattern);
}

/* SSL_get_error() misreports every other connection while the error queue holds anything. */
static SSL *abandon(SSL *tls)
{
	SSL_free(tls);
	ERR_clear_error();
	return NULL;
}

static bool bind_tickets(SSL *tls, const struct destination *destination)
{
	uint8_t digest[SIGNATURE_DIGEST_SIZE];

	signature_digest(cursor_of_text(destination_format(destination).text), digest);
	return SSL_set_session_id_context(tls, digest, sizeof(digest));
}

SSL *tls_context_accept(struct tls_context *tls_context, const struct destination *destination)
{
	SSL *tls;

	if (!tls_context || !tls_context->issuer ||
	    !issuer_matches(tls_context->issuer, destination))
		return NULL;
	tls = have_contexts(tls_context) ? SSL_new(tls_context->accepting) : NULL;
	if (!tls || !issuer_certify(tls_context->issuer, destination, tls) ||
	    !bind_tickets(tls, destination))
		return abandon(tls);
	SSL_set_accept_state(tls);
	return tls;
}

/* RFC 9525 6.3: only subjectAltName counts. RFC 6066 3: an address is never sent as SNI. */
static bool expect_host(SSL *tls, const struct destination *destination)
{
	X509_VERIFY_PARAM *verify = SSL_get0_param(tls);
	const struct ip *address = &destination->address;
	struct name name = destination->name;

	if (!name.size)
		return X509_VERIFY_PARAM_set1_ip(verify, address->bytes, ip_size(address));
	X509_VERIFY_PARAM_set_hostflags(verify, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS |
							X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
	return X509_VERIFY_PARAM_set1_host(verify, name.text, name.size) &&
	       SSL_set_tlsext_host_name(tls, name.text);
}

SSL *tls_context_connect(struct tls_context *tls_context, const struct destination *destination)
{
	SSL *tls;

	if (!tls_context)
		return NULL;
	if (!have_contexts(tls_context))
		return abandon(NULL);
	if (tls_context->unread_roots &&
	    !bundle_read(tls_context->unread_roots, &tls_context->roots))
		return NULL;
	tls_context->unread_roots = NULL;
	if (tls_context->roots.size)
		tls_context->store =
			root_store_new(tls_context->connecting, buffer_view(&tls_context->roots));
	buffer_free(&tls_context->roots);
	tls = SSL_new(tls_context->connecting);
	if (!tls || !expect_host(tls, destination))
		return abandon(tls);
	SSL_set_connect_state(tls);
	return tls;
}

/* A leaf and a hello that go nowhere make OpenSSL look up most of its algorithms. */
void tls_context_prepare(struct tls_context *tls_context)
{
	struct destination nowhere = { .address.family = AF_INET };
	SSL *tls = tls_context_connect(tls_context, &nowhere);

	if (tls && tls_context->issuer && issuer_certify(tls_context->issuer, &nowhere, tls)) {
		SSL_set_bio(tls, mem_check(BIO_new(BIO_s_mem())), mem_check(BIO_new(BIO_s_null())));
		SSL_do_handshake(tls);
	}
	abandon(tls);
}

void tls_context_offer_http2(SSL *tls)
{
	if (SSL_set_alpn_protos(tls, alpn_both, sizeof(alpn_both) - 1))
		abort();
}

struct cursor tls_context_protocol(const SSL *tls)
{
	const uint8_t *name;
	unsigned int size;

	SSL_get0_alpn_selected(tls, &name, &size);
	return cursor_of(name, size);
}

bool tls_context_chose_http2(const SSL *tls)
{
	return cursor_is(tls_context_protocol(tls), "h2");
}

const char *tls_context_failure(const SSL *tls)
{
	long result = SSL_get_verify_result(tls);

	if (result != X509_V_OK)
		return X509_verify_cert_error_string(result);
	return "no handshake of TLS 1.2 or later was completed";
}
