#include "gateway/worker/verdict/short_names.h"

#include "base/memory.h"
#include "base/units.h"
#include "policy/service.h"

#define WALK_MS 10000
/* The deepest of a cluster's hosts is POD.SERVICE.NAMESPACE.svc, before its domain. */
#define CLUSTER_LABELS_MAX 4
/* No rule has it, so only a wildcard covers it. */
#define NOBODYS_LABEL "_"

static bool has_dot(const struct name *name)
{
	return strchr(name->text, '.');
}

static bool is_clusters(const struct search_list *list, size_t at)
{
	return list->has_cluster && at < SEARCH_CLUSTER_COUNT;
}

/* With the domain at `at`, or bare if that is the list's count. False if it is too long. */
static bool join(const struct search_list *list, const char *stem, size_t at, struct name *name)
{
	char text[2 * sizeof(name->text) + 1];

	snprintf(text, sizeof(text), "%s.%s", stem, at < list->count ? list->domains[at].text : "");
	return name_parse(cursor_of_text(text), name);
}

static bool cut(const struct name *name, const struct name *domain, struct name *stem)
{
	struct cursor rest = cursor_of(name->text, name->size);

	if (rest.size <= domain->size || !cursor_ends_with(rest, domain->text))
		return false;
	rest.size -= domain->size;
	return cursor_ends_with(rest, ".") && name_parse(rest, stem);
}

/* The longest domain that the name ends in, or the list's count. */
static size_t find_domain(const struct search_list *list, const struct name *name,
			  struct name *stem)
{
	size_t found = list->count;
	struct name shorter;

	for (size_t at = 0; at < list->count; at++) {
		if (cut(name, &list->domains[at], &shorter) &&
		    (found == list->count || shorter.size < stem->size)) {
			found = at;
			*stem = shorter;
		}
	}
	return found;
}

static struct verdict verdict_of(const struct judge *judge, const struct name *name)
{
	enum service service;
	struct name host;

	return service_judge(judge, name, &host, &service);
}

static bool is_listed(const struct judge *judge, const struct search_list *list, const char *stem,
		      size_t at)
{
	struct verdict verdict;
	struct name name;

	if (!join(list, stem, at, &name))
		return false;
	verdict = verdict_of(judge, &name);
	return !verdict.reason && !verdict.audit && (!verdict.asks || verdict.rule);
}

/*
 * Whether a rule was written for the stem with this domain. One like *.svc.cluster.local was not:
 * it would cover any stem, example.com included.
 */
static bool is_named(const struct judge *judge, const struct search_list *list,
		     const struct name *stem, size_t at)
{
	const char *dot = strrchr(stem->text, '.');
	char other[sizeof(stem->text)];

	if (!is_listed(judge, list, stem->text, at))
		return false;
	snprintf(other, sizeof(other), "%.*s" NOBODYS_LABEL, dot ? (int)(dot + 1 - stem->text) : 0,
		 stem->text);
	return !is_listed(judge, list, other, at);
}

static bool is_named_anywhere(const struct judge *judge, const struct search_list *list,
			      const struct name *stem)
{
	for (size_t at = 0; at <= list->count; at++)
		if (is_named(judge, list, stem, at))
			return true;
	return false;
}

static bool passes_anywhere(const struct judge *judge, const struct search_list *list,
			    const struct name *stem)
{
	return !verdict_of(judge, stem).reason ||
	       is_listed(judge, list, stem->text, SEARCH_SERVICES) ||
	       is_listed(judge, list, stem->text, SEARCH_CLUSTER);
}

static struct search_walk *find_walk(const struct short_names *names, const struct name *stem)
{
	for (size_t i = 0; names->walks && i < SHORT_NAMES_WALKS; i++)
		if (name_equal(&names->walks[i].stem, stem) &&
		    names->walks[i].until_ms > units_now_ms())
			return &names->walks[i];
	return NULL;
}

static void begin_walk(struct short_names *names, const struct name *stem)
{
	struct search_walk *walk = find_walk(names, stem);

	if (!names->walks)
		names->walks = mem_alloc(SHORT_NAMES_WALKS * sizeof(*names->walks));
	if (!walk) {
		walk = &names->walks[names->next_walk++ % SHORT_NAMES_WALKS];
		*walk = (struct search_walk){ *stem };
	}
	walk->until_ms = units_now_ms() + WALK_MS;
}

void short_names_note_found(struct short_names *names, const struct name *name)
{
	for (size_t at = 0; at < names->list->count; at++) {
		struct name stem;
		struct search_walk *walk = cut(name, &names->list->domains[at], &stem)
						   ? find_walk(names, &stem)
						   : NULL;

		if (walk)
			walk->found = true;
	}
}

/* Whether a stem with a dot may be meant with this domain, though no rule names it so. */
static bool is_plausible(const struct judge *judge, const struct search_list *list,
			 const struct name *stem, size_t at)
{
	size_t labels = 1 + SEARCH_CLUSTER - at;

	if (!is_clusters(list, at) || verdict_of(judge, stem).reason == REASON_DENIED_BY_RULE)
		return false;
	for (const char *dot = stem->text; (dot = strchr(dot, '.')); dot++)
		labels++;
	return labels <= CLUSTER_LABELS_MAX || stem->text[0] == '_';
}

enum sifting short_names_sift(struct short_names *names, const struct judge *judge,
			      const struct name *asked, struct name *stem)
{
	const struct search_list *list = names->list;
	const struct search_walk *ended = find_walk(names, asked);
	size_t at = find_domain(list, asked, stem);
	bool is_first = is_clusters(list, at) && at == SEARCH_NAMESPACE, passes;

	/* A walk ends with the bare name. One without a dot was denied as a Service already. */
	if (ended)
		return (ended->found || !has_dot(asked)) && verdict_of(judge, asked).reason
			       ? SIFTED_STEP
			       : SIFTED_MEANT;
	if (is_first)
		begin_walk(names, stem);
	if (at == list->count || is_named(judge, list, stem, at))
		return SIFTED_MEANT;
	passes = !verdict_of(judge, asked).reason;
	if (!find_walk(names, stem))
		return !passes && is_named_anywhere(judge, list, stem) ? SIFTED_STEP : SIFTED_MEANT;
	if (is_named_anywhere(judge, list, stem))
		return SIFTED_STEP;
	if (!has_dot(stem))
		return is_first || passes ? SIFTED_MEANT : SIFTED_STEP;
	if (passes && is_plausible(judge, list, stem, at))
		return SIFTED_MEANT;
	return !is_first || passes_anywhere(judge, list, stem) ? SIFTED_STEP : SIFTED_DENIED;
}

/* Under any other domain, a wildcard in DNS could make a host of one site answer for another. */
static bool may_shorten(const struct search_list *list, const struct name *stem, size_t at)
{
	return is_clusters(list, at) || !has_dot(stem);
}

static size_t choose_domain(const struct search_list *list, const struct judge *judge,
			    const struct name *name)
{
	if (is_named(judge, list, name, list->count) || strcmp(name->text, "localhost") == 0)
		return list->count;
	for (size_t at = 0; at < list->count; at++)
		if (may_shorten(list, name, at) && is_named(judge, list, name, at))
			return at;
	if (list->has_cluster && !has_dot(name))
		return SEARCH_NAMESPACE;
	if (list->has_cluster && cursor_ends_with(cursor_of_text(name->text), ".svc"))
		return SEARCH_CLUSTER;
	return list->count;
}

void short_names_complete(const struct search_list *list, const struct judge *judge,
			  struct name *name)
{
	struct name full;

	if (list->count && name->size &&
	    join(list, name->text, choose_domain(list, judge, name), &full))
		*name = full;
}

bool short_names_in_cluster(const struct search_list *list, const struct name *name)
{
	struct name stem;

	return list->cluster.size && cut(name, &list->cluster, &stem);
}

bool short_names_match(const struct search_list *list, const struct name *said,
		       const struct name *full)
{
	struct name stem;

	for (size_t at = 0; at < list->count; at++)
		if (cut(full, &list->domains[at], &stem) && name_equal(&stem, said) &&
		    may_shorten(list, said, at))
			return true;
	return false;
}
