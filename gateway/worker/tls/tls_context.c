/*
 * There are two keys: the CA's, and one that every leaf shares, so a new host costs one signature.
 * A client's session is never resumed, and a server's only by resumption.h.
 *
 * OpenSSL reads no file here. Its configuration is never loaded, its default provider is built in,
 * and confine_detach() has made libc load its time zone.
 */
#include "gateway/worker/tls/tls_context.h"

#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/units.h"
#include "gateway/worker/tls/ca.h"

/* 112 bits: no RSA key below 2048 bits, and no SHA-1 signature. */
#define SECURITY_LEVEL 2
#define CA_TEXT_MAX (64 << 20)

static const uint8_t alpn_http11[] = "\x08http/1.1", alpn_both[] = "\x02h2\x08http/1.1";

struct leaf {
	struct destination destination;
	X509 *certificate;
};

struct tls_context {
	struct pattern *patterns;
	size_t pattern_count;
	EVP_PKEY *root_key, *leaf_key;
	X509 *root;
	SSL_CTX *accepting, *connecting;
	bool has_contexts;
	struct buffer root_pem, key_pem; /* the key only while it is dormant */
	const struct bundle *unread_roots;
	struct buffer roots; /* PEM that is not yet in the store of `connecting` */
	struct leaf leaves[TLS_LEAVES_MAX]; /* a ring: the oldest makes way */
	size_t next_leaf;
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
	SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
	SSL_CTX_set_msg_callback(context, ration_messages);
	SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
	SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_ENABLE_PARTIAL_WRITE |
					  SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
					  SSL_MODE_NO_AUTO_CHAIN);
	return SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) &&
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
	SSL_CTX_set_alpn_select_cb(tls_context->accepting, choose_protocol, NULL);
	SSL_CTX_set_verify(tls_context->connecting, SSL_VERIFY_PEER, NULL);
	/* Any certificate that the user gave is trusted, a company's intermediate too. */
	return X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(tls_context->connecting),
					   X509_V_FLAG_PARTIAL_CHAIN) &&
	       SSL_CTX_set_alpn_protos(tls_context->connecting, alpn_http11,
				       sizeof(alpn_http11) - 1) == 0;
}

static bool wake(struct tls_context *tls_context)
{
	struct cursor root = buffer_view(&tls_context->root_pem);
	struct cursor key = buffer_view(&tls_context->key_pem);
	BIO *root_text = mem_check(BIO_new_mem_buf(root.data, (int)root.size));
	BIO *key_text = mem_check(BIO_new_mem_buf(key.data, (int)key.size));
	bool awake = PEM_read_bio_X509(root_text, &tls_context->root, NULL, NULL) &&
		     PEM_read_bio_PrivateKey(key_text, &tls_context->root_key, NULL, NULL);

	BIO_free(root_text);
	BIO_free(key_text);
	if (awake)
		buffer_free(&tls_context->key_pem);
	return awake;
}

/* They take longer to make than the CA, so the task's start does not wait for them. */
static bool have_contexts(struct tls_context *tls_context)
{
	if (!tls_context->has_contexts)
		tls_context->has_contexts = OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG, NULL) &&
					    (!tls_context->key_pem.size || wake(tls_context)) &&
					    make_contexts(tls_context) && tls_memory();
	return tls_context->has_contexts;
}

/* Frees `memory`. */
static void take_text(BIO *memory, int written, struct buffer *out)
{
	char *text = NULL;
	long size = written ? BIO_get_mem_data(memory, &text) : 0;

	buffer_add(out, mem_check(text), (size_t)size);
	BIO_free(memory);
}

static int make_root(struct tls_context *tls_context, const char *task, struct error *err)
{
	const char *cause;
	BIO *text;

	if (OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, NULL) &&
	    (tls_context->root_key = EVP_EC_gen("P-256")))
		tls_context->root = ca_make_root(task, tls_context->root_key, tls_context->patterns,
						 tls_context->pattern_count);
	if (!tls_context->root) {
		cause = ERR_reason_error_string(ERR_peek_error());
		ERR_clear_error();
		return error_set(err, "cannot make the task's CA: %s", cause ?: "OpenSSL failed");
	}
	text = mem_check(BIO_new(BIO_s_mem()));
	take_text(text, PEM_write_bio_X509(text, tls_context->root), &tls_context->root_pem);
	return 0;
}

/* Writes the certificate and the key, each with a NUL after it. */
static _Noreturn void make_root_for_parent(struct tls_context *tls_context, const char *task,
					   int parent)
{
	struct buffer *out = &tls_context->root_pem;
	struct error unsaid;
	BIO *text;

	if (make_root(tls_context, task, &unsaid) < 0)
		_exit(1);
	text = mem_check(BIO_new(BIO_s_mem()));
	buffer_add(out, "", 1);
	take_text(text,
		  PEM_write_bio_PrivateKey(text, tls_context->root_key, NULL, NULL, 0, NULL, NULL),
		  out);
	buffer_add(out, "", 1);
	_exit(file_write_all(parent, buffer_view(out)) < 0);
}

static bool make_root_in_child(struct tls_context *tls_context, const char *task)
{
	auto_buffer struct buffer answer = { 0 };
	int ends[2] = { -1, -1 };
	pid_t child = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
	struct cursor rest, root, key;
	struct error unsaid;
	bool heard;

	if (child == 0) {
		close(ends[0]);
		make_root_for_parent(tls_context, task, ends[1]);
	}
	cleanup_close(&ends[1]);
	heard = child > 0 && file_read_fd(ends[0], "the CA", CA_TEXT_MAX, &answer, &unsaid) == 0;
	cleanup_close(&ends[0]);
	if (child > 0)
		TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
	rest = buffer_view(&answer);
	if (!heard || !cursor_until(&rest, '\0', &root) || !cursor_until(&rest, '\0', &key))
		return false;
	buffer_add_cursor(&tls_context->root_pem, root);
	buffer_add_cursor(&tls_context->key_pem, key);
	return true;
}

static struct tls_context *new_for_patterns(const struct pattern *patterns, size_t count)
{
	struct tls_context *tls_context = mem_alloc(sizeof(*tls_context));

	tls_context->patterns = mem_resize(NULL, count + 1, sizeof(*patterns));
	for (size_t i = 0; i < count; i++)
		tls_context->patterns[tls_context->pattern_count++] = patterns[i];
	return tls_context;
}

struct tls_context *tls_context_new(const char *task, const struct pattern *patterns, size_t count,
				    struct cursor roots, struct error *err)
{
	struct tls_context *tls_context = new_for_patterns(patterns, count);

	buffer_add_cursor(&tls_context->roots, roots);
	if (make_root(tls_context, task, err) == 0)
		return tls_context;
	tls_context_free(tls_context);
	return NULL;
}

/* If the child fails, trying here either works or finds the cause. */
struct tls_context *tls_context_new_dormant(const char *task, const struct pattern *patterns,
					    size_t count, const struct bundle *roots,
					    struct error *err)
{
	struct tls_context *tls_context = new_for_patterns(patterns, count);

	tls_context->unread_roots = roots;
	if (make_root_in_child(tls_context, task) || make_root(tls_context, task, err) == 0)
		return tls_context;
	tls_context_free(tls_context);
	return NULL;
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
	for (size_t i = 0; i < TLS_LEAVES_MAX; i++)
		X509_free(tls_context->leaves[i].certificate);
	buffer_free(&tls_context->roots);
	buffer_free(&tls_context->root_pem);
	buffer_free(&tls_context->key_pem);
	SSL_CTX_free(tls_context->connecting);
	SSL_CTX_free(tls_context->accepting);
	X509_free(tls_context->root);
	EVP_PKEY_free(tls_context->leaf_key);
	EVP_PKEY_free(tls_context->root_key);
	free(tls_context->patterns);
	free(tls_context);
}

void tls_context_certificate(const struct tls_context *tls_context, struct buffer *pem)
{
	buffer_add_cursor(pem, buffer_view(&tls_context->root_pem));
}

static bool one_covers(const struct tls_context *tls_context, const struct pattern *pattern)
{
	for (size_t i = 0; i < tls_context->pattern_count; i++)
		if (pattern_covers(&tls_context->patterns[i], pattern))
			return true;
	return false;
}

bool tls_context_covers(const struct tls_context *tls_context, const struct pattern *pattern)
{
	struct pattern exact = *pattern, below = *pattern;

	if (!tls_context)
		return false;
	if (pattern->kind != PATTERN_TREE)
		return one_covers(tls_context, pattern);
	exact.kind = PATTERN_EXACT;
	below.kind = PATTERN_BELOW;
	return one_covers(tls_context, &exact) && one_covers(tls_context, &below);
}

static bool matches(const struct tls_context *tls_context, const struct destination *destination)
{
	for (size_t i = 0; i < tls_context->pattern_count; i++)
		if (pattern_matches(&tls_context->patterns[i], destination))
			return true;
	return false;
}

/* Owned by the cache. A connection holds a reference of its own. */
static X509 *leaf_for(struct tls_context *tls_context, const struct destination *destination)
{
	struct leaf *leaf;

	for (size_t i = 0; i < TLS_LEAVES_MAX; i++) {
		leaf = &tls_context->leaves[i];
		if (leaf->certificate && destination_same_host(&leaf->destination, destination))
			return leaf->certificate;
	}
	leaf = &tls_context->leaves[tls_context->next_leaf++ % TLS_LEAVES_MAX];
	X509_free(leaf->certificate);
	leaf->destination = *destination;
	leaf->certificate = ca_make_leaf(tls_context->root, tls_context->root_key,
					 tls_context->leaf_key, destination);
	return leaf->certificate;
}

/* SSL_get_error() misreports every other connection while the error queue holds anything. */
static SSL *abandon(SSL *tls)
{
	SSL_free(tls);
	ERR_clear_error();
	return NULL;
}

SSL *tls_context_accept(struct tls_context *tls_context, const struct destination *destination)
{
	X509 *leaf;
	SSL *tls;

	if (!tls_context || !matches(tls_context, destination))
		return NULL;
	if (!have_contexts(tls_context) ||
	    (!tls_context->leaf_key && !(tls_context->leaf_key = EVP_EC_gen("P-256"))))
		return abandon(NULL);
	leaf = leaf_for(tls_context, destination);
	tls = SSL_new(tls_context->accepting);
	if (!leaf || !tls || SSL_use_cert_and_key(tls, leaf, tls_context->leaf_key, NULL, 1) != 1)
		return abandon(tls);
	SSL_set_accept_state(tls);
	return tls;
}

/* A certificate that cannot be read is not trusted, and does not hide those after it. */
static void load_roots(struct tls_context *tls_context)
{
	struct cursor pem = buffer_view(&tls_context->roots);
	X509_STORE *store = SSL_CTX_get_cert_store(tls_context->connecting);
	BIO *input = mem_check(BIO_new_mem_buf(pem.data, (int)pem.size));

	for (int before = INT_MAX; BIO_pending(input) < before;) {
		X509 *root;

		before = BIO_pending(input);
		/* The empty password keeps OpenSSL from asking a terminal for one. */
		root = PEM_read_bio_X509_AUX(input, NULL, NULL, (char[]){ "" });
		if (root)
			X509_STORE_add_cert(store, root);
		X509_free(root);
	}
	ERR_clear_error();
	BIO_free(input);
	buffer_free(&tls_context->roots);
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
		load_roots(tls_context);
	tls = SSL_new(tls_context->connecting);
	if (!tls || !expect_host(tls, destination))
		return abandon(tls);
	SSL_set_connect_state(tls);
	return tls;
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
