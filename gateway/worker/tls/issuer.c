#include "gateway/worker/tls/issuer.h"

#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <sys/wait.h>

#include "base/file.h"
#include "gateway/worker/tls/ca.h"

#define CA_TEXT_MAX (64 << 20)

struct leaf {
	struct destination destination;
	X509 *certificate;
};

struct issuer {
	struct pattern *patterns;
	size_t pattern_count;
	EVP_PKEY *root_key, *leaf_key;
	X509 *root;
	struct buffer root_pem, key_pem; /* the key only while it is dormant */
	struct leaf leaves[TLS_LEAVES_MAX]; /* a ring: the oldest makes way */
	size_t next_leaf;
};

/* Frees `memory`. */
static void take_text(BIO *memory, int written, struct buffer *out)
{
	char *text = NULL;
	long size = written ? BIO_get_mem_data(memory, &text) : 0;

	buffer_add(out, mem_check(text), (size_t)size);
	BIO_free(memory);
}

static int make_root(struct issuer *issuer, const char *task, struct error *err)
{
	const char *cause;
	BIO *text;

	if (OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, NULL) &&
	    (issuer->root_key = EVP_EC_gen("P-256")))
		issuer->root = ca_make_root(task, issuer->root_key, issuer->patterns,
					    issuer->pattern_count);
	if (!issuer->root) {
		cause = ERR_reason_error_string(ERR_peek_error());
		ERR_clear_error();
		return error_set(err, "cannot make the task's CA: %s", cause ?: "OpenSSL failed");
	}
	text = mem_check(BIO_new(BIO_s_mem()));
	take_text(text, PEM_write_bio_X509(text, issuer->root), &issuer->root_pem);
	return 0;
}

/* Writes the certificate and the key, each with a NUL after it. */
static _Noreturn void make_root_for_parent(struct issuer *issuer, const char *task, int parent)
{
	struct buffer *out = &issuer->root_pem;
	struct error unsaid;
	BIO *text;

	if (make_root(issuer, task, &unsaid) < 0)
		_exit(1);
	text = mem_check(BIO_new(BIO_s_mem()));
	buffer_add(out, "", 1);
	take_text(text, PEM_write_bio_PrivateKey(text, issuer->root_key, NULL, NULL, 0, NULL, NULL),
		  out);
	buffer_add(out, "", 1);
	_exit(file_write_all(parent, buffer_view(out)) < 0);
}

static bool make_root_in_child(struct issuer *issuer, const char *task)
{
	auto_buffer struct buffer answer = { 0 };
	int ends[2] = { -1, -1 };
	pid_t child = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
	struct cursor rest, root, key;
	struct error unsaid;
	bool heard;

	if (child == 0) {
		close(ends[0]);
		make_root_for_parent(issuer, task, ends[1]);
	}
	cleanup_close(&ends[1]);
	heard = child > 0 && file_read_fd(ends[0], "the CA", CA_TEXT_MAX, &answer, &unsaid) == 0;
	cleanup_close(&ends[0]);
	if (child > 0)
		TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
	rest = buffer_view(&answer);
	if (!heard || !cursor_until(&rest, '\0', &root) || !cursor_until(&rest, '\0', &key))
		return false;
	buffer_add_cursor(&issuer->root_pem, root);
	buffer_add_cursor(&issuer->key_pem, key);
	return true;
}

/* If the child fails, trying here either works or finds the cause. */
struct issuer *issuer_new(const char *task, const struct pattern *patterns, size_t count,
			  bool dormant, struct error *err)
{
	struct issuer *issuer = mem_alloc(sizeof(*issuer));

	issuer->patterns = mem_resize(NULL, count + 1, sizeof(*patterns));
	for (size_t i = 0; i < count; i++)
		issuer->patterns[issuer->pattern_count++] = patterns[i];
	if ((dormant && make_root_in_child(issuer, task)) || make_root(issuer, task, err) == 0)
		return issuer;
	issuer_free(issuer);
	return NULL;
}

void issuer_free(struct issuer *issuer)
{
	if (!issuer)
		return;
	for (size_t i = 0; i < TLS_LEAVES_MAX; i++)
		X509_free(issuer->leaves[i].certificate);
	buffer_free(&issuer->root_pem);
	buffer_free(&issuer->key_pem);
	X509_free(issuer->root);
	EVP_PKEY_free(issuer->leaf_key);
	EVP_PKEY_free(issuer->root_key);
	free(issuer->patterns);
	free(issuer);
}

struct cursor issuer_certificate(const struct issuer *issuer)
{
	return buffer_view(&issuer->root_pem);
}

static bool one_covers(const struct issuer *issuer, const struct pattern *pattern)
{
	for (size_t i = 0; i < issuer->pattern_count; i++)
		if (pattern_covers(&issuer->patterns[i], pattern))
			return true;
	return false;
}

bool issuer_covers(const struct issuer *issuer, const struct pattern *pattern)
{
	struct pattern exact = *pattern, below = *pattern;

	if (pattern->kind != PATTERN_TREE)
		return one_covers(issuer, pattern);
	exact.kind = PATTERN_EXACT;
	below.kind = PATTERN_BELOW;
	return one_covers(issuer, &exact) && one_covers(issuer, &below);
}

bool issuer_matches(const struct issuer *issuer, const struct destination *destination)
{
	for (size_t i = 0; i < issuer->pattern_count; i++)
		if (pattern_matches(&issuer->patterns[i], destination))
			return true;
	return false;
}

/* Owned by the cache. A connection holds a reference of its own. */
static X509 *leaf_for(struct issuer *issuer, const struct destination *destination)
{
	struct leaf *leaf;

	for (size_t i = 0; i < TLS_LEAVES_MAX; i++) {
		leaf = &issuer->leaves[i];
		if (leaf->certificate && destination_same_host(&leaf->destination, destination))
			return leaf->certificate;
	}
	leaf = &issuer->leaves[issuer->next_leaf++ % TLS_LEAVES_MAX];
	X509_free(leaf->certificate);
	leaf->destination = *destination;
	leaf->certificate =
		ca_make_leaf(issuer->root, issuer->root_key, issuer->leaf_key, destination);
	return leaf->certificate;
}

static bool wake(struct issuer *issuer)
{
	struct cursor root = buffer_view(&issuer->root_pem);
	struct cursor key = buffer_view(&issuer->key_pem);
	BIO *root_text = mem_check(BIO_new_mem_buf(root.data, (int)root.size));
	BIO *key_text = mem_check(BIO_new_mem_buf(key.data, (int)key.size));
	bool awake = PEM_read_bio_X509(root_text, &issuer->root, NULL, NULL) &&
		     PEM_read_bio_PrivateKey(key_text, &issuer->root_key, NULL, NULL);

	BIO_free(root_text);
	BIO_free(key_text);
	if (awake)
		buffer_free(&issuer->key_pem);
	return awake;
}

bool issuer_certify(struct issuer *issuer, const struct destination *destination, SSL *tls)
{
	X509 *leaf;

	if ((issuer->key_pem.size && !wake(issuer)) ||
	    (!issuer->leaf_key && !(issuer->leaf_key = EVP_EC_gen("P-256"))))
		return false;
	leaf = leaf_for(issuer, destination);
	return leaf && SSL_use_cert_and_key(tls, leaf, issuer->leaf_key, NULL, 1) == 1;
}
