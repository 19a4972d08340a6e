/*
 * A line becomes a statement. Whatever is unclear, or could never take effect even on its own, is
 * refused here with the likely fix; what depends on other lines is left to seal.c and the linter.
 */
#include <ctype.h>

#include "base/ascii.h"
#include "base/units.h"
#include "policy/load/parse.h"
#include "policy/terms/address_class.h"
#include "policy/terms/words.h"

#define SECRET_NAME_MAX 128

/* The guard's ranges are all /8 or longer, so a range that long with both ends in one is inside. */
static bool lies_within(const struct ip_range *range, enum address_class class)
{
	struct ip last = ip_range_last(range);

	return range->prefix >= 8 && address_classify(&range->first, NULL) == class &&
	       address_classify(&last, NULL) == class;
}

static int check_range(const struct draft *draft, struct error *err)
{
	const struct ip_range *range = &draft->pattern.range;
	struct ip last = ip_range_last(range), inner = address_unwrap(&range->first);
	bool denies = draft->fields->kind == STATEMENT_DENY;

	if (!denies && lies_within(range, ADDRESS_METADATA))
		return error_set(err,
				 "%s is a cloud metadata or link-local address, which no rule "
				 "can open; remove the line",
				 pattern_format(&draft->pattern).text);
	if (!denies && lies_within(range, ADDRESS_HOST))
		return error_set(err,
				 "no address rule reaches %s; for a service on the host's "
				 "loopback, write " NAME_OF_HOST ":PORT",
				 pattern_format(&draft->pattern).text);
	if (inner.family != range->first.family && address_unwrap(&last).family == inner.family &&
	    (!denies || range->prefix > 96))
		return error_set(err, "%s is judged as the IPv4 address inside it; write that: %s",
				 pattern_format(&draft->pattern).text, ip_format(&inner).text);
	return 0;
}

static bool names_the_host(const struct pattern *pattern)
{
	return strcmp(pattern->name.text, NAME_OF_HOST) == 0;
}

static void imply_ports(enum statement_kind kind, struct ports *ports)
{
	if (kind == STATEMENT_ALLOW || kind == STATEMENT_ASK)
		ports_add(ports, PORT_HTTP, PORT_HTTP);
	if (kind == STATEMENT_DENY)
		ports_add(ports, 1, UINT16_MAX);
	else
		ports_add(ports, PORT_HTTPS, PORT_HTTPS);
}

/* PATTERN[:PORTS] [OPTION...] */
static int parse_rule(struct cursor text, struct draft *draft, struct error *err)
{
	struct cursor word;

	if (!words_next(&text, &word))
		return error_set(err, "the host is missing");
	if (target_parse_rule(word, &draft->pattern, &draft->ports, err) < 0 ||
	    statement_parse_options(text, draft->fields, NULL, err) < 0)
		return -1;
	if (!draft->ports.count)
		imply_ports(draft->fields->kind, &draft->ports);
	return draft->pattern.kind == PATTERN_RANGE ? check_range(draft, err) : 0;
}

static int parse_allow(struct cursor text, struct draft *draft, struct error *err)
{
	const struct pattern *pattern = &draft->pattern;
	struct statement *rule = draft->fields;

	if (parse_rule(text, draft, err) < 0)
		return -1;
	if (rule->as == CHECK_NONE && rule->inspect)
		return error_set(err,
				 "as=tcp checks nothing, so it cannot go with inspect, methods=, "
				 "paths= or push=; remove one");
	if ((names_the_host(pattern) || strcmp(pattern->name.text, "outgate.internal") == 0) &&
	    (pattern->kind != PATTERN_EXACT || draft->ports.form == PORTS_IMPLIED))
		return error_set(err, "only an exact rule with ports reaches the host; write "
				      "it like " NAME_OF_HOST ":8080");
	/* These need no `private`, and must not disagree over it. */
	if (pattern->kind == PATTERN_RANGE || names_the_host(pattern))
		rule->private = false;
	return 0;
}

static int parse_ask(struct cursor text, struct draft *draft, struct error *err)
{
	const struct pattern *pattern = &draft->pattern;

	if (parse_rule(text, draft, err) < 0)
		return -1;
	if (names_the_host(pattern) ||
	    (pattern->kind == PATTERN_RANGE && lies_within(&pattern->range, ADDRESS_PRIVATE)))
		return error_set(err, "no approval opens the host or a private address; allow it, "
				      "or remove the line");
	return 0;
}

static int parse_secret(struct cursor text, struct draft *draft, struct error *err)
{
	struct cursor word, name;

	words_next(&text, &word);
	name = cursor_span(&word, ascii_is_variable_byte);
	/* The word is not shown, since someone may have written the value there. */
	if (word.size || !name.size || name.size > SECRET_NAME_MAX || isdigit(name.data[0]) ||
	    !text.size)
		return error_set(err,
				 "write \"secret NAME HOST\", where NAME is the variable given "
				 "to --secret; the value never stands in a policy");
	draft->fields->secret = mem_strndup(name.data, name.size);
	if (parse_rule(text, draft, err) < 0)
		return -1;
	if (draft->pattern.kind == PATTERN_ANY)
		return error_set(err,
				 "a secret that may go to any host is no secret; name its hosts");
	return 0;
}

static int parse_amount(struct cursor text, enum limit limit, uint64_t *amount, struct error *err)
{
	if (limit == LIMIT_UPLOAD || limit == LIMIT_LOG)
		return units_parse_size(text, amount, err);
	if (limit == LIMIT_LIFETIME || limit == LIMIT_IDLE)
		return units_parse_duration(text, amount, err);
	if (!cursor_is_decimal(text, UINT32_MAX, amount))
		return error_set(err, "\"%.*s\" is not a count; write digits only, like 1000",
				 WORD(text));
	return 0;
}

/* "10MB/s" is of bytes, and "20/s" or "20 connections/s" of connections. */
static int parse_rate(struct cursor text, struct statement *statement, struct error *err)
{
	struct cursor amount, rest;

	if (cursor_until(&text, '/', &amount) && cursor_is_nocase(text, "s")) {
		rest = amount;
		if (cursor_decimal(&rest, UINT32_MAX, &statement->amount) &&
		    (!rest.size ||
		     cursor_is_nocase(cursor_trim(rest, ascii_is_blank), "connections")))
			return 0;
		statement->limit = LIMIT_BYTE_RATE;
		if (units_parse_size(amount, &statement->amount, err) == 0)
			return 0;
	}
	return error_set(
		err,
		"write \"limit rate 10MB/s\" for bytes, or \"limit rate 20/s\" for new connections");
}

static int parse_limit(struct cursor text, struct draft *draft, struct error *err)
{
	struct statement *statement = draft->fields;
	struct cursor name;
	enum limit limit;

	words_next(&text, &name);
	limit = judge_limit_named(name);
	if (limit == LIMIT_COUNT || !text.size)
		return error_set(err, "write a limit like \"limit upload 50MB\"; the limits are "
				      "upload, connections, names, lifetime, idle, log and rate");
	statement->limit = limit;
	if (limit == LIMIT_CONNECTION_RATE ? parse_rate(text, statement, err) < 0
					   : parse_amount(text, limit, &statement->amount, err) < 0)
		return -1;
	if (!statement->amount && limit != LIMIT_UPLOAD)
		return error_set(
			err, "a limit of 0 would let nothing work; remove the line to set none");
	return 0;
}

static int parse_inbound(struct cursor text, struct draft *draft, struct error *err)
{
	struct cursor word, more;

	draft->pattern.kind = PATTERN_ANY;
	if (!words_next(&text, &word) || words_next(&text, &more) ||
	    ports_parse(word, &draft->ports, err) < 0)
		return error_set(err,
				 "write the sandbox's ports like \"inbound 3000\", \"inbound "
				 "80,8000-8100\" or \"inbound *\", with at most %d of them",
				 PORTS_RANGES_MAX);
	return 0;
}

static int parse_expect(struct cursor text, struct draft *draft, struct error *err)
{
	struct statement *statement = draft->fields;
	struct cursor verdict, word, method;

	words_next(&text, &verdict);
	statement->expects_allow = cursor_is_nocase(verdict, "allow");
	if ((!statement->expects_allow && !cursor_is_nocase(verdict, "deny")) ||
	    !words_next(&text, &word))
		return error_set(err, "write \"expect allow HOST\" or \"expect deny HOST\"");
	if (statement_parse_options(text, statement, &method, err) < 0)
		return -1;
	statement->target = mem_alloc(sizeof(*statement->target));
	if (target_parse(word, method, statement->target, err) < 0)
		return -1;
	return target_make_push(statement->target, &statement->push, err);
}

/* Why a line without a keyword looks like something other than a host; NULL if it does not. */
static const char *find_foreign_form(struct cursor first, struct cursor rest)
{
	struct cursor second;
	struct ip address;

	words_next(&rest, &second);
	if (first.data[0] == '-' || first.data[first.size - 1] == ':')
		return "this looks like YAML or a title; write one host a line with no dash, "
		       "\"deny HOST\" to close one, and put a # before a title";
	if (words_hold(cursor_of(first.data, 1), "\"'{"))
		return "this looks like JSON or CSV; write one host a line, without quotes";
	if (cursor_accept(&first, "//") || cursor_accept(&first, ";"))
		return "a comment begins with #";
	if (second.size && ip_parse(first, &address) && !words_hold(second, "=") &&
	    (words_hold(second, ".") || address_classify(&address, NULL) == ADDRESS_HOST))
		return "this looks like a line of a hosts file; write the name alone to allow it, "
		       "or \"deny NAME\"";
	return NULL;
}

/* A plain list's line. One word without a dot is far more often a heading than a host. */
static int parse_bare(struct cursor text, struct draft *draft, struct error *err)
{
	struct cursor rest = text, first;
	const char *fault;

	if (!words_next(&rest, &first))
		return error_set(err, "the statement is empty");
	/* A spreadsheet quotes the cells of its one column. */
	if (!rest.size && words_unquote(first).size)
		text = first = words_unquote(first);
	fault = find_foreign_form(first, rest);
	if (fault)
		return error_set(err, "%s", fault);
	if (words_hold(first, ".:*") ||
	    (name_parse_unicode(first, &draft->pattern.name, err) == 0 &&
	     strchr(draft->pattern.name.text, '.')))
		return parse_allow(text, draft, err);
	return error_set(
		err,
		"\"%.*s\" is neither a host nor one of allow, deny, ask, use, include, secret, "
		"inbound, limit and expect; put a # before a title, or \"allow\" before a name "
		"without a dot",
		WORD(first));
}

static const struct keyword {
	const char *name;
	enum statement_kind kind;
	int (*parse)(struct cursor text, struct draft *draft, struct error *err);
} keywords[] = {
	{ "allow", STATEMENT_ALLOW, parse_allow },	 { "deny", STATEMENT_DENY, parse_rule },
	{ "secret", STATEMENT_SECRET, parse_secret },	 { "limit", STATEMENT_LIMIT, parse_limit },
	{ "expect", STATEMENT_EXPECT, parse_expect },	 { "ask", STATEMENT_ASK, parse_ask },
	{ "inbound", STATEMENT_INBOUND, parse_inbound }, { NULL, STATEMENT_ALLOW, parse_bare },
};

struct statement *statement_parse(struct cursor text, struct error *err)
{
	struct statement fields = { .amount = JUDGE_NO_LIMIT, .as = CHECK_SNIFF };
	struct draft draft = { .fields = &fields };
	const struct keyword *keyword = keywords;
	struct cursor rest = text, first;

	words_next(&rest, &first);
	while (keyword->name && !cursor_is_nocase(first, keyword->name))
		keyword++;
	fields.kind = keyword->kind & 7;
	if (keyword->parse(keyword->name ? rest : text, &draft, err) == 0)
		return statement_new(&draft);
	statement_free_fields(&fields);
	return NULL;
}
