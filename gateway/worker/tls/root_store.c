#include "gateway/worker/tls/root_store.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include "base/memory.h"
#include "gateway/shared/trust_store.h"

struct root {
	X509_NAME *subject; /* NULL once it is parsed */
	uint8_t *der;
	long size;
};

struct root_store {
	X509_STORE *trusted; /* the context's */
	struct root *roots;
	size_t count;
};

static void forget(struct root *root)
{
	X509_NAME_free(root->subject);
	OPENSSL_free(root->der);
	*root = (struct root){ 0 };
}

static void parse_related(struct root_store *store, const X509 *certificate);

static void parse(struct root_store *store, struct root *root)
{
	X509 *parsed = d2i_X509_AUX(NULL, &(const uint8_t *){ root->der }, root->size);

	forget(root);
	if (parsed && X509_STORE_add_cert(store->trusted, parsed))
		parse_related(store, parsed);
	X509_free(parsed);
}

/* A verifier asks its store for a certificate's issuers, and for the certificate itself. */
static void parse_related(struct root_store *store, const X509 *certificate)
{
	for (struct root *root = store->roots; root < store->roots + store->count; root++)
		if (root->subject &&
		    (X509_NAME_cmp(root->subject, X509_get_issuer_name(certificate)) == 0 ||
		     X509_NAME_cmp(root->subject, X509_get_subject_name(certificate)) == 0))
			parse(store, root);
}

/* The untrusted certificates are all that the server sent, its own included. */
static int verify(X509_STORE_CTX *attempt, void *store)
{
	STACK_OF(X509) *sent = X509_STORE_CTX_get0_untrusted(attempt);

	ERR_set_mark();
	for (int i = 0; i < sk_X509_num(sent); i++)
		parse_related(store, sk_X509_value(sent, i));
	ERR_pop_to_mark();
	return X509_verify_cert(attempt);
}

static void add(struct root_store *store, struct root root)
{
	struct trust_fields fields;

	if (trust_read_fields(cursor_of(root.der, (size_t)root.size), &fields))
		root.subject = d2i_X509_NAME(NULL, &fields.subject.data, (long)fields.subject.size);
	if (!root.subject) {
		parse(store, &root); /* OpenSSL reads more than DER */
		return;
	}
	store->roots = mem_resize(store->roots, store->count + 1, sizeof(root));
	store->roots[store->count++] = root;
}

struct root_store *root_store_new(SSL_CTX *context, struct cursor pem)
{
	struct root_store *store = mem_alloc(sizeof(*store));
	BIO *input = mem_check(BIO_new_mem_buf(pem.data, (int)pem.size));

	store->trusted = SSL_CTX_get_cert_store(context);
	for (int before = INT_MAX; BIO_pending(input) < before;) {
		struct root root = { 0 };

		before = BIO_pending(input);
		/* The empty password keeps OpenSSL from asking a terminal for one. */
		if (PEM_bytes_read_bio(&root.der, &root.size, NULL, PEM_STRING_X509_TRUSTED, input,
				       NULL, (char[]){ "" }))
			add(store, root);
	}
	ERR_clear_error();
	BIO_free(input);
	SSL_CTX_set_cert_verify_callback(context, verify, store);
	return store;
}

void root_store_free(struct root_store *store)
{
	if (!store)
		return;
	for (size_t i = 0; i < store->count; i++)
		forget(&store->roots[i]);
	free(store->roots);
	free(store);
}
