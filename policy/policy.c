#include "policy/store.h"

struct policy *policy_new(void)
{
	return mem_alloc(sizeof(struct policy));
}

static void free_statements(struct statement **statements, size_t count)
{
	for (size_t i = 0; i < count; i++)
		statement_free(statements[i]);
	free(statements);
}

void policy_free(struct policy *policy)
{
	if (!policy)
		return;
	free_statements(policy->statements, policy->count);
	free_statements(policy->expects, policy->expect_count);
	free(policy->inbound);
	strings_free(&policy->files);
	strings_free(&policy->roots);
	strings_free(&policy->sources);
	strings_free(&policy->secret_names);
	index_free(&policy->index);
	free(policy);
}

int policy_keep(struct policy *policy, struct statement *statement, struct error *err)
{
	bool expect = statement->kind == STATEMENT_EXPECT;
	struct statement ***list = expect ? &policy->expects : &policy->statements;
	size_t *count = expect ? &policy->expect_count : &policy->count;

	if (policy->count + policy->expect_count == POLICY_STATEMENTS_MAX) {
		statement_free(statement);
		return error_set(err, "a policy may hold at most %d statements",
				 POLICY_STATEMENTS_MAX);
	}
	*list = mem_grow(*list, *count, sizeof(struct statement *));
	(*list)[(*count)++] = statement;
	if (statement->kind == STATEMENT_INBOUND) {
		policy->inbound = mem_grow(policy->inbound, policy->inbound_count, sizeof(void *));
		policy->inbound[policy->inbound_count++] = statement;
	}
	return 0;
}

void policy_open_with(struct policy *policy, policy_open_fn *opener, void *context)
{
	policy->opener = opener;
	policy->opener_context = context;
}

void policy_report_faults(struct policy *policy, policy_fault_fn *report, void *context)
{
	policy->report = report;
	policy->report_context = context;
}

void policy_let_plain_rules_tie(struct policy *policy)
{
	policy->plain_rules_tie = true;
}

int policy_fault(struct policy *policy, enum policy_fault fault, const char *origin,
		 struct error *err)
{
	if (!policy->report)
		return error_prefix(err, "%s", origin);
	policy->report(policy->report_context, fault, origin, err->text);
	if (++policy->fault_count >= POLICY_FAULTS_MAX)
		return error_set(err, "stopped after %d errors", POLICY_FAULTS_MAX);
	return 0;
}

size_t policy_statement_count(const struct policy *policy)
{
	return policy->count;
}

const char *policy_statement(const struct policy *policy, size_t index, struct buffer *text)
{
	statement_format(policy->statements[index], text);
	return policy->statements[index]->origin;
}

void policy_note_file(struct policy *policy, const char *path)
{
	strings_add(&policy->files, path);
}

const struct strings *policy_files(const struct policy *policy)
{
	return &policy->files;
}

const struct strings *policy_roots(const struct policy *policy)
{
	return &policy->roots;
}

bool policy_statement_in_root(const struct policy *policy, size_t index)
{
	return policy->statements[index]->in_root;
}

bool policy_has_opener(const struct policy *policy)
{
	return policy->opener;
}

size_t policy_inbound_ports(const struct policy *policy, uint16_t *ports, size_t most)
{
	size_t count = 0;

	for (size_t i = 0; i < policy->inbound_count; i++) {
		const struct statement *each = policy->inbound[i];

		for (const struct port_range *range = each->ports;
		     range < each->ports + each->port_count; range++) {
			if (count + range->last - range->first >= most)
				return most + 1;
			for (unsigned int port = range->first; port <= range->last; port++)
				ports[count++] = (uint16_t)port;
		}
	}
	return count;
}

const struct strings *policy_secret_names(const struct policy *policy)
{
	return &policy->secret_names;
}

void policy_each_address_allow(const struct policy *policy,
			       void (*visit)(void *context, const struct ip_range *range,
					     uint16_t first_port, uint16_t last_port),
			       void *context)
{
	for (size_t i = 0; i < policy->count; i++) {
		const struct statement *rule = policy->statements[i];

		if ((rule->kind != STATEMENT_ALLOW && rule->kind != STATEMENT_ASK) ||
		    rule->shape != PATTERN_RANGE)
			continue;
		for (size_t n = 0; n < rule->port_count; n++)
			visit(context, &rule->range, rule->ports[n].first, rule->ports[n].last);
	}
}

void policy_each_secret_host(const struct policy *policy, const char *header,
			     void (*visit)(void *context, const char *secret,
					   const struct pattern *pattern, uint16_t port),
			     void *context)
{
	for (size_t i = 0; policy->secret_names.count && i < policy->count; i++) {
		const struct statement *rule = policy->statements[i];
		struct pattern pattern;

		if (rule->kind != STATEMENT_SECRET || rule->sigv4.count ||
		    !statement_has_slot(rule, cursor_of_text(header)))
			continue;
		pattern = statement_to_pattern(rule);
		for (size_t n = 0; n < rule->port_count; n++)
			visit(context, rule->secret, &pattern, rule->ports[n].first);
	}
}
