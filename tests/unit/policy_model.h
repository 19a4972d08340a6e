/*
 * Random policies over a world small enough to try whole, and a reference matcher that follows the
 * manual word for word. It shares no code with policy/: it compares strings, and scans every rule.
 */
#pragma once

#include "tests/unit/policy_support.h"

#define MODEL_RULES_MAX 10
#define PICK(array) ((array)[model_random(ARRAY_SIZE(array))])

/* A range is written as the text that its addresses begin with. */
static const struct model_pattern {
	const char *text, *address_prefix;
} model_patterns[] = {
	{ "*" },
	{ "*.test" },
	{ "a.test" },
	{ ".a.test" },
	{ "*.a.test" },
	{ "b.a.test" },
	{ ".b.a.test" },
	{ "ba.test" },
	{ "10.0.0.0/8", "10." },
	{ "10.1.0.0/16", "10.1." },
	{ "10.1.1.1", "10.1.1.1" },
};

static const struct model_ports {
	const char *text;
	unsigned int first, last;
} model_ports[] = {
	{ "" },
	{ "" },
	{ ":*", 1, 65535 },
	{ ":443", 443, 443 },
	{ ":22", 22, 22 },
	{ ":22-443", 22, 443 },
	{ ":444-9000", 444, 9000 },
};

static const char *const model_hosts[] = {
	"x.example", "x.test",	 "a.test",   "x.a.test", "b.a.test",	"x.b.a.test",
	"ba.test",   "10.2.0.1", "10.1.0.1", "10.1.1.1", "203.0.113.1",
};
static const unsigned int model_port_numbers[] = { 21, 22, 23, 80, 443, 444, 9001 };
static const char *const model_methods[] = { "GET", "PUT", "HEAD" };
static const char *const model_paths[] = { "/a", "/a/x", "/a/b/x", "/b" };

struct model_rule {
	const struct model_pattern *pattern;
	const struct model_ports *ports;
	const char *method, *path; /* NULL for any */
	bool deny, private;
	unsigned int upload; /* 0 for none */
};

struct model {
	struct model_rule rules[MODEL_RULES_MAX];
	size_t count;
};

struct model_attempt {
	const char *host, *method, *path;
	unsigned int port;
};

#define MODEL_ATTEMPTS                                                                          \
	(ARRAY_SIZE(model_hosts) * ARRAY_SIZE(model_port_numbers) * ARRAY_SIZE(model_methods) * \
	 ARRAY_SIZE(model_paths))

struct model_outcome {
	enum reason connection, request;
	bool private, inspect;
	uint64_t upload;
};

static uint64_t model_state;

static inline size_t model_random(size_t bound)
{
	model_state = model_state * 6364136223846793005 + 1442695040888963407;
	return (size_t)(model_state >> 33) % bound;
}

static inline struct model_attempt model_attempt_at(size_t index)
{
	struct model_attempt attempt = { .path = model_paths[index % ARRAY_SIZE(model_paths)] };

	index /= ARRAY_SIZE(model_paths);
	attempt.method = model_methods[index % ARRAY_SIZE(model_methods)];
	index /= ARRAY_SIZE(model_methods);
	attempt.port = model_port_numbers[index % ARRAY_SIZE(model_port_numbers)];
	attempt.host = model_hosts[index / ARRAY_SIZE(model_port_numbers)];
	return attempt;
}

static inline struct model_rule model_new_rule(void)
{
	static const char *const methods[] = { NULL, NULL, "GET", "PUT" };
	static const char *const paths[] = { NULL, NULL, NULL, "/a", "/a/*", "/a/b/*" };
	struct model_rule rule = { 0 };

	rule.pattern = &PICK(model_patterns);
	rule.ports = &PICK(model_ports);
	rule.deny = !model_random(6);
	if (rule.deny)
		return rule;
	rule.method = PICK(methods);
	rule.path = PICK(paths);
	rule.private = !rule.pattern->address_prefix && !model_random(5);
	rule.upload = model_random(3) ? 0 : 1 + (unsigned int)model_random(3);
	return rule;
}

static inline struct model model_new(void)
{
	struct model model = { .count = model_random(MODEL_RULES_MAX + 1) };

	for (size_t i = 0; i < model.count; i++)
		model.rules[i] = model_new_rule();
	return model;
}

/* NULL if it does not load. */
static inline struct policy *model_load(const struct model *model)
{
	auto_buffer struct buffer text = { 0 };
	struct error err;

	for (const struct model_rule *rule = model->rules; rule < model->rules + model->count;
	     rule++) {
		buffer_printf(&text, "%s %s%s", rule->deny ? "deny" : "allow", rule->pattern->text,
			      rule->ports->text);
		if (rule->method)
			buffer_printf(&text, " methods=%s", rule->method);
		if (rule->path)
			buffer_printf(&text, " paths=%s", rule->path);
		if (rule->upload)
			buffer_printf(&text, " upload=%u", rule->upload);
		buffer_add_text(&text, rule->private ? " private\n" : "\n");
	}
	return try_load(buffer_view(&text), &err);
}

static inline bool model_is_address(const char *host)
{
	return host[0] <= '9';
}

/* How specific the match is; 0 for none. */
static inline size_t model_match_host(const struct model_pattern *pattern, const char *host)
{
	const char *text = pattern->text, *prefix = pattern->address_prefix;
	const char *suffix = text + (text[0] == '*');

	if (prefix || model_is_address(host))
		return prefix && strncmp(host, prefix, strlen(prefix)) == 0 ? strlen(prefix) : 0;
	if (strcmp(text + (text[0] == '.'), host) == 0)
		return 1000;
	if (!*suffix)
		return 1;
	return *suffix == '.' && strlen(host) > strlen(suffix) &&
			       strcmp(host + strlen(host) - strlen(suffix), suffix) == 0
		       ? strlen(suffix)
		       : 0;
}

static inline size_t model_match(const struct model_rule *rule, const struct model_attempt *attempt)
{
	size_t score = 4 * model_match_host(rule->pattern, attempt->host);
	unsigned int port = attempt->port;
	bool on_port = *rule->ports->text ? port >= rule->ports->first && port <= rule->ports->last
					  : rule->deny || port == 80 || port == 443;

	if (!score || !on_port)
		return 0;
	return score + (rule->method || rule->path ? 2 : 0) +
	       (strcmp(rule->ports->text, ":*") != 0);
}

static inline void model_add_tie(const struct model_rule *rule, const struct model_attempt *attempt,
				 struct model_outcome *outcome)
{
	size_t compared = rule->path && strchr(rule->path, '*') ? strlen(rule->path) - 1 : 100;

	outcome->private = rule->private;
	outcome->inspect |= rule->method || rule->path;
	if ((!rule->method || strcmp(rule->method, attempt->method) == 0) &&
	    (!rule->path || strncmp(rule->path, attempt->path, compared) == 0))
		outcome->request = REASON_NONE;
}

static inline struct model_outcome model_judge(const struct model *model,
					       const struct model_attempt *attempt)
{
	struct model_outcome outcome = { REASON_NONE, REASON_REQUEST_NOT_LISTED };
	enum reason missing = REASON_NOT_LISTED;
	size_t best = 0;

	for (const struct model_rule *rule = model->rules; rule < model->rules + model->count;
	     rule++) {
		if (rule->deny && model_match(rule, attempt))
			return (struct model_outcome){ REASON_DENIED_BY_RULE,
						       REASON_DENIED_BY_RULE };
		if (!rule->deny && model_match_host(rule->pattern, attempt->host))
			missing = REASON_PORT_NOT_LISTED;
		if (model_match(rule, attempt) > best)
			best = model_match(rule, attempt);
	}
	if (model_is_address(attempt->host))
		missing = REASON_DIRECT_ADDRESS;
	if (!best)
		return (struct model_outcome){ missing, missing };
	for (const struct model_rule *rule = model->rules; rule < model->rules + model->count;
	     rule++) {
		size_t score = model_match(rule, attempt);

		if (score == best)
			model_add_tie(rule, attempt, &outcome);
		/* Of the same pattern, and not a `:*` that lost to named ports. */
		if (score / 4 == best / 4 && score % 2 >= best % 2 && rule->upload &&
		    (!outcome.upload || rule->upload < outcome.upload))
			outcome.upload = rule->upload;
	}
	return outcome;
}
