/* A .condarc, an environment.yml, or what `conda config --show` prints. */
#include "policy/import/yaml_document.h"

/* Each maps a channel's name to a URL, or to a list of channels. */
static const char *const tables[] = { "custom_channels", "custom_multichannels",
				      "mirrored_channels" };

static bool is_defined(struct yaml_doc *document, const char *name)
{
	if (strcmp(name, "nodefaults") == 0 || strcmp(name, "local") == 0)
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		const yaml_node_t *table = yaml_doc_get(document, document->root, tables[i]);
		auto_free char *first_part = mem_strndup(name, strcspn(name, "/"));

		if (yaml_doc_get(document, table, name) ||
		    yaml_doc_get(document, table, first_part))
			return true;
	}
	return yaml_doc_get(document, document->root,
			    strcmp(name, "defaults") == 0 ? "default_channels" : "channel_alias");
}

static void read_channel(struct import *import, struct yaml_doc *document, const yaml_node_t *node)
{
	const char *channel = yaml_doc_text(node);

	if (strchr(channel, ':') || strchr("/.~$", channel[0]))
		import_url(import, yaml_doc_place(document, node), cursor_of_text(channel));
	else if (!is_defined(document, channel))
		import_lose(import, yaml_doc_place(document, node),
			    "this channel is on conda's built-in host; "
			    "import the output of `conda config --show`");
}

/* One channel, or a list of them. */
static void read_channels(struct import *import, struct yaml_doc *document, const yaml_node_t *node)
{
	const yaml_node_t *item;

	if (node && node->type == YAML_SCALAR_NODE)
		read_channel(import, document, node);
	for (size_t i = 0; (item = yaml_doc_item(document, node, i)); i++)
		read_channel(import, document, item);
}

int import_conda(struct import *import, struct import_place place, struct cursor text,
		 struct error *err)
{
	static const char *const lists[] = { "channels", "default_channels" };
	auto_yaml_doc struct yaml_doc document = { 0 };
	const yaml_node_t *alias;

	if (yaml_doc_load(&document, place, text, err) < 0)
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		read_channels(import, &document, yaml_doc_get(&document, document.root, lists[i]));
	alias = yaml_doc_get(&document, document.root, "channel_alias");
	if (alias)
		import_url(import, yaml_doc_place(&document, alias),
			   cursor_of_text(yaml_doc_text(alias)));
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		const yaml_node_t *table = yaml_doc_get(&document, document.root, tables[i]),
				  *entry;

		for (size_t j = 0; (entry = yaml_doc_item(&document, table, j)); j++)
			if (*yaml_doc_text(entry) || entry->type != YAML_SCALAR_NODE)
				read_channels(import, &document, entry);
	}
	return 0;
}
