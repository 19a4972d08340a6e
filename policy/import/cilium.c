/*
 * Cilium's network policies. Each rule selects some pods. A pod gets the union of the `egress` of
 * all rules that select it, less their `egressDeny`. So for the pod that one rule describes, allows
 * are taken from each rule that surely selects it, and denials from each that may.
 */
#include "policy/import/cilium.h"

struct selected {
	const struct value *spec;
	const char *name, *space; /* the namespace; NULL for the whole cluster */
};

struct file {
	struct selected *rules;
	size_t rule_count;
	size_t pods[IMPORT_CHOICES_MAX]; /* the rules that allow something */
};

static const struct value *get(const struct selected *rule, const char *key)
{
	return value_get(rule->spec, key);
}

static const struct value *selector_part(const struct selected *rule, const char *key)
{
	return value_get(get(rule, "endpointSelector"), key);
}

/* A key may name its source, as in k8s:app. */
static const char *find_label(const struct selected *pod, const char *key)
{
	const struct value *labels = selector_part(pod, "matchLabels");
	const char *colon = strchr(key, ':'), *bare = colon ? colon + 1 : key;
	const char *const sources[] = { "", "k8s:", "any:" };

	for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
		auto_free char *spelling = mem_printf("%s%s", sources[i], bare);
		const struct value *value = value_get(labels, spelling);

		if (value)
			return value_text(value);
	}
	return strcmp(bare, "io.kubernetes.pod.namespace") == 0 && pod->space && *pod->space
		       ? pod->space
		       : NULL;
}

static enum truth selects(const struct selected *rule, const struct selected *pod)
{
	const struct value *labels = selector_part(rule, "matchLabels"), *value;
	enum truth result = selector_part(rule, "matchExpressions") ? MAYBE : YES;

	if (rule == pod)
		return YES;
	if (!get(rule, "nodeSelector") != !get(pod, "nodeSelector"))
		return NO;
	if (get(rule, "nodeSelector"))
		return MAYBE;
	if (rule->space && (!pod->space || strcmp(rule->space, pod->space) != 0)) {
		if (*rule->space && pod->space && *pod->space)
			return NO;
		result = MAYBE;
	}
	for (size_t i = 0; (value = value_item(labels, i)); i++) {
		const char *own = find_label(pod, value_key(labels, i));

		if (own && strcmp(own, value_text(value)) != 0)
			return NO;
		result = own ? result : MAYBE;
	}
	return result;
}

static int read_entries(struct cilium *reader, const struct selected *rule, bool deny,
			struct error *err)
{
	const struct value *list = get(rule, deny ? "egressDeny" : "egress"), *entry;

	reader->deny = deny;
	if (value_check_list(list, "rules", err) < 0)
		return -1;
	for (size_t i = 0; (entry = value_item(list, i)); i++)
		if (cilium_read_entry(reader, entry, err) < 0)
			return -1;
	return 0;
}

static void free_reader(struct cilium *reader)
{
	strings_free(&reader->lookups);
}

static int read_pod(struct import *import, void *context, size_t index, struct error *err)
{
	const struct file *file = context;
	const struct selected *pod = &file->rules[file->pods[index]];
	const struct value *closed = value_get(get(pod, "enableDefaultDeny"), "egress");
	auto_with(free_reader) struct cilium reader = { import };
	size_t first = import->rule_count;

	if (strcasecmp(value_text(closed), "false") == 0)
		import_lose(import, closed->place,
			    "without a default denial, Cilium also allows all that is not listed");
	for (size_t i = 0; i < file->rule_count; i++)
		if (selects(&file->rules[i], pod) == YES)
			cilium_add_lookups(&reader, get(&file->rules[i], "egress"));
	for (const struct selected *rule = file->rules; rule < file->rules + file->rule_count;
	     rule++) {
		enum truth applies = selects(rule, pod);

		if (applies == MAYBE && get(rule, "egressDeny"))
			import_lose(
				import, get(rule, "egressDeny")->place,
				"these denials may be for other pods, and are applied all the same");
		if ((applies == YES && read_entries(&reader, rule, false, err) < 0) ||
		    (applies != NO && read_entries(&reader, rule, true, err) < 0))
			return -1;
	}
	return import_unite(import, first, err);
}

static void add_object(struct import *import, struct file *file, const struct value *object)
{
	const char *kind = value_get_text(object, "kind");
	const struct value *metadata = value_get(object, "metadata");
	const struct value *specs = value_get(object, "specs");
	struct selected rule = {
		value_get(object, "spec"),
		value_get_text(metadata, "name"),
		value_get_text(metadata, "namespace"),
	};

	if (strcmp(kind, "NetworkPolicy") == 0 && get(&rule, "egress"))
		import_lose(import, object->place,
			    "what Kubernetes' own NetworkPolicy allows is not read");
	if (strcmp(kind, "CiliumClusterwideNetworkPolicy") == 0)
		rule.space = NULL;
	else if (strcmp(kind, "CiliumNetworkPolicy") != 0)
		return;
	import->understood = true;
	for (size_t i = 0; !i || rule.spec; rule.spec = value_item(specs, i++)) {
		if (!get(&rule, "egress") && !get(&rule, "egressDeny"))
			continue;
		file->rules = mem_grow(file->rules, file->rule_count, sizeof(*file->rules));
		file->rules[file->rule_count++] = rule;
	}
}

static void list_pods(struct file *file, const char *key, struct strings *names)
{
	for (size_t i = 0; i < file->rule_count; i++) {
		const struct selected *rule = &file->rules[i];

		if (!value_item(get(rule, key), 0))
			continue;
		file->pods[names->count] = i;
		import_parts_name(names, rule->name);
	}
}

static void free_file(struct file *file)
{
	free(file->rules);
}

int import_cilium(struct import *import, struct import_place place, struct cursor text,
		  struct error *err)
{
	auto_document struct document document = { 0 };
	auto_with(free_file) struct file file = { 0 };
	auto_with(import_parts_free) struct import_parts parts = { "policies", read_pod, &file };
	const struct value *root, *item;

	if (document_load_all(&document, place, text, err) < 0)
		return -1;
	for (size_t i = 0; (root = value_item(document.documents, i)); i++) {
		add_object(import, &file, root);
		for (size_t j = 0; (item = value_get_item(root, "items", j)); j++)
			add_object(import, &file, item);
	}
	if (file.rule_count > CILIUM_RULES_MAX)
		return import_exceed(place, CILIUM_RULES_MAX, "policies with egress rules", err);
	list_pods(&file, "egress", &parts.names);
	if (!parts.names.count)
		list_pods(&file, "egressDeny", &parts.names);
	if (parts.names.count)
		return import_choose(import, place, &parts, err);
	if (import->understood)
		import_lose(import, place,
			    "nothing here restricts egress, so Cilium allows all of it");
	return 0;
}
