#include "gateway/shared/trust_store.h"

#include <endian.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/pem.h>

#include "base/memory.h"

#define JAVA_VARIABLE "JAVA_TOOL_OPTIONS="
#define JKS_MAGIC 0xfeedfeed
#define JKS_VERSION 2
#define JKS_TRUSTED_CERTIFICATE 2
/* The digest that ends a store starts from the password, in UTF-16BE, and a fixed phrase. */
#define JKS_DIGEST_START "\0c\0h\0a\0n\0g\0e\0i\0tMighty Aphrodite"

const char *const trust_bundle_paths[] = {
	"/etc/ssl/certs/ca-certificates.crt", /* Debian, Ubuntu, Alpine, Arch */
	"/etc/pki/tls/certs/ca-bundle.crt", /* Fedora, RHEL */
	"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
	"/etc/ssl/ca-bundle.pem", /* SUSE */
	"/etc/ssl/cert.pem",
	NULL,
};

const char *const trust_java_store_paths[] = {
	"/etc/ssl/certs/java/cacerts",
	"/etc/pki/java/cacerts",
	"/usr/lib*/jvm/*/lib/security/cacerts",
	"/usr/lib*/jvm/*/jre/lib/security/cacerts",
	"/usr/java/*/lib/security/cacerts",
	"/usr/local/*/lib/security/cacerts",
	"/opt/*/lib/security/cacerts",
	"/opt/java/*/lib/security/cacerts",
	NULL,
};

static void add_number(struct buffer *out, size_t width, uint64_t value)
{
	uint64_t wide = htobe64(value);

	buffer_add(out, (const uint8_t *)&wide + sizeof(wide) - width, width);
}

static void add_vector(struct buffer *out, size_t width, struct cursor bytes)
{
	add_number(out, width, bytes.size);
	buffer_add_cursor(out, bytes);
}

static void add_entry(struct buffer *entries, uint32_t index, struct cursor certificate)
{
	auto_free char *alias = mem_printf("root-%u", index);

	add_number(entries, 4, JKS_TRUSTED_CERTIFICATE);
	add_vector(entries, 2, cursor_of_text(alias));
	add_number(entries, 8, 0); /* when it was made */
	add_vector(entries, 2, cursor_of_text("X.509"));
	add_vector(entries, 4, certificate);
}

static uint32_t add_entries(struct buffer *entries, struct cursor bundle)
{
	BIO *pem = mem_check(BIO_new_mem_buf(bundle.data, (int)bundle.size));
	char *label, *headers;
	uint32_t count = 0;
	uint8_t *der;
	long size;

	while (PEM_read_bio(pem, &label, &headers, &der, &size)) {
		if (strcmp(label, PEM_STRING_X509) == 0)
			add_entry(entries, count++, cursor_of(der, (size_t)size));
		OPENSSL_free(label);
		OPENSSL_free(headers);
		OPENSSL_free(der);
	}
	ERR_clear_error();
	BIO_free(pem);
	return count;
}

void trust_add_java_store(struct buffer *out, struct cursor bundle)
{
	auto_buffer struct buffer entries = { 0 }, hashed = { 0 };
	uint32_t count = bundle.size ? add_entries(&entries, bundle) : 0;
	size_t start = sizeof(JKS_DIGEST_START) - 1;
	uint8_t digest[SHA_DIGEST_LENGTH] = { 0 };

	buffer_add(&hashed, JKS_DIGEST_START, start);
	add_number(&hashed, 4, JKS_MAGIC);
	add_number(&hashed, 4, JKS_VERSION);
	add_number(&hashed, 4, count);
	buffer_add_cursor(&hashed, buffer_view(&entries));
	SHA1(buffer_view(&hashed).data, hashed.size, digest);
	buffer_consume(&hashed, start);
	buffer_add_cursor(out, buffer_view(&hashed));
	buffer_add(out, digest, sizeof(digest));
}

bool trust_is_java_variable(const char *variable)
{
	return variable && strncmp(variable, JAVA_VARIABLE, strlen(JAVA_VARIABLE)) == 0;
}

char *trust_java_variable(const char *given)
{
	return mem_printf(JAVA_VARIABLE "-Djavax.net.ssl.trustStore=" TRUST_JAVA_STORE "%s%s",
			  given ? " " : "", given ? given + strlen(JAVA_VARIABLE) : "");
}
