/*
 * Makes a workload trust a task's CA with no setting of its own: by replacing, in its view only,
 * the files in which programs look for roots.
 */
#pragma once

#include "base/buffer.h"

/* In the sandbox or the container. */
#define TRUST_JAVA_STORE "/run/outgate/cacerts"

/* On Red Hat's systems GnuTLS reads no bundle, but each file in this folder of p11-kit's. */
#define TRUST_ANCHORS "/etc/pki/ca-trust/source/anchors"
#define TRUST_ANCHOR_NAME "outgate.pem"

#define TRUST_PEM_BEGIN "-----BEGIN CERTIFICATE-----"
#define TRUST_SHA1_SIZE 20
#define TRUST_FILE_MAX (16 << 20) /* the machine's bundle, or a file of --upstream-ca */

/* What a file of roots is to hold. */
enum trust_form {
	TRUST_BUNDLE = 1,
	TRUST_JAVA,
	TRUST_NSS,
	TRUST_CA_ALONE
};

/* Where distributions keep their PEM bundle. Ends with NULL. */
extern const char *const trust_bundle_paths[];
/* The first of those that this machine has, or NULL. */
const char *trust_find_bundle(void);

/* Where Java keeps `cacerts`, as patterns for glob(). Ends with NULL. */
extern const char *const trust_java_store_paths[];

/* Replaces `der` with a PEM bundle's next certificate. One that is not base64 is passed over. */
must_check bool trust_next_certificate(struct cursor *bundle, struct buffer *der);

struct trust_fields {
	struct cursor serial, subject; /* in DER, with their tags */
};

must_check bool trust_read_fields(struct cursor der, struct trust_fields *fields);

/* Of one text in two parts. The stores' formats ask for it. */
void trust_sha1(struct cursor first, struct cursor second, uint8_t digest[TRUST_SHA1_SIZE]);

/*
 * Appends a Java key store that trusts each certificate of a PEM bundle. The format is JKS, which
 * all versions read, with the usual password, "changeit".
 */
void trust_add_java_store(struct buffer *out, struct cursor bundle);

/*
 * JAVA_TOOL_OPTIONS=..., which alone reaches a Java that is yet to be downloaded. `given` is the
 * user's own, or NULL; its options follow ours, and so prevail.
 */
must_check char *trust_java_variable(const char *store, const char *given);
bool trust_is_java_variable(const char *variable);
