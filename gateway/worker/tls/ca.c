/*
 * The certificates are plain enough for every TLS library to read alike:
 *
 * - A leaf has its host in subjectAltName and no common name. One would hold only 64 bytes, and
 *   verifiers disagree on when name constraints apply to it.
 * - A DNS constraint has no leading dot, which RFC 5280 does not define. So it covers a name and
 *   all below it, and tls_context_covers() draws the exact line.
 * - A kind of name that no constraint mentions is unconstrained, so each kind that the CA has no
 *   use for is excluded outright. IPv4 and IPv6 count as two kinds, as they do for GnuTLS.
 */
#include "gateway/worker/tls/ca.h"

#include <openssl/rand.h>
#include <openssl/x509v3.h>

/* A sandbox's clock may be behind. A task has no set lifetime, and its keys end with it. */
#define VALID_DAYS_BEFORE 2
#define VALID_DAYS_AFTER 3650

struct extension {
	int nid;
	const char *value;
};

static const struct extension root_extensions[] = {
	{ NID_basic_constraints, "critical,CA:TRUE,pathlen:0" },
	{ NID_key_usage, "critical,keyCertSign" },
	{ NID_ext_key_usage, "serverAuth" },
	{ NID_subject_key_identifier, "hash" },
	{ NID_undef },
};

static const struct extension leaf_extensions[] = {
	{ NID_basic_constraints, "critical,CA:FALSE" },
	{ NID_key_usage, "critical,digitalSignature" },
	{ NID_ext_key_usage, "serverAuth" },
	{ NID_subject_key_identifier, "hash" },
	{ NID_authority_key_identifier, "keyid:always" },
	{ NID_undef },
};

static bool add_extensions(X509 *certificate, X509 *issuer, const struct extension *row)
{
	X509V3_CTX context = { 0 };
	bool added = true;

	X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
	for (; added && row->nid != NID_undef; row++) {
		X509_EXTENSION *made = X509V3_EXT_nconf_nid(NULL, &context, row->nid, row->value);

		added = made && X509_add_ext(certificate, made, -1);
		X509_EXTENSION_free(made);
	}
	return added;
}

static bool add_to_subject(X509 *certificate, int nid, const char *text)
{
	return X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), nid, MBSTRING_ASC,
					  (const uint8_t *)text, -1, -1, 0);
}

/* All that a root and a leaf share. The serial number is positive (RFC 5280 4.1.2.2). */
static bool fill(X509 *certificate)
{
	uint64_t serial;

	return X509_set_version(certificate, X509_VERSION_3) &&
	       RAND_bytes((uint8_t *)&serial, sizeof(serial)) == 1 &&
	       ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1) &&
	       X509_time_adj_ex(X509_getm_notBefore(certificate), -VALID_DAYS_BEFORE, 0, NULL) &&
	       X509_time_adj_ex(X509_getm_notAfter(certificate), VALID_DAYS_AFTER, 0, NULL) &&
	       add_to_subject(certificate, NID_organizationName, "outgate");
}

/* Makes `name` a GEN_DNS or a GEN_IPADD. */
static bool set_name(GENERAL_NAME *name, int type, struct cursor bytes)
{
	ASN1_STRING *value =
		mem_check(type == GEN_DNS ? ASN1_IA5STRING_new() : ASN1_OCTET_STRING_new());

	GENERAL_NAME_set0_value(name, type, value);
	return ASN1_STRING_set(value, bytes.data, (int)bytes.size);
}

static bool add_subtree(STACK_OF(GENERAL_SUBTREE) * *list, int type, struct cursor bytes)
{
	GENERAL_SUBTREE *subtree = mem_check(GENERAL_SUBTREE_new());

	if (!*list)
		*list = mem_check(sk_GENERAL_SUBTREE_new_null());
	if (set_name(subtree->base, type, bytes) && sk_GENERAL_SUBTREE_push(*list, subtree) > 0)
		return true;
	GENERAL_SUBTREE_free(subtree);
	return false;
}

/* RFC 5280 4.2.1.10: an address, and then its mask. */
static bool add_range(STACK_OF(GENERAL_SUBTREE) * *list, const struct ip_range *range)
{
	uint8_t bytes[2 * sizeof(range->first.bytes)] = { 0 };
	size_t size = ip_size(&range->first);

	memcpy(bytes, range->first.bytes, size);
	for (size_t bit = 0; bit < range->prefix; bit++)
		bytes[size + bit / 8] |= (uint8_t)(0x80 >> bit % 8);
	return add_subtree(list, GEN_IPADD, cursor_of(bytes, 2 * size));
}

static bool constrain_addresses(NAME_CONSTRAINTS *constraints, uint8_t family,
				const struct pattern *patterns, size_t count)
{
	const struct ip_range everything = { .first.family = family };
	bool some = false;

	for (const struct pattern *pattern = patterns; count--; pattern++) {
		if (pattern->kind != PATTERN_RANGE || pattern->range.first.family != family)
			continue;
		if (!add_range(&constraints->permittedSubtrees, &pattern->range))
			return false;
		some = true;
	}
	return some || add_range(&constraints->excludedSubtrees, &everything);
}

static bool constrain_names(NAME_CONSTRAINTS *constraints, const struct pattern *patterns,
			    size_t count)
{
	bool some = false;

	for (size_t i = 0; i < count; i++)
		if (patterns[i].kind == PATTERN_ANY)
			return true;
	for (const struct pattern *pattern = patterns; count--; pattern++) {
		if (pattern->kind == PATTERN_RANGE)
			continue;
		if (!add_subtree(&constraints->permittedSubtrees, GEN_DNS,
				 cursor_of_text(pattern->name.text)))
			return false;
		some = true;
	}
	/* Every name lies below the empty one. */
	return some || add_subtree(&constraints->excludedSubtrees, GEN_DNS, cursor_of_text(""));
}

static bool add_constraints(X509 *root, const struct pattern *patterns, size_t count)
{
	NAME_CONSTRAINTS *constraints = mem_check(NAME_CONSTRAINTS_new());
	bool added = constrain_names(constraints, patterns, count) &&
		     constrain_addresses(constraints, AF_INET, patterns, count) &&
		     constrain_addresses(constraints, AF_INET6, patterns, count);

	/* RFC 5280 4.2.1.10: the extension is critical. */
	added = added && X509_add1_ext_i2d(root, NID_name_constraints, constraints, 1, 0) == 1;
	NAME_CONSTRAINTS_free(constraints);
	return added;
}

static bool add_host(X509 *leaf, const struct destination *destination)
{
	const struct ip *address = &destination->address;
	GENERAL_NAMES *names = mem_check(sk_GENERAL_NAME_new_reserve(NULL, 1));
	GENERAL_NAME *name = mem_check(GENERAL_NAME_new());
	bool added;

	sk_GENERAL_NAME_push(names, name);
	if (destination->name.size)
		added = set_name(name, GEN_DNS, cursor_of_text(destination->name.text));
	else
		added = set_name(name, GEN_IPADD, cursor_of(address->bytes, ip_size(address)));
	added = added && X509_add1_ext_i2d(leaf, NID_subject_alt_name, names, 0, 0) == 1;
	GENERAL_NAMES_free(names);
	return added;
}

static bool issue(X509 *certificate, X509 *issuer, EVP_PKEY *issuer_key,
		  const struct extension *extensions)
{
	return X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) &&
	       add_extensions(certificate, issuer, extensions) &&
	       X509_sign(certificate, issuer_key, EVP_sha256()) > 0;
}

/*
 * RFC 5480 2. X509_set_pubkey() would first set up all of OpenSSL's encoders and decoders, which
 * takes longer than the rest of the certificate. Only a leaf needs its key in parsed form.
 */
static bool put_key(X509 *root, EVP_PKEY *key)
{
	uint8_t *point = NULL;
	int size = (int)EVP_PKEY_get1_encoded_public_key(key, &point);

	return size && X509_PUBKEY_set0_param(X509_get_X509_PUBKEY(root),
					      OBJ_nid2obj(NID_X9_62_id_ecPublicKey), V_ASN1_OBJECT,
					      OBJ_nid2obj(NID_X9_62_prime256v1), point, size);
}

X509 *ca_make_root(const char *task, EVP_PKEY *key, const struct pattern *patterns, size_t count)
{
	X509 *root = mem_check(X509_new());
	char name[ub_common_name + 1];

	snprintf(name, sizeof(name), "outgate task %.50s", task);
	if (fill(root) && put_key(root, key) && add_to_subject(root, NID_commonName, name) &&
	    add_constraints(root, patterns, count) && issue(root, root, key, root_extensions))
		return root;
	X509_free(root);
	return NULL;
}

X509 *ca_make_leaf(X509 *root, EVP_PKEY *root_key, EVP_PKEY *key,
		   const struct destination *destination)
{
	X509 *leaf = mem_check(X509_new());

	if (fill(leaf) && X509_set_pubkey(leaf, key) && add_host(leaf, destination) &&
	    issue(leaf, root, root_key, leaf_extensions))
		return leaf;
	X509_free(leaf);
	return NULL;
}
