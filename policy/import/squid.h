/* The ACLs of a squid.conf: squid_acl.c reads them, and squid.c follows http_access over them. */
#pragma once

#include "base/json.h"
#include "policy/import/reader.h"

struct squid_value {
	struct import_place place;
	char *text;
};

struct squid_acl {
	enum squid_kind {
		SQUID_OTHER, /* a condition that a policy cannot state */
		SQUID_DOMAINS,
		SQUID_PORTS,
		SQUID_CLIENTS, /* taken to hold the sandbox */
		SQUID_ALL,
		SQUID_CONNECT,
		SQUID_GUARDED, /* destinations that the address guard closes anyway */
	} kind;
	struct squid_value *values;
	size_t value_count;
};

struct squid_acls {
	struct squid_acl **items;
	size_t count;
	json_t *names; /* in lower case, each with its index */
	size_t value_count; /* of them all */
};

/* Adds those that Squid defines itself. */
void squid_acls_start(struct squid_acls *acls);
void squid_acls_free(struct squid_acls *acls);
struct squid_acl *squid_acl_find(const struct squid_acls *acls, struct cursor name);

/* What follows `acl`. A quoted value names a file of values, which is read. */
must_check int squid_acl_read(struct import *import, struct squid_acls *acls,
			      struct import_place place, struct cursor line, struct error *err);

/* A file of domains on its own, as an ACL with no name. */
must_check int squid_acl_read_list(struct squid_acls *acls, struct import_place place,
				   struct cursor text, struct error *err);

/* A file that `place` names, relative to the file that it is in. */
must_check char *squid_path(struct import_place place, struct cursor name);
