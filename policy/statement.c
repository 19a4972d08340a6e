#include "policy/statement.h"

#include <inttypes.h>

#include "base/units.h"

struct statement *statement_new(const struct draft *draft)
{
	struct destination_text pattern = pattern_format(&draft->pattern);
	size_t ports_size = draft->ports.count * sizeof(struct port_range);
	size_t pattern_size = strlen(pattern.text) + 1;
	struct statement *statement = mem_alloc(sizeof(*statement) + ports_size + pattern_size);

	*statement = *draft->fields;
	statement->shape = draft->pattern.kind & 7;
	statement->range = draft->pattern.range;
	statement->name_size = draft->pattern.name.size;
	statement->ports_form = draft->ports.form & 3;
	statement->port_count = (uint8_t)draft->ports.count;
	memcpy(mempcpy(statement->ports, draft->ports.ranges, ports_size), pattern.text,
	       pattern_size);
	return statement;
}

void statement_free_fields(struct statement *statement)
{
	if (statement->target)
		target_free(statement->target);
	free(statement->target);
	strings_free(&statement->methods);
	strings_free(&statement->paths);
	strings_free(&statement->push);
	strings_free(&statement->sigv4);
	free(statement->secret);
	free(statement->header);
	free(statement->origin);
	free(statement->used_at);
	free(statement->waivers);
}

void statement_free(struct statement *statement)
{
	statement_free_fields(statement);
	free(statement);
}

struct pattern statement_to_pattern(const struct statement *statement)
{
	struct pattern pattern = { .kind = statement->shape, .range = statement->range };

	if (statement->name_size && !name_parse(statement_name(statement), &pattern.name))
		abort();
	return pattern;
}

const char *statement_as_name(enum check check)
{
	static const char *const names[CHECK_TLS_OR_HTTP + 1] = {
		[CHECK_NONE] = "tcp",
		[CHECK_TLS] = "tls",
		[CHECK_HTTP] = "http",
	};

	return names[check];
}

void statement_format_limit(enum limit limit, uint64_t amount, struct buffer *out)
{

	if (limit == LIMIT_UPLOAD || limit == LIMIT_LOG || limit == LIMIT_BYTE_RATE)
		buffer_add_text(out, units_exact_size(amount).text);
	else if (limit == LIMIT_LIFETIME || limit == LIMIT_IDLE)
		buffer_add_text(out, units_exact_duration(amount).text);
	else
		buffer_printf(out, "%" PRIu64, amount);
	if (limit == LIMIT_BYTE_RATE || limit == LIMIT_CONNECTION_RATE)
		buffer_add_text(out, "/s");
}

static void format_ports(const struct statement *statement, struct buffer *out)
{
	if (statement->ports_form == PORTS_EVERY)
		buffer_add_text(out, "*");
	else
		ports_format(statement->ports, statement->port_count, out);
}

static void format_place(const struct statement *rule, struct buffer *out)
{
	buffer_add_text(out, statement_pattern(rule));
	if (rule->ports_form == PORTS_IMPLIED)
		return;
	buffer_add_text(out, ":");
	format_ports(rule, out);
}

static void format_list(const char *option, const struct strings *list, struct buffer *out)
{
	for (size_t i = 0; i < list->count; i++)
		buffer_printf(out, "%s%s", i ? "," : option, list->items[i]);
}

void statement_format_options(const struct statement *rule, struct buffer *out)
{
	if (rule->as != CHECK_SNIFF)
		buffer_printf(out, " as=%s", statement_as_name(rule->as));
	if (rule->private)
		buffer_add_text(out, " private");
	format_list(" methods=", &rule->methods, out);
	format_list(" paths=", &rule->paths, out);
	format_list(" push=", &rule->push, out);
	format_list(" sigv4=", &rule->sigv4, out);
	if (rule->inspect && rule->kind == STATEMENT_ALLOW && !statement_is_narrow(rule))
		buffer_add_text(out, " inspect");
	if (rule->websocket)
		buffer_add_text(out, " websocket");
	if (rule->amount != JUDGE_NO_LIMIT)
		buffer_printf(out, " upload=%s", units_exact_size(rule->amount).text);
	if (rule->header && rule->header[0] == '?')
		buffer_printf(out, " query=%s", rule->header + 1);
	else if (rule->header)
		buffer_printf(out, " header=%s", rule->header);
	if (rule->until)
		buffer_printf(out, " until=%s", until_format(rule->until).text);
}

void statement_take_secrets(struct statement *rule, struct strings *lines)
{
	const struct statement slot = { .header = rule->header,
					.sigv4 = rule->sigv4,
					.until = rule->until,
					.amount = JUDGE_NO_LIMIT,
					.as = CHECK_SNIFF };

	if (rule->kind != STATEMENT_ALLOW || !rule->secret)
		return;
	for (struct cursor names = cursor_of_text(rule->secret), name;
	     cursor_split(&names, ',', &name);) {
		auto_buffer struct buffer line = { 0 };

		buffer_printf(&line, "secret %.*s ", (int)name.size, name.data);
		format_place(rule, &line);
		statement_format_options(&slot, &line);
		strings_add(lines, buffer_text(&line));
	}
	free(take_pointer(&rule->secret));
	free(take_pointer(&rule->header));
	strings_free(&rule->sigv4);
}

bool statement_has_slot(const struct statement *secret, struct cursor slot)
{
	if (slot.size && slot.data[0] == '?')
		return secret->header && cursor_is(slot, secret->header);
	return !secret->header || cursor_is_nocase(slot, secret->header);
}

void statement_format(const struct statement *statement, struct buffer *out)
{
	if (statement->kind == STATEMENT_LIMIT) {
		buffer_printf(out, "limit %s ", judge_limit_name(statement->limit));
		statement_format_limit(statement->limit, statement->amount, out);
		return;
	}
	if (statement->kind == STATEMENT_INBOUND) {
		buffer_add_text(out, "inbound ");
		format_ports(statement, out);
		return;
	}
	if (statement->kind == STATEMENT_SECRET)
		buffer_printf(out, "secret %s ", statement->secret);
	else if (statement->kind == STATEMENT_ASK)
		buffer_add_text(out, "ask ");
	else
		buffer_add_text(out, statement->kind == STATEMENT_ALLOW ? "allow " : "deny ");
	format_place(statement, out);
	statement_format_options(statement, out);
}
