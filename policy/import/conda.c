/* A .condarc, an environment.yml, or what `conda config --show` prints. */
#include "policy/import/yaml_document.h"

/* Each maps a channel's name to a URL, or to a list of channels. */
static const char *const tables[] = { "custom_channels", "custom_multichannels",
				      "mirrored_channels" };

static bool is_defined(const struct value *root, const char *name)
{
	if (strcmp(name, "nodefaults") == 0 || strcmp(name, "local") == 0)
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		const struct value *table = value_get(root, tables[i]);
		auto_free char *first_part = mem_strndup(name, strcspn(name, "/"));

		if (value_get(table, name) || value_get(table, first_part))
			return true;
	}
	return value_get(root,
			 strcmp(name, "defaults") == 0 ? "default_channels" : "channel_alias");
}

static void read_channel(struct import *import, const struct value *root, const struct value *node)
{
	const char *channel = value_text(node);

	if (strchr(channel, ':') || strchr("/.~$", channel[0]))
		import_url(import, node->place, cursor_of_text(channel));
	else if (!is_defined(root, channel))
		import_lose(import, node->place,
			    "this channel is on conda's built-in host; "
			    "import the output of `conda config --show`");
}

/* One channel, or a list of them. */
static void read_channels(struct import *import, const struct value *root, const struct value *node)
{
	const struct value *item;

	if (node && node->kind == VALUE_SCALAR)
		read_channel(import, root, node);
	for (size_t i = 0; (item = value_item(node, i)); i++)
		read_channel(import, root, item);
}

int import_conda(struct import *import, struct import_place place, struct cursor text,
		 struct error *err)
{
	static const char *const lists[] = { "channels", "default_channels" };
	auto_document struct document document = { 0 };
	const struct value *alias;

	if (document_load(&document, place, text, err) < 0)
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		read_channels(import, document.root, value_get(document.root, lists[i]));
	alias = value_get(document.root, "channel_alias");
	if (alias)
		import_url(import, alias->place, cursor_of_text(value_text(alias)));
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		const struct value *table = value_get(document.root, tables[i]), *entry;

		for (size_t j = 0; (entry = value_item(table, j)); j++)
			if (*value_text(entry) || entry->kind != VALUE_SCALAR)
				read_channels(import, document.root, entry);
	}
	return 0;
}
