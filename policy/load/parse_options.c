/* The options that may follow a host. */
#include <ctype.h>

#include "base/ascii.h"
#include "base/units.h"
#include "policy/load/parse.h"
#include "policy/overrides.h"
#include "policy/push.h"
#include "policy/sigv4.h"
#include "policy/terms/words.h"

/* So that the same set always has the same spelling. */
static void sort_and_dedupe(struct strings *list)
{
	size_t kept = 1;

	if (!list->count)
		return;
	strings_sort(list);
	for (size_t i = 1; i < list->count; i++) {
		if (strcmp(list->items[i], list->items[kept - 1]) == 0)
			free(list->items[i]);
		else
			list->items[kept++] = list->items[i];
	}
	list->count = kept;
	list->items[kept] = NULL;
}

static int parse_as(struct cursor value, struct statement *rule, struct error *err)
{
	for (enum check check = CHECK_NONE; check <= CHECK_HTTP; check++) {
		if (statement_as_name(check) && cursor_is_nocase(value, statement_as_name(check))) {
			rule->as = check & 7;
			return 0;
		}
	}
	return error_set(err, "as= takes tls, http or tcp, not \"%.*s\"", WORD(value));
}

static int parse_method(struct cursor word, struct statement *rule, struct error *err)
{
	char method[METHOD_SIZE_MAX + 1];

	if (target_parse_method(word, method, err) < 0)
		return -1;
	strings_add(&rule->methods, method);
	return 0;
}

static int parse_path(struct cursor path, struct statement *rule, struct error *err)
{
	const char *fault = path_pattern_fault(path);

	if (fault)
		return error_set(err, "\"%.*s\" cannot stand in paths=: %s", WORD(path), fault);
	strings_take(&rule->paths, mem_strndup(path.data, path.size));
	return 0;
}

static int parse_push(struct cursor ref, struct statement *rule, struct error *err)
{
	if (!push_is_pattern(ref))
		return error_set(err,
				 "\"%.*s\" cannot stand in push=; write a ref in full, like "
				 "refs/heads/main, or end it with *",
				 WORD(ref));
	strings_take(&rule->push, mem_strndup(ref.data, ref.size));
	return 0;
}

static int parse_scope(struct cursor scope, struct statement *secret, struct error *err)
{
	if (!sigv4_is_scope(scope, true))
		return error_set(err, "sigv4= takes SERVICE/REGION, like s3/eu-west-1, or "
				      "s3/* for every region");
	if (secret->header)
		return error_set(err, "sigv4= signs, and sends its secret nowhere; remove "
				      "the other option");
	strings_take(&secret->sigv4, mem_strndup(scope.data, scope.size));
	return 0;
}

static int parse_ref(struct cursor ref, struct statement *expect, struct error *err)
{
	return target_parse_ref(ref, &expect->push, err);
}

static int parse_upload(struct cursor value, struct statement *rule, struct error *err)
{
	return units_parse_size(value, &rule->amount, err);
}

static int parse_until(struct cursor value, struct statement *rule, struct error *err)
{
	return until_parse(value, &rule->until, err);
}

static bool is_slot_name(struct cursor name)
{
	cursor_span(&name, ascii_is_name_byte);
	return !name.size;
}

static int parse_header(struct cursor value, struct statement *secret, struct error *err)
{
	if (!is_slot_name(value))
		return error_set(err, "header= takes the name of one header, such as "
				      "Authorization; write a line for each");
	secret->header = mem_lower(value.data, value.size);
	return 0;
}

/* Kept with a "?" before it, which no header has. */
static int parse_query(struct cursor value, struct statement *secret, struct error *err)
{
	auto_overrides struct overrides overrides = { 0 };
	auto_free char *query = NULL;

	if (secret->header)
		return error_set(err, "give header= or query=, not both; write a line for each");
	if (!is_slot_name(value))
		return error_set(err, "query= takes the name of one parameter, such as "
				      "key; write a line for each");
	secret->header = mem_printf("?%.*s", (int)value.size, value.data);
	query = mem_printf("%s=PUT", secret->header);
	overrides_read_query(&overrides, cursor_of_text("POST"), cursor_of_text(query));
	if (overrides.methods.count)
		return error_set(err, "servers take the method from %s, so it cannot hold a secret",
				 secret->header + 1);
	return 0;
}

/* No word is shown, since someone may have written the value there. */
static int parse_secrets(struct cursor value, struct statement *rule, struct error *err)
{
	struct cursor name;

	rule->secret = mem_strndup(value.data, value.size);
	while (cursor_split(&value, ',', &name))
		if (!name.size || isdigit(name.data[0]) ||
		    !cursor_span(&name, ascii_is_variable_byte).size || name.size)
			return error_set(err, "secret= takes the NAME given to --secret; the value "
					      "never stands in a policy");
	return 0;
}

enum option_id {
	OPTION_AS,
	OPTION_PRIVATE,
	OPTION_METHODS,
	OPTION_PATHS,
	OPTION_PUSH,
	OPTION_INSPECT,
	OPTION_WEBSOCKET,
	OPTION_UPLOAD,
	OPTION_SECRET,
	OPTION_HEADER,
	OPTION_QUERY,
	OPTION_SIGV4,
	OPTION_METHOD,
	OPTION_REF,
	OPTION_UNTIL,
	OPTION_COUNT,
};

static const struct option {
	const char *name;
	enum statement_kind kind;
	const char *example; /* of a value; NULL for a flag */
	int (*parse)(struct cursor value, struct statement *statement, struct error *err);
	bool is_list; /* `parse` is given each item */
} options[OPTION_COUNT] = {
	[OPTION_AS] = { "as", STATEMENT_ALLOW, "tls", parse_as },
	[OPTION_PRIVATE] = { "private", STATEMENT_ALLOW },
	[OPTION_METHODS] = { "methods", STATEMENT_ALLOW, "GET,HEAD", parse_method, true },
	[OPTION_PATHS] = { "paths", STATEMENT_ALLOW, "/a/*,/b", parse_path, true },
	[OPTION_PUSH] = { "push", STATEMENT_ALLOW, "refs/heads/agent/*", parse_push, true },
	[OPTION_INSPECT] = { "inspect", STATEMENT_ALLOW },
	[OPTION_WEBSOCKET] = { "websocket", STATEMENT_ALLOW },
	[OPTION_UPLOAD] = { "upload", STATEMENT_ALLOW, "5MB", parse_upload },
	[OPTION_SECRET] = { "secret", STATEMENT_ALLOW, "TOKEN", parse_secrets },
	[OPTION_HEADER] = { "header", STATEMENT_SECRET, "Authorization", parse_header },
	[OPTION_QUERY] = { "query", STATEMENT_SECRET, "key", parse_query },
	[OPTION_SIGV4] = { "sigv4", STATEMENT_SECRET, "s3/eu-west-1", parse_scope, true },
	[OPTION_METHOD] = { "method", STATEMENT_EXPECT, "POST" },
	[OPTION_REF] = { "ref", STATEMENT_EXPECT, "refs/heads/main", parse_ref, true },
	[OPTION_UNTIL] = { "until", STATEMENT_ALLOW, "2027-03-01", parse_until },
};

static bool belongs_to(const struct option *option, enum statement_kind kind)
{
	return option->kind == kind || option == &options[OPTION_UNTIL] ||
	       (kind == STATEMENT_DENY &&
		(option == &options[OPTION_METHODS] || option == &options[OPTION_PATHS]));
}

/* With secret=, an allow stands for a `secret` statement too. */
static bool is_offered(const struct option *option, enum statement_kind kind)
{
	return belongs_to(option, kind) ||
	       (option->kind == STATEMENT_SECRET && kind == STATEMENT_ALLOW);
}

static int refuse_option(struct cursor name, enum statement_kind kind, struct error *err)
{
	auto_buffer struct buffer known = { 0 };

	if (words_hold(name, "."))
		return error_set(err,
				 "a second host follows the first; give each a line of its own");
	for (const struct option *option = options; option < options + OPTION_COUNT; option++)
		if (belongs_to(option, kind))
			buffer_printf(&known, "%s%s%s", known.size ? ", " : "", option->name,
				      option->example ? "=" : "");
	if (kind == STATEMENT_ASK)
		return error_set(err, "an ask takes no option such as \"%.*s\"; put it on an allow",
				 WORD(name));
	if (kind == STATEMENT_DENY)
		return error_set(
			err,
			"a deny takes no option such as \"%.*s\": only methods=, paths= and until=",
			WORD(name));
	return error_set(err, "\"%.*s\" is not an option here (%s); a comment begins with #",
			 WORD(name), buffer_text(&known));
}

/* Files the option's value, or its name if it is a flag, under its id. */
static int collect_option(struct cursor word, enum statement_kind kind, struct cursor *values,
			  struct error *err)
{
	struct cursor name = word;
	bool has_value = cursor_until(&word, '=', &name);
	const struct option *option = options;

	while (option < options + OPTION_COUNT &&
	       (!is_offered(option, kind) || !cursor_is_nocase(name, option->name)))
		option++;
	if (option == options + OPTION_COUNT)
		return refuse_option(name, kind, err);
	if (!option->example && has_value)
		return error_set(err, "%s takes no value; write it alone, or leave it out",
				 option->name);
	if (option->example && (!has_value || !word.size || word.data[word.size - 1] == ','))
		return error_set(err, "write %s with its value and no space, like %s=%s",
				 option->name, option->name, option->example);
	if (values[option - options].size)
		return error_set(err, "%s is given twice; keep one", option->name);
	values[option - options] = word;
	return 0;
}

static int parse_value(const struct option *option, struct cursor value, struct statement *fields,
		       struct error *err)
{
	struct cursor item;

	if (!option->is_list)
		return option->parse(value, fields, err);
	while (cursor_split(&value, ',', &item))
		if (option->parse(item, fields, err) < 0)
			return -1;
	return 0;
}

int statement_parse_options(struct cursor text, struct statement *fields, struct cursor *method,
			    struct error *err)
{
	struct cursor values[OPTION_COUNT] = { 0 }, word;

	while (words_next(&text, &word))
		if (collect_option(word, fields->kind, values, err) < 0)
			return -1;
	for (size_t id = 0; id < OPTION_COUNT; id++)
		if (values[id].size && !belongs_to(&options[id], fields->kind) &&
		    !values[OPTION_SECRET].size)
			return error_set(err, "%s= is not an option here without secret=NAME",
					 options[id].name);
	fields->private = values[OPTION_PRIVATE].size;
	fields->inspect = values[OPTION_INSPECT].size || values[OPTION_METHODS].size ||
			  values[OPTION_PATHS].size || values[OPTION_PUSH].size;
	fields->websocket = values[OPTION_WEBSOCKET].size;
	if (method)
		*method = values[OPTION_METHOD];
	for (size_t id = 0; id < OPTION_COUNT; id++)
		if (values[id].size && options[id].parse &&
		    parse_value(&options[id], values[id], fields, err) < 0)
			return -1;
	sort_and_dedupe(&fields->methods);
	sort_and_dedupe(&fields->paths);
	sort_and_dedupe(&fields->push);
	sort_and_dedupe(&fields->sigv4);
	return 0;
}
