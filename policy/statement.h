/* One statement of a policy, parsed. For policy/ only: others use policy.h and judge.h. */
#pragma once

#include "policy/target.h"
#include "policy/terms/until.h"

enum statement_kind {
	STATEMENT_ALLOW,
	STATEMENT_DENY,
	STATEMENT_ASK,
	STATEMENT_SECRET,
	STATEMENT_LIMIT,
	STATEMENT_INBOUND, /* has ports, and no pattern */
	STATEMENT_EXPECT,
};

/*
 * One allocation, which ends with the ports and the pattern. What a decision reads comes last, next
 * to them, so that it costs few cache lines.
 */
struct statement {
	char *used_at; /* the origin of the `use` line that brought it in, or NULL */
	char *waivers; /* the codes after "# accept:", or NULL */
	struct strings methods, paths; /* empty for any */
	struct strings push, sigv4; /* patterns: see push.h and sigv4.h */
	char *secret; /* of an `allow`: its list, until statement_take_secrets() */
	/* A header in lower case, "?" and a parameter of the query, or NULL for any header. */
	char *header;
	struct target *target; /* of an `expect` */
	int64_t until; /* its end, or 0 */
	enum limit limit;
	bool expects_allow;
	bool in_root; /* it came from one of policy_roots(), or from what that includes */
	struct ip_range range;

	char *origin;
	struct statement *next; /* in the index, with the same key */
	uint64_t amount; /* of a limit or an `upload=`; otherwise JUDGE_NO_LIMIT */
	enum statement_kind kind : 3;
	unsigned int shape : 3; /* the pattern's kind */
	enum ports_form ports_form : 2;
	enum check as : 3; /* CHECK_SNIFF without an `as=` */
	bool private : 1, inspect : 1, websocket : 1;
	bool expired : 1; /* at the policy's time */
	uint8_t port_count, name_size;
	struct port_range ports[];
};

/* A statement while it is being parsed. */
struct draft {
	struct statement *fields;
	struct pattern pattern;
	struct ports ports;
};

/* Moves the draft's fields into a new statement. */
struct statement *statement_new(const struct draft *draft);
void statement_free_fields(struct statement *statement);
void statement_free(struct statement *statement);

/* Appends the canonical spelling, which parses back to the same. Not for an `expect`. */
void statement_format(const struct statement *statement, struct buffer *out);

/* Adds the `secret` statement for each name in an allow's `secret=`, and takes that option off. */
void statement_take_secrets(struct statement *rule, struct strings *lines);

/* Whether a `secret` may go in this slot: a header, or "?" and a parameter of the query. */
bool statement_has_slot(const struct statement *secret, struct cursor slot);

/* Appends each option, with a space before it. */
void statement_format_options(const struct statement *rule, struct buffer *out);

/* Appends "50MB" or "2h", exactly. */
void statement_format_limit(enum limit limit, uint64_t amount, struct buffer *out);

/* "tcp" for CHECK_NONE; NULL for a check that no `as=` names. */
const char *statement_as_name(enum check check);

struct pattern statement_to_pattern(const struct statement *statement);

/* Whether it has a pattern and ports. */
static inline bool statement_is_rule(const struct statement *statement)
{
	return statement->kind <= STATEMENT_SECRET;
}

/* Whether it names methods, paths or refs. An allow that does not is plain, even with `inspect`. */
static inline bool statement_is_narrow(const struct statement *statement)
{
	return statement->inspect && statement->kind == STATEMENT_ALLOW &&
	       (statement->methods.count || statement->paths.count || statement->push.count);
}

/* A `deny` with methods or paths, which leaves the connection open. */
static inline bool statement_denies_requests(const struct statement *statement)
{
	return statement->inspect && statement->kind == STATEMENT_DENY;
}

static inline int64_t statement_end(const struct statement *statement)
{
	return statement->until ? statement->until : UNTIL_NEVER;
}

/* Canonical, without ports. */
static inline const char *statement_pattern(const struct statement *statement)
{
	return (const char *)(statement->ports + statement->port_count);
}

/* The pattern without its "*." or "."; empty for `*` and for a range. */
static inline struct cursor statement_name(const struct statement *statement)
{
	size_t mark = statement->shape == PATTERN_BELOW ? 2 : statement->shape == PATTERN_TREE;

	return cursor_of(statement_pattern(statement) + mark, statement->name_size);
}

static inline bool statement_has_port(const struct statement *statement, unsigned int port)
{
	for (size_t i = 0; i < statement->port_count; i++)
		if (port >= statement->ports[i].first && port <= statement->ports[i].last)
			return true;
	return false;
}
