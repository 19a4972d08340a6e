/*
 * GitHub's agentic workflow firewall. Its domains may be in a plain list, on its command line, in
 * its configuration, in a compiled workflow that holds either of those in a script, or in the front
 * matter of the workflow's source. Blocked domains win.
 */
#include "base/ascii.h"
#include "policy/import/workflow.h"

#define SCRIPT_SIZE_MAX (1 << 20)

static const struct import_dialect dialect = {
	.plain_is_tree = true,
	.has_dot = true,
	.has_star = true,
};

static bool is_in_value(uint8_t byte)
{
	return !ascii_is_space(byte) && byte != ';';
}

static bool is_before_value(uint8_t byte)
{
	return ascii_is_space(byte) || byte == '\\';
}

static bool is_around_item(uint8_t byte)
{
	return is_before_value(byte) || byte == '"' || byte == '\'';
}

/* Consumes the script past the next value of an option, or of a key of JSON that it writes out. */
static bool next_value(struct cursor *script, const char *option, const char *key,
		       struct cursor *value)
{
	for (bool line_start = true; script->size;) {
		if (line_start &&
		    (cursor_span(script, ascii_is_blank), cursor_accept(script, "#"))) {
			if (!cursor_until(script, '\n', value))
				break;
		} else if (cursor_accept(script, option)) {
			if (!cursor_accept(script, "=") &&
			    !cursor_span(script, is_before_value).size)
				continue;
			if (cursor_accept(script, "'"))
				return cursor_split(script, '\'', value);
			if (cursor_accept(script, "\""))
				return cursor_split(script, '"', value);
			*value = cursor_span(script, is_in_value);
			return true;
		} else if (key && cursor_accept(script, key)) {
			cursor_span(script, is_around_item);
			if (cursor_accept(script, ":") &&
			    (cursor_span(script, is_before_value), cursor_accept(script, "[")))
				return cursor_split(script, ']', value);
		} else {
			line_start = script->data[0] == '\n';
			*script = cursor_of(script->data + 1, script->size - 1);
		}
	}
	return false;
}

static int read_value(struct import *import, struct workflow_finder finder, struct cursor value,
		      bool deny, struct error *err)
{
	struct cursor item;

	while (cursor_split(&value, ',', &item)) {
		item = cursor_trim(item, is_around_item);
		if (item.size && workflow_add_host(import, workflow_find(&finder, item), dialect,
						   deny, item, err) < 0)
			return -1;
	}
	return 0;
}

static bool has_option(struct cursor script, const char *option, const char *key)
{
	struct cursor value;

	return next_value(&script, option, key, &value);
}

static int read_script(struct import *import, void *context, size_t index, struct error *err)
{
	struct workflow *workflow = context;
	struct workflow_use use = workflow->uses[index];
	struct cursor script = use.node ? cursor_of_text(value_text(use.node)) : workflow->source;
	struct import_place place = { workflow->file, use.node ? use.node->place.line : 1 };
	struct workflow_finder finder = workflow_find_from(workflow->source, place);
	struct cursor value;

	if (script.size > SCRIPT_SIZE_MAX)
		return import_exceed(place, SCRIPT_SIZE_MAX, "bytes in a script", err);
	if (has_option(script, "--block-domains-file", NULL) ||
	    has_option(script, "--allow-urls", "allowUrls"))
		return import_fail(place,
				   "--block-domains-file and --allow-urls deny what cannot be kept",
				   err);
	if (has_option(script, "--allow-domains-file", NULL) ||
	    has_option(script, "--ruleset-file", NULL))
		import_lose(import, place, "this names another file of domains; import that too");
	if (read_value(import, finder, use.text, false, err) < 0)
		return -1;
	while (next_value(&script, "--block-domains", "blockDomains", &value))
		if (read_value(import, finder, value, true, err) < 0)
			return -1;
	return 0;
}

static void find_lists(struct workflow *workflow, const char *name, struct workflow_use use,
		       struct cursor script)
{
	while (next_value(&script, "--allow-domains", "allowDomains", &use.text))
		workflow_add_use(workflow, name, use);
}

static void find_step(struct workflow *workflow, const char *name, struct workflow_use step)
{
	step.node = value_get(step.node, "run");
	if (strstr(value_text(step.node), "awf"))
		find_lists(workflow, name, step, cursor_of_text(value_text(step.node)));
}

static int read_domains(struct import *import, const struct value *list, bool deny,
			struct error *err)
{
	const struct value *item;

	if (value_check_list(list, "domains", err) < 0)
		return -1;
	for (size_t i = 0; (item = value_item(list, i)); i++) {
		const struct value *domain = value_get(item, "domain");
		const char *text = value_text(domain ? domain : item);

		if (!deny && !strchr(text, '.') && strcmp(text, "localhost") != 0)
			import_lose(
				import, item->place,
				"this names an ecosystem, whose hosts are in the .lock.yml; import that");
		else if (workflow_add_host(import, item->place, dialect, deny, cursor_of_text(text),
					   err) < 0)
			return -1;
	}
	return 0;
}

/* A configuration, a file of rules, or front matter. */
static int read_settings(struct import *import, struct import_place place, const struct value *root,
			 struct error *err)
{
	static const char *const keys[] = { "allowDomains", "blockDomains", "allowed", "blocked" };
	const struct value *network = value_get(root, "network");
	const struct value *firewall = value_get(network, "firewall");
	const struct value *security = value_get(root, "security");

	if (value_get(firewall, "allow-urls") || value_get(security, "allowUrls"))
		return import_fail(network ? network->place : place,
				   "a list of allowed URLs denies what cannot be kept", err);
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (read_domains(import, value_get(network, keys[i]), i % 2, err) < 0)
			return -1;
	return read_domains(import, value_get(root, "rules"), false, err);
}

/* Cuts a workflow's source down to its front matter. */
static bool take_front_matter(struct cursor *text)
{
	struct cursor rest = *text, line;

	if (!cursor_split(&rest, '\n', &line) || !cursor_is(import_trim(line), "---"))
		return false;
	while (cursor_split(&rest, '\n', &line)) {
		if (cursor_is(cursor_trim_end(line, ascii_is_blank), "---")) {
			text->size = (size_t)(line.data - text->data);
			return true;
		}
	}
	return false;
}

static bool is_command(struct cursor text)
{
	struct cursor line, word;
	bool has_more = false, has_list = cursor_find(text, "--allow-domains");

	while (cursor_split(&text, '\n', &line))
		while (import_next_word(&line, &word))
			has_more |= cursor_is(word, "awf") || (cursor_accept(&word, "--") &&
							       !cursor_is(word, "allow-domains"));
	return has_list && has_more;
}

int import_gh_aw_firewall(struct import *import, struct import_place place, struct cursor text,
			  struct error *err)
{
	auto_with(workflow_free) struct workflow workflow = {
		.file = place.file,
		.source = text,
		.parts = { "commands", read_script, &workflow },
	};
	bool is_source = take_front_matter(&text);

	if (is_source || workflow_has_keys(text)) {
		if (workflow_load(&workflow, place, text, find_step, err) < 0)
			return -1;
	} else if (is_command(text)) {
		find_lists(&workflow, "awf", (struct workflow_use){ 0 }, text);
	} else {
		return workflow_read_list(import, place, &dialect, text, err);
	}
	import->understood = true;
	if (!is_source && workflow.parts.names.count)
		return import_choose(import, place, &workflow.parts, err);
	if (is_source)
		import_lose(
			import, place,
			"the compiler adds hosts, for the engine and by default; import the .lock.yml");
	else if (!value_get(workflow.document.root, "network") &&
		 !value_get(workflow.document.root, "rules"))
		return import_fail(place, "nothing here gives the firewall a list of domains", err);
	return read_settings(import, place, workflow.document.root, err);
}
