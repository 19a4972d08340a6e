/*
 * SHA256_Init() and its kin are deprecated in favour of EVP, but they need no provider, whose
 * loading would cost every task milliseconds at its start.
 */
#define OPENSSL_SUPPRESS_DEPRECATED
#include "gateway/shared/log/log_signature.h"

#include <openssl/evp.h>
#include <openssl/pem.h>
#include <openssl/sha.h>

#include "base/buffer.h"
#include "base/memory.h"

typedef EVP_PKEY *key_reader(FILE *file, EVP_PKEY **key, pem_password_cb *ask, void *password);

static EVP_PKEY *load(const char *path, key_reader *reader, const char *cure, struct error *err)
{
	auto_file FILE *file = fopen(path, "re");
	char no_password[] = "";
	EVP_PKEY *key;

	if (!file) {
		error_errno(err, "cannot open the key %s", path);
		return NULL;
	}
	OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, NULL);
	key = reader(file, NULL, NULL, no_password);
	if (key && EVP_PKEY_get_id(key) == EVP_PKEY_ED25519)
		return key;
	EVP_PKEY_free(key);
	error_set(err, "%s is not %s", path, cure);
	return NULL;
}

EVP_PKEY *signature_load_private(const char *path, struct error *err)
{
	return load(path, PEM_read_PrivateKey,
		    "an unencrypted Ed25519 private key in PEM; make one with "
		    "`openssl genpkey -algorithm ed25519 -out key.pem`",
		    err);
}

EVP_PKEY *signature_load_public(const char *path, struct error *err)
{
	return load(path, PEM_read_PUBKEY,
		    "an Ed25519 public key in PEM; derive one with "
		    "`openssl pkey -in key.pem -pubout -out public.pem`",
		    err);
}

static struct cursor message(struct buffer *out, const char *task_id, const uint8_t *digest)
{
	buffer_add_text(out, SIGNATURE_CONTEXT);
	buffer_add_text(out, task_id);
	buffer_add(out, digest, SIGNATURE_DIGEST_SIZE);
	return buffer_view(out);
}

bool signature_make(EVP_PKEY *key, const char *task_id, const uint8_t digest[SIGNATURE_DIGEST_SIZE],
		    uint8_t signature[SIGNATURE_SIZE])
{
	auto_buffer struct buffer storage = { 0 };
	struct cursor bytes = message(&storage, task_id, digest);
	EVP_MD_CTX *context = mem_check(EVP_MD_CTX_new());
	size_t size = SIGNATURE_SIZE;
	bool made = EVP_DigestSignInit(context, NULL, NULL, NULL, key) == 1 &&
		    EVP_DigestSign(context, signature, &size, bytes.data, bytes.size) == 1;

	EVP_MD_CTX_free(context);
	return made;
}

bool signature_check(EVP_PKEY *key, const char *task_id,
		     const uint8_t digest[SIGNATURE_DIGEST_SIZE],
		     const uint8_t signature[SIGNATURE_SIZE])
{
	auto_buffer struct buffer storage = { 0 };
	struct cursor bytes = message(&storage, task_id, digest);
	EVP_MD_CTX *context = mem_check(EVP_MD_CTX_new());
	bool good =
		EVP_DigestVerifyInit(context, NULL, NULL, NULL, key) == 1 &&
		EVP_DigestVerify(context, signature, SIGNATURE_SIZE, bytes.data, bytes.size) == 1;

	EVP_MD_CTX_free(context);
	return good;
}

void signature_digest(struct cursor bytes, uint8_t digest[SIGNATURE_DIGEST_SIZE])
{
	SHA256_CTX context;

	SHA256_Init(&context);
	SHA256_Update(&context, bytes.data, bytes.size);
	SHA256_Final(digest, &context);
}
