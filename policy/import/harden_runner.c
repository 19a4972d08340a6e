/* Harden-Runner's allowed-endpoints, alone or in a workflow, where each job has its own. */
#include "base/ascii.h"
#include "policy/import/workflow.h"

static const struct import_dialect dialect = { .has_star = true,
					       .has_ports = true,
					       .ports = "443" };

static void find_step(struct workflow *workflow, const char *name, struct workflow_use step)
{
	const struct value *uses = value_get(step.node, "uses");
	const struct value *with = value_get(step.node, "with");

	if (with)
		step.node = with;
	/* A wrapper takes the same input, and a piece of a step may lack its `uses`. */
	if (strcasestr(value_text(uses), "/harden-runner") ||
	    value_get(step.node, "allowed-endpoints"))
		workflow_add_use(workflow, name, step);
}

static bool is_in_word(uint8_t byte)
{
	return !ascii_is_space(byte) && byte != '$';
}

/* The value of `${{ env.NAME }}`, if the file has it. */
static const struct value *find_variable(struct workflow *workflow, const struct value *job,
					 struct cursor expression)
{
	auto_free char *name = NULL;
	const struct value *value;

	expression = import_trim(expression);
	if (!job || !cursor_accept(&expression, "env."))
		return NULL;
	name = mem_strndup(expression.data, expression.size);
	value = value_get(value_get(job, "env"), name);
	return value ? value : value_get(value_get(workflow->document.root, "env"), name);
}

/* Only a word that stands whole is a host: one that touches an expression is a part of something.
 */
static int read_endpoints(struct import *import, struct workflow *workflow, const struct value *job,
			  const struct value *node, bool deny, struct error *err)
{
	struct cursor text = cursor_of_text(value_text(node));
	struct workflow_finder finder;

	if (!node)
		return 0;
	finder = workflow_find_from(workflow->source, node->place);
	if (node->kind != VALUE_SCALAR)
		return import_fail(finder.place, "this must be one string of endpoints", err);
	while (cursor_span(&text, ascii_is_space), text.size) {
		struct cursor word = cursor_span(&text, is_in_word), expression = { 0 };
		const struct value *value = NULL;
		size_t expressions = 0;

		for (; cursor_accept(&text, "$"); expressions++) {
			const uint8_t *end = cursor_find(text, "}}");

			if (end && cursor_accept(&text, "{{") && end >= text.data &&
			    cursor_take(&text, (size_t)(end - text.data), &expression))
				cursor_accept(&text, "}}");
			expressions += cursor_span(&text, is_in_word).size;
		}
		if (expressions == 1 && !word.size)
			value = find_variable(workflow, job, expression);
		workflow_find(&finder, expressions ? expression : word);
		if (expressions && !value && deny)
			return import_fail(finder.place, "this denial comes from an expression",
					   err);
		if (expressions && !value)
			import_lose(import, finder.place, "this comes from an expression");
		else if ((value ? read_endpoints(import, workflow, NULL, value, deny, err)
				: import_pattern(import, finder.place, &dialect, deny, word, err)) <
			 0)
			return -1;
	}
	return 0;
}

static int read_step(struct import *import, void *context, size_t index, struct error *err)
{
	struct workflow *workflow = context;
	struct workflow_use use = workflow->uses[index];
	const struct value *mode = value_get(use.node, "egress-policy");
	struct import_place place = use.node->place;

	import_note(import, place, "the hosts that Harden-Runner adds for the runner are left out");
	if (mode && strcmp(value_text(mode), "block") != 0)
		import_lose(import, mode->place,
			    "unless this is `block`, the job may reach any host");
	if (value_get(use.node, "policy") ||
	    !strcmp(value_get_text(use.node, "use-policy-store"), "true"))
		import_lose(import, place, "what the policy store allows is not in this file");
	if (read_endpoints(import, workflow, use.job, value_get(use.node, "allowed-endpoints"),
			   false, err) < 0)
		return -1;
	return read_endpoints(import, workflow, use.job, value_get(use.node, "denied-endpoints"),
			      true, err);
}

int import_harden_runner(struct import *import, struct import_place place, struct cursor text,
			 struct error *err)
{
	auto_with(workflow_free) struct workflow workflow = { .parts.read = read_step };

	if (!workflow_has_keys(text))
		return workflow_read_list(import, place, &dialect, text, err);
	if (workflow_load(&workflow, place, text, find_step, err) < 0)
		return -1;
	if (!workflow.parts.names.count)
		return import_fail(place, "no step here uses Harden-Runner", err);
	import->understood = true;
	return import_choose(import, place, &workflow.parts, err);
}
