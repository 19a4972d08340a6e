/*
 * A squid.conf is imported by running it. Its ACLs divide destinations into a few classes, and
 * Squid treats all the members of one alike, so one request of each class is judged as Squid would.
 *
 *   config.c   reads the directives, acl.c the ACLs, and values.c and regex.c what those hold
 *   access.c   judges one request
 *   rules.c    judges every class for one client, and writes the rules
 *   client.c   finds out whether it matters which client that is
 *
 * Whatever cannot be known, such as the time of day, is MAYBE. Only a sure yes becomes a rule.
 */
#pragma once

#include <regex.h>

#include "base/map.h"
#include "policy/import/reader.h"
#include "policy/terms/ports.h"

#define SQUID_METHODS_MAX 23 /* CONNECT is the first */
#define SQUID_STEPS_MAX 200000000

struct squid_term {
	struct squid_acl *acl;
	bool negated;
};

/* A line of an access list, or of an any-of or all-of ACL. It matches if all its terms do. */
struct squid_line {
	struct import_place place;
	enum squid_action {
		SQUID_DENY,
		SQUID_ALLOW,
		SQUID_SPLICE,
		SQUID_BUMP,
		SQUID_PEEK,
		SQUID_STARE
	} action;
	struct squid_term *terms;
	size_t term_count;
	bool stated; /* as address denials, so it need not be judged for names */
};

struct squid_list {
	struct squid_line *lines;
	size_t count;
};

/* A rewriter, or an ICAP or eCAP service. It may refuse any request that it is given. */
struct squid_filter {
	const char *key;
	struct squid_line start; /* has only the place that puts it to work; line 0 if none does */
	struct squid_list scope; /* allows what it is given; all, if it is empty */
};

struct squid_value {
	struct import_place place;
	char *text;
	bool any_case;
};

/* An alternative of a regular expression, which no pattern says exactly. */
struct squid_regex {
	char *text;
	regex_t *compiled; /* NULL if it is invalid or too costly */
	char *tail; /* what each match ends the name with, where ? is any byte */
};

struct squid_acl {
	const char *key;
	enum squid_kind {
		SQUID_UNKNOWN,
		SQUID_MANAGER,
		SQUID_NAMES,
		SQUID_NAME_REGEX,
		SQUID_URL_REGEX,
		SQUID_PATH_REGEX,
		SQUID_ADDRESSES,
		SQUID_PORTS,
		SQUID_METHODS,
		SQUID_SCHEMES,
		SQUID_STEPS,
		SQUID_INITIATORS,
		SQUID_ANY_OF,
		SQUID_ALL_OF,
		SQUID_SOURCES,
		SQUID_IDENTITY, /* anything else that tells one client from another */
	} kind;
	const char *type;
	struct squid_value *values;
	size_t value_count;
	struct import_place unread; /* where it has values that cannot be known; line 0 if none */
	const char *unread_why;
	bool reverse_dns; /* it also tries the name that an address resolves back to */

	/* Set by squid_list_prepare(), for those that a line uses. */
	bool used;
	bool every; /* address */
	bool public; /* one of its ranges is not closed by the address guard */
	struct squid_list members;
	struct ip_range *ranges;
	size_t range_count;
	struct port_range *ports;
	size_t port_count;
	struct squid_regex *regexes;
	size_t regex_count;
	uint32_t mask; /* of methods, schemes or steps */

	/* For the client and host being judged: of a tunnel, and of a request that Squid reads. */
	enum truth tunnel, request;
};

/* A name or a range that some ACL holds. */
struct squid_host {
	const char *key;
	struct pattern pattern; /* exact, or a range */
	struct import_place place;
	struct squid_holder {
		struct squid_acl *acl;
		bool itself, below;
	} * holders;
	size_t holder_count;
	struct squid_host *parent; /* the nearest above it */
	bool has_children;
	const uint32_t *passed_on; /* rules.c: what the rules so far give to the hosts below */
};

struct squid_config {
	struct import *import;
	struct map acls, hosts, filters;
	struct squid_list access, adapted, miss, reply, bump;
	struct strings methods;
	size_t value_count, include_count, line_count, regex_count;
	unsigned int open_conditions;
	bool listens, bumps; /* it has a port; one with ssl-bump */
	uint64_t steps; /* of work, which is bounded */
};

struct squid_request {
	enum squid_form {
		SQUID_TUNNEL,
		SQUID_HTTP,
		SQUID_HTTPS
	} form;
	bool to_name;
	uint16_t port;
	size_t method; /* in config->methods, or its count for any other */
	unsigned int step; /* of ssl_bump, from 1 */
	bool has_reverse_name; /* the address resolves back to some name */
};

struct squid_verdict {
	enum truth allowed;
	const struct squid_line *line; /* that allows, or that leaves it in doubt */
	const char *why; /* in doubt; NULL if for a condition of that line */
};

/* config.c */
/* Where the file or glob that `place` names is on this machine. */
must_check char *squid_path(struct import *import, struct import_place place, struct cursor name);

/* acl.c. `line` is what follows `acl`. */
must_check int squid_acl_read(struct squid_config *config, struct import_place place,
			      struct cursor line, struct error *err);
struct squid_acl *squid_acl_find(const struct squid_config *config, struct cursor name);
/* Adds a line of the ACLs that `words` names. */
must_check int squid_list_add(struct squid_config *config, struct squid_list *list,
			      struct import_place place, enum squid_action action,
			      struct cursor words, struct error *err);
void squid_list_free(struct squid_list *list);
void squid_acl_free(struct squid_acl *acl);

/* values.c */
must_check int squid_list_prepare(struct squid_config *config, const struct squid_list *list,
				  unsigned int depth, struct error *err);
/* Notes that the ACL holds the name, what is below it, both or neither. False if it is no name. */
bool squid_hold_name(struct squid_config *config, struct import_place place, struct cursor name,
		     struct squid_holder holder);
/* The address after the range. False if there is none. */
bool squid_step_past(const struct ip_range *range, struct ip *next);
/* Whether the address guard keeps every name from all of it. */
bool squid_is_guarded(const struct ip_range *range);

/* regex.c */
void squid_regex_add(struct squid_config *config, struct squid_acl *acl,
		     const struct squid_value *value);
/* `hosts` is a class: a name, what is below one, every other name, or a range. */
enum truth squid_regex_on_host(const struct squid_regex *regex, const struct pattern *hosts);
enum truth squid_regex_on_url(const struct squid_regex *regex, const struct pattern *hosts,
			      bool tunnel);

/* access.c. `host` is the nearest that covers the class, and may be NULL. */
void squid_set_hosts(struct squid_config *config, const struct pattern *hosts,
		     const struct squid_host *host);
struct squid_verdict squid_judge(struct squid_config *config, const struct squid_request *request);
/* The ways in which a tunnel that is allowed can go on. */
struct squid_ends {
	bool spliced, bumped, terminated;
	bool read; /* Squid expects a ClientHello */
	const struct squid_line *doubt;
};

struct squid_ends squid_follow_bump(struct squid_config *config, struct squid_request request);

/* rules.c */
void squid_link_hosts(struct squid_config *config);
/* For the client that the ACLs are set to. */
must_check int squid_write_rules(struct squid_config *config, struct import *out,
				 struct import_place place, struct error *err);

/* client.c */
must_check int squid_import_client(struct squid_config *config, struct import_place place,
				   struct error *err);
