/* Nothing here needs a provider of OpenSSL's, whose loading would cost a start milliseconds. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include "gateway/shared/trust_store.h"

#include <endian.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#include "base/ascii.h"
#include "base/memory.h"

#define JAVA_VARIABLE "JAVA_TOOL_OPTIONS="
#define VERSION_TAG 0xa0 /* a certificate of version 1 has none */
#define JKS_MAGIC 0xfeedfeed
#define JKS_VERSION 2
#define JKS_COUNT_OFFSET 8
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

const char *trust_find_bundle(void)
{
	const char *const *path = trust_bundle_paths;

	while (*path && access(*path, F_OK) < 0)
		path++;
	return *path;
}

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

static bool skip_to_line(struct cursor *from, const char *wanted, struct cursor *before)
{
	const uint8_t *start = from->data;

	for (struct cursor line; cursor_split(from, '\n', &line);) {
		*before = cursor_of(start, (size_t)(line.data - start));
		cursor_skip_bom(&line);
		if (cursor_is(cursor_trim_end(line, ascii_is_space), wanted))
			return true;
	}
	return false;
}

static bool decode(struct cursor base64, struct buffer *out)
{
	EVP_ENCODE_CTX *decoder = mem_check(EVP_ENCODE_CTX_new());
	uint8_t *room = buffer_reserve(out, base64.size + 1);
	int size = 0, last = 0;
	bool sound;

	EVP_DecodeInit(decoder);
	sound = EVP_DecodeUpdate(decoder, room, &size, base64.data, (int)base64.size) >= 0 &&
		EVP_DecodeFinal(decoder, room + size, &last) == 1 && size + last;
	EVP_ENCODE_CTX_free(decoder);
	out->size += sound ? (size_t)(size + last) : 0;
	return sound;
}

/* RFC 7468, 2 and 5.1 */
bool trust_next_certificate(struct cursor *bundle, struct buffer *der)
{
	struct cursor base64;

	buffer_free(der);
	while (skip_to_line(bundle, TRUST_PEM_BEGIN, &base64) &&
	       skip_to_line(bundle, "-----END CERTIFICATE-----", &base64))
		if (decode(base64, der))
			return true;
	return false;
}

/* X.690, 8.1: an element with a tag of one byte. */
static bool take_element(struct cursor *from, struct cursor *whole, struct cursor *content)
{
	const uint8_t *start = from->data;
	uint32_t size;

	if (!cursor_skip(from, 1) || !cursor_number(from, 1, &size) ||
	    (size >= 0x80 && (size > 0x83 || !cursor_number(from, size - 0x80, &size))) ||
	    !cursor_take(from, size, content))
		return false;
	*whole = cursor_of(start, (size_t)(content->data + size - start));
	return true;
}

/* RFC 5280, 4.1 */
bool trust_read_fields(struct cursor der, struct trust_fields *fields)
{
	struct cursor certificate, rest, unused;

	if (!take_element(&der, &unused, &certificate) ||
	    !take_element(&certificate, &unused, &rest) ||
	    !take_element(&rest, &fields->serial, &unused) ||
	    (fields->serial.data[0] == VERSION_TAG &&
	     !take_element(&rest, &fields->serial, &unused)))
		return false;
	/* The signature's algorithm, the issuer and the validity. */
	for (int i = 0; i < 3; i++)
		if (!take_element(&rest, &unused, &unused))
			return false;
	return take_element(&rest, &fields->subject, &unused);
}

void trust_sha1(struct cursor first, struct cursor second, uint8_t digest[TRUST_SHA1_SIZE])
{
	SHA_CTX context;

	SHA1_Init(&context);
	SHA1_Update(&context, first.data, first.size);
	SHA1_Update(&context, second.data, second.size);
	SHA1_Final(digest, &context);
}

void trust_add_java_store(struct buffer *out, struct cursor bundle)
{
	auto_buffer struct buffer store = { 0 }, der = { 0 };
	uint8_t digest[TRUST_SHA1_SIZE];
	uint32_t count = 0;

	buffer_reserve(&store, bundle.size);
	add_number(&store, 4, JKS_MAGIC);
	add_number(&store, 4, JKS_VERSION);
	add_number(&store, 4, 0);
	while (trust_next_certificate(&bundle, &der))
		add_entry(&store, count++, buffer_view(&der));
	memcpy(store.memory + JKS_COUNT_OFFSET, &(uint32_t){ htobe32(count) }, sizeof(count));
	trust_sha1(cursor_of(JKS_DIGEST_START, sizeof(JKS_DIGEST_START) - 1), buffer_view(&store),
		   digest);
	buffer_add(&store, digest, sizeof(digest));
	buffer_move(out, &store);
}

bool trust_is_java_variable(const char *variable)
{
	return variable && strncmp(variable, JAVA_VARIABLE, strlen(JAVA_VARIABLE)) == 0;
}

char *trust_java_variable(const char *store, const char *given)
{
	return mem_printf(JAVA_VARIABLE "-Djavax.net.ssl.trustStore=%s%s%s", store,
			  given ? " " : "", given ? given + strlen(JAVA_VARIABLE) : "");
}
