/* A policy is for one task. Where a file serves several that differ, the user must name one. */
#include "base/text.h"
#include "policy/import/reader.h"

#define LISTED_MAX 12

static char *describe(const struct import *import)
{
	auto_with(strings_free) struct strings statements = { 0 };
	auto_buffer struct buffer text = { 0 };

	for (size_t i = 0; i < import->rule_count; i++)
		if (import->rules[i].statement)
			strings_add(&statements, import->rules[i].statement);
	strings_sort(&statements);
	for (size_t i = 0; i < statements.count; i++)
		if (!i || strcmp(statements.items[i], statements.items[i - 1]) != 0)
			buffer_printf(&text, "%s\n", statements.items[i]);
	return mem_strdup(buffer_text(&text));
}

bool import_choices_add(struct import_choices *choices, const char *name,
			const struct import *trial)
{
	auto_free char *rules = describe(trial), *printable = text_printable(name);

	if (choices->count <= LISTED_MAX)
		buffer_printf(&choices->names, " %.100s",
			      choices->count < LISTED_MAX ? printable : "...");
	if (choices->count++) {
		choices->differ |= strcmp(rules, choices->first) != 0;
		return false;
	}
	choices->first = take_pointer(&rules);
	return true;
}

int import_choices_agree(struct import_choices *choices, struct import_place place,
			 const char *what, struct error *err)
{
	if (!choices->differ)
		return 0;
	return error_set(err,
			 "%s: its %s are allowed different things; choose one with --client:%s",
			 place.file, what, buffer_text(&choices->names));
}

void import_choices_free(struct import_choices *choices)
{
	buffer_free(&choices->names);
	free(choices->first);
}

void import_parts_name(struct strings *names, const char *name)
{
	strings_take(names, *name && !strings_have(names, name)
				    ? mem_strdup(name)
				    : mem_printf("%s/%zu", name, names->count + 1));
}

void import_parts_free(struct import_parts *parts)
{
	strings_free(&parts->names);
}

int import_choose(struct import *import, struct import_place place,
		  const struct import_parts *parts, struct error *err)
{
	auto_with(import_choices_free) struct import_choices choices = { 0 };
	const struct strings *names = &parts->names;
	size_t size = 0;

	for (size_t i = 0; i < names->count; i++)
		if (import->client ? strcmp(import->client, names->items[i]) == 0
				   : names->count == 1)
			return parts->read(import, parts->context, i, err);
	if (names->count > IMPORT_CHOICES_MAX)
		return import_exceed(place, IMPORT_CHOICES_MAX, parts->what, err);
	for (size_t i = 0; i < names->count; i++) {
		auto_with(import_free) struct import trial = { .root = import->root };

		/* One that cannot be imported is no reason to refuse another. */
		choices.differ |= parts->read(&trial, parts->context, i, err) < 0;
		import_choices_add(&choices, names->items[i], &trial);
		size += trial.rule_count + trial.remark_count;
		if (size > IMPORT_RULES_MAX)
			return import_exceed(place, IMPORT_RULES_MAX, "rules", err);
	}
	choices.differ |= import->client != NULL;
	if (import_choices_agree(&choices, place, parts->what, err) < 0)
		return -1;
	/* They may still differ in what was not kept. */
	for (size_t i = 0; i < names->count; i++)
		if (parts->read(import, parts->context, i, err) < 0)
			return -1;
	return 0;
}
