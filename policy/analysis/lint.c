#include "policy/analysis/lint.h"

#include "policy/analysis/lint_bypass.h"
#include "policy/analysis/lint_rules.h"
#include "policy/ruling.h"
#include "policy/terms/address_class.h"

#define PORT_DNS 53
#define NOTICE_DAYS 14

static bool is_barrier(const struct statement *rule)
{
	return rule->kind == STATEMENT_DENY || rule->kind == STATEMENT_ASK;
}

static bool is_public_wildcard(const struct statement *rule)
{
	struct pattern pattern = statement_to_pattern(rule);

	return (rule->shape == PATTERN_BELOW || rule->shape == PATTERN_TREE) &&
	       lint_is_public_suffix(&pattern.name);
}

static bool lint_any_host(const struct statement *rule, struct buffer *message)
{
	if (rule->shape != PATTERN_ANY)
		return false;
	buffer_printf(message,
		      "* lets data go to any name, an attacker's too%s; list the hosts instead, "
		      "which 'outgate policy suggest' finds in a log",
		      rule->private ? ", and with private to every private address" : "");
	return true;
}

static bool lint_public_suffix(const struct statement *rule, struct buffer *message)
{
	if (!is_public_wildcard(rule))
		return false;
	buffer_printf(message,
		      "anyone can get a name that %s matches, and receive %s there; name the hosts "
		      "that you need",
		      statement_pattern(rule), rule->secret ? "the secret" : "data");
	return true;
}

static bool lint_unchecked_tcp(const struct statement *rule, struct buffer *message)
{
	if (rule->as != CHECK_NONE)
		return false;
	buffer_add_text(
		message,
		"as=tcp checks no SNI or Host, so data can go to any other site on the same "
		"server or CDN; remove it, or keep it to one name and port");
	return true;
}

static bool lint_wide_range(const struct statement *rule, struct buffer *message)
{
	const struct ip_range *range = &rule->range;
	unsigned int shortest = 48;

	if (rule->shape != PATTERN_RANGE)
		return false;
	if (range->first.family == AF_INET)
		shortest =
			range->prefix < 8 || address_classify(&range->first, NULL) == ADDRESS_PUBLIC
				? 24
				: 16;
	if (range->prefix >= shortest)
		return false;
	buffer_printf(
		message,
		"data can go to every machine in %s, whoever runs it; allow names, or a range "
		"of /%u or longer",
		statement_pattern(rule), shortest);
	return true;
}

static bool lint_host_ports(const struct statement *rule, struct buffer *message)
{
	if (!cursor_is(statement_name(rule), NAME_OF_HOST) || rule->ports_form != PORTS_EVERY)
		return false;
	buffer_add_text(message, "this opens every service on the host's loopback, where many ask "
				 "for no password; name the ports");
	return true;
}

static bool lint_localhost(const struct statement *rule, struct buffer *message)
{
	if (!cursor_is(statement_name(rule), "localhost"))
		return false;
	buffer_add_text(message,
			"localhost is the sandbox itself, and needs no rule; for a service "
			"on the host, write " NAME_OF_HOST ":PORT");
	return true;
}

static bool lint_dns_port(const struct statement *rule, struct buffer *message)
{
	if (rule->ports_form != PORTS_NAMED || !statement_has_port(rule, PORT_DNS))
		return false;
	buffer_add_text(
		message,
		"outgate itself answers on port 53, so only CONNECT reaches this server, and "
		"can then carry data out as DNS questions; remove the port");
	return true;
}

static bool is_denied(const struct policy *policy, const struct statement *rule,
		      const struct pattern *pattern)
{
	struct place place = {
		.shape = pattern->kind == PATTERN_TREE ? PATTERN_BELOW : pattern->kind,
		.name = cursor_of(pattern->name.text, pattern->name.size),
		.range = pattern->range,
	};

	for (size_t i = 0; i < rule->port_count; i++) {
		struct ruling ruling = { .end = rule->ports[i].first };

		while (ruling.end <= rule->ports[i].last) {
			ruling = ruling_find(policy, &place, ruling.end);
			if (!ruling.deny || statement_end(ruling.deny) < statement_end(rule))
				return false;
		}
	}
	return true;
}

static bool is_kept_to_paths(const struct statement *rule)
{
	for (size_t i = 0; i < rule->paths.count; i++)
		if (strcmp(rule->paths.items[i], "/*") == 0)
			return false;
	return rule->paths.count && rule->shape == PATTERN_EXACT;
}

static bool lint_shared_host(const struct judge *judge, const struct statement *rule,
			     struct buffer *message)
{
	struct pattern pattern = statement_to_pattern(rule);
	struct shared_host host;
	size_t position = 0;

	/* The wider warnings say it better. */
	if (is_barrier(rule) || rule->shape == PATTERN_ANY || is_public_wildcard(rule) ||
	    is_kept_to_paths(rule))
		return false;
	while (lint_next_shared_host(&pattern, &position, &host)) {
		if (is_denied(judge->policy, rule, &host.pattern))
			continue;
		buffer_printf(message,
			      "%s is %s, where any stranger can receive data; name your own host "
			      "there, keep to your own paths=, or deny it",
			      pattern_format(&host.pattern).text, host.kind);
		return true;
	}
	return false;
}

static bool lint_expiring(const struct judge *judge, const struct statement *rule,
			  struct buffer *message)
{
	if (statement_end(rule) - NOTICE_DAYS * TIMESTAMP_DAY > judge->policy->time)
		return false;
	buffer_printf(
		message,
		"until=%s: this rule expires at %s, and %s; move the date if it is still needed",
		until_format(rule->until).text, until_format_moment(rule->until).text,
		is_barrier(rule) ? "then no longer stops what an allow opens"
				 : "what only it allows is then denied");
	return true;
}

static bool lint_expired(const struct judge *judge, const struct statement *rule,
			 struct buffer *message)
{
	buffer_printf(
		message, "until=%s: this rule has expired, and %s; remove it, or move the date",
		until_format(rule->until).text,
		is_barrier(rule) ? "no longer stops what an allow opens"
				 : "allows nothing, nor lets a wider rule allow more in its place");
	return true;
}

/* Each has one of the two tests: of a rule that opens something, or of any statement in context. */
static const struct warning {
	const char *code;
	bool (*alone)(const struct statement *rule, struct buffer *message);
	bool (*among)(const struct judge *judge, const struct statement *rule,
		      struct buffer *message);
} warnings[] = {
	{ "any_host", lint_any_host },
	{ "public_suffix", lint_public_suffix },
	{ "shared_host", NULL, lint_shared_host },
	{ "unchecked_tcp", lint_unchecked_tcp },
	{ "wide_range", lint_wide_range },
	{ "host_ports", lint_host_ports },
	{ "localhost", lint_localhost },
	{ "dns_port", lint_dns_port },
	{ "push_bypass", NULL, lint_push_bypass },
	{ "new_credentials", lint_new_credentials },
	{ "shadowed", NULL, lint_shadowed },
	{ "unused_secret", NULL, lint_unused_secret },
	{ "ceiling", NULL, lint_ceiling },
	{ "expiring", NULL, lint_expiring },
	{ "expired", NULL, lint_expired },
};

static bool is_waived(const struct statement *statement, const char *code)
{
	struct cursor codes = cursor_of_text(statement->waivers ? statement->waivers : "");

	do {
		if (cursor_is_nocase(cursor_before(&codes, ","), code))
			return true;
	} while (cursor_skip(&codes, 1));
	return false;
}

static void lint_statement(const struct judge *judge, const struct statement *statement,
			   lint_report_fn *report, void *context)
{
	bool opens = statement->kind == STATEMENT_ALLOW || statement->kind == STATEMENT_SECRET;

	for (const struct warning *each = warnings; each < warnings + ARRAY_SIZE(warnings);
	     each++) {
		auto_buffer struct buffer message = { 0 };

		/* Of a rule that has expired, nothing else matters. */
		if (statement->expired != (each->among == lint_expired))
			continue;
		/* A preset's warning belongs to the `use` line, where it can be waived. */
		if (statement->used_at)
			buffer_printf(&message, "%s: ", statement->origin);
		if (each->alone ? !opens || !each->alone(statement, &message)
				: !each->among(judge, statement, &message))
			continue;
		report(context, &(struct lint_finding){
					.code = each->code,
					.origin = statement->used_at ? statement->used_at
								     : statement->origin,
					.message = buffer_text(&message),
					.waived = is_waived(statement, each->code),
				});
	}
}

void lint_policy(const struct judge *judge, lint_report_fn *report, void *context)
{
	for (size_t i = 0; i < judge->policy->count; i++)
		lint_statement(judge, judge->policy->statements[i], report, context);
}
