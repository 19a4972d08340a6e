#include "policy/import/workflow.h"

#define FIND_DISTANCE_MAX 65536

/* What surrounds such a list where people copy it from. */
static bool is_frame(struct cursor item)
{
	static const char *const words[] = {
		"", "-", "\\", "|", ">", ">-", "allowed-endpoints:", "--allow-domains",
	};

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (cursor_is(item, words[i]))
			return true;
	return false;
}

int workflow_add_host(struct import *import, struct import_place place,
		      struct import_dialect dialect, bool deny, struct cursor item,
		      struct error *err)
{
	bool secure = cursor_accept(&item, "https://");

	if (secure || cursor_accept(&item, "http://")) {
		dialect.ports = secure ? "443" : "80";
		if (item.size && item.data[item.size - 1] == '/')
			item.size--;
	}
	return import_pattern(import, place, &dialect, deny, item, err);
}

int workflow_read_list(struct import *import, struct import_place place,
		       const struct import_dialect *dialect, struct cursor text, struct error *err)
{
	struct cursor line, word;

	while (import_next_line(&text, &place, &line)) {
		while (import_next_word(&line, &word)) {
			auto_free char *items = mem_strndup(word.data, word.size);
			char *rest = items, *item;

			while ((item = strsep(&rest, ",\"'")))
				if (!is_frame(cursor_of_text(item)) &&
				    workflow_add_host(import, place, *dialect, false,
						      cursor_of_text(item), err) < 0)
					return -1;
		}
	}
	return 0;
}

bool workflow_has_keys(struct cursor text)
{
	struct cursor line, word;

	while (cursor_split(&text, '\n', &line)) {
		if (!import_next_word(&line, &word) ||
		    (cursor_is(word, "-") && !import_next_word(&line, &word)))
			continue;
		if ((cursor_ends_with(word, ":") && !is_frame(word)) || word.data[0] == '{')
			return true;
	}
	return false;
}

struct workflow_finder workflow_find_from(struct cursor source, struct import_place place)
{
	struct cursor line;

	for (unsigned int i = 1; i < place.line && cursor_until(&source, '\n', &line); i++)
		continue;
	return (struct workflow_finder){ place, source };
}

struct import_place workflow_find(struct workflow_finder *finder, struct cursor word)
{
	size_t distance =
		finder->rest.size < FIND_DISTANCE_MAX ? finder->rest.size : FIND_DISTANCE_MAX;
	const uint8_t *found = distance && word.size
				       ? memmem(finder->rest.data, distance, word.data, word.size)
				       : NULL;
	struct cursor passed, line;

	if (found &&
	    cursor_take(&finder->rest, (size_t)(found - finder->rest.data) + word.size, &passed))
		while (cursor_until(&passed, '\n', &line))
			finder->place.line++;
	return finder->place;
}

void workflow_add_use(struct workflow *workflow, const char *name, struct workflow_use use)
{
	size_t count = workflow->parts.names.count;

	if (count > IMPORT_CHOICES_MAX)
		return; /* import_choose() refuses the whole */
	workflow->uses = mem_grow(workflow->uses, count, sizeof(use));
	workflow->uses[count] = use;
	import_parts_name(&workflow->parts.names, name);
}

int workflow_load(struct workflow *workflow, struct import_place place, struct cursor text,
		  void (*visit)(struct workflow *workflow, const char *name,
				struct workflow_use step),
		  struct error *err)
{

	const struct value *jobs, *job, *steps, *step;

	workflow->source = text;
	workflow->parts.what = "jobs";
	workflow->parts.context = workflow;
	if (document_load_any(&workflow->document, place, text, err) < 0)
		return -1;
	jobs = value_get(workflow->document.root, "jobs");
	job = value_get(workflow->document.root, "runs");
	job = jobs ? value_item(jobs, 0) : job ? job : workflow->document.root;
	for (size_t i = 0; job; job = value_item(jobs, ++i)) {
		const char *name = jobs ? value_key(jobs, i) : "step";

		steps = job->kind == VALUE_SEQUENCE ? job : value_get(job, "steps");
		if (!steps && !jobs)
			visit(workflow, name, (struct workflow_use){ job, job });
		for (size_t j = 0; (step = value_item(steps, j)); j++)
			visit(workflow, name, (struct workflow_use){ job, step });
	}
	return 0;
}

void workflow_free(struct workflow *workflow)
{
	document_free(&workflow->document);
	import_parts_free(&workflow->parts);
	free(workflow->uses);
}
