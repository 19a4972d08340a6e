/* OpenSSL's own reading of a ClientHello, for comparison with ours. It works in memory alone. */
#pragma once

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "gateway/worker/tls/client_hello.h"

enum comparison {
	OPENSSL_REFUSES,
	OPENSSL_AGREES,
	OPENSSL_DIFFERS,
};

struct comparing {
	const struct hello *ours;
	enum comparison result;
};

/* Called once OpenSSL has read all extensions, whether or not there was a name among them. */
static inline int openssl_on_name(SSL *tls, int *alert, void *unused)
{
	struct comparing *comparing = SSL_get_app_data(tls);
	const char *name = SSL_get_servername(tls, TLSEXT_NAMETYPE_host_name);
	const struct hello *ours = comparing->ours;
	bool same = name ? cursor_is(cursor_of(ours->raw, ours->raw_size), name)
			 : ours->kind == HELLO_NO_SNI;

	(void)unused;
	comparing->result = same ? OPENSSL_AGREES : OPENSSL_DIFFERS;
	*alert = SSL_AD_HANDSHAKE_FAILURE;
	return SSL_TLSEXT_ERR_ALERT_FATAL;
}

/* `ours` is what hello_parse() accepted. To wait for more than that is to differ. */
static inline enum comparison openssl_compare(struct cursor wire, const struct hello *ours)
{
	static SSL_CTX *context;
	struct comparing comparing = { ours, OPENSSL_REFUSES };
	BIO *input = BIO_new_mem_buf(wire.data, (int)wire.size);
	SSL *tls;

	if (!context) {
		context = SSL_CTX_new(TLS_server_method());
		SSL_CTX_set_security_level(context, 0);
		SSL_CTX_set_tlsext_servername_callback(context, openssl_on_name);
	}
	tls = SSL_new(context);
	BIO_set_mem_eof_return(input, -1);
	SSL_set_bio(tls, input, BIO_new(BIO_s_null()));
	SSL_set_app_data(tls, &comparing);
	if (SSL_get_error(tls, SSL_accept(tls)) == SSL_ERROR_WANT_READ)
		comparing.result = OPENSSL_DIFFERS;
	SSL_free(tls);
	ERR_clear_error();
	return comparing.result;
}
