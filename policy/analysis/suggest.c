#include "policy/analysis/suggest.h"

#include "base/units.h"
#include "policy/push.h"
#include "policy/ruling.h"
#include "policy/terms/words.h"

/* So that SUGGEST_PATHS_MAX of them fit on a line. */
#define LISTED_PATH_MAX 512

/* The requests that share a method, and the path pattern that allowed them. */
struct request_group {
	char *method; /* "" for one that `methods=` cannot name */
	char *bound; /* that pattern; "" if the rule had none */
	char *push; /* the `push=` that they ran under, with a space before it; or "" */
	bool websocket;
	uint64_t count;

	struct strings paths; /* each once, unless `too_many` */
	bool too_many, ambiguous;
	char *common; /* what they all begin with, as far as a pattern can spell it */
	char *options; /* what follows `methods=` in the statement, once that is worked out */
};

/* The strictest check that both kinds of flow pass. */
static enum check loosen(enum check a, enum check b, unsigned int port)
{
	if (a == b || MIN(a, b) <= CHECK_SNIFF)
		return MIN(a, b);
	return ruling_check(NULL, port) == CHECK_SNIFF ? CHECK_SNIFF : CHECK_NONE;
}

/* When the last tie ends that lists the request, or with NULL any. */
static int64_t find_end(const struct ruling *ruling, const struct judged_request *request)
{
	int64_t end = 0;

	for (const struct statement *tie = ruling->allow; tie; tie = ruling_next_tie(ruling, tie))
		if (!request || ruling_lists_request(tie, request))
			end = MAX(end, statement_end(tie));
	return end ? end : UNTIL_NEVER;
}

static void add_until(int64_t end, struct buffer *out)
{
	if (end != UNTIL_NEVER)
		buffer_printf(out, " until=%s", until_format(end).text);
}

static void add_denies(struct usage *usage, const struct policy *policy)
{
	struct place place = place_of_destination(&usage->to);
	struct walk walk = index_walk(&policy->index, &place);
	const struct statement *rule;

	while ((rule = index_next_live(&walk, STATEMENT_DENY, usage->to.port))) {
		auto_buffer struct buffer text = { 0 };

		if (!statement_denies_requests(rule))
			continue;
		buffer_printf(&text, "deny %s:%u", place_format(&place).text, usage->to.port);
		statement_format_options(rule, &text);
		if (!strings_have(&usage->denies, buffer_text(&text)))
			strings_add(&usage->denies, buffer_text(&text));
	}
}

void suggest_add_connections(struct usage *usage, const struct policy *policy, uint64_t count,
			     bool audited)
{
	struct ruling ruling = ruling_for(policy, &usage->to);
	enum check check = ruling_check(ruling.allow, usage->to.port);

	usage->check = usage->connections ? loosen(usage->check, check, usage->to.port) : check;
	usage->upload = MAX(usage->upload, ruling.budget ? ruling.budget->amount : JUDGE_NO_LIMIT);
	usage->opaque |= !ruling.inspect && !ruling.secret;
	usage->end = MAX(usage->end, find_end(&ruling, NULL));
	if (ruling.request_deny)
		add_denies(usage, policy);
	usage->connections += count;
	usage->audited += audited ? count : 0;
}

static bool holds(const struct strings *list, struct cursor text)
{
	for (size_t i = 0; i < list->count; i++)
		if (cursor_is(text, list->items[i]))
			return true;
	return false;
}

/* If the path may have been ambiguous, only a rule without `paths=` surely let it in. */
static const struct statement *find_widest_tie(const struct ruling *ruling,
					       const struct judged_request *request)
{
	const struct statement *widest = NULL;

	for (const struct statement *tie = ruling->allow; tie; tie = ruling_next_tie(ruling, tie))
		if (ruling_lists_request(tie, request) && (!widest || !tie->paths.count))
			widest = tie;
	return widest;
}

/* The pattern that allowed it; "" if the rule had none, and NULL if no rule did. */
static const char *find_bound(const struct ruling *ruling, const struct judged_request *request,
			      bool inexact)
{
	const struct statement *tie = inexact ? find_widest_tie(ruling, request) : NULL;

	if (ruling->allow && !tie && ruling_judge_request(ruling, request, &tie) != REASON_NONE)
		return NULL;
	for (size_t i = 0; tie && i < tie->paths.count; i++)
		if (path_matches(tie->paths.items[i], request->path))
			return tie->paths.items[i];
	return "";
}

/* A POST that could push nowhere must not come to push anywhere, so it gets a ref that is none. */
static void format_push(const struct usage *usage, const struct policy *policy,
			const struct judged_request *request, struct buffer *out)
{
	struct ruling ruling = ruling_for(policy, &usage->to);
	struct strings patterns = { 0 };

	if (!ruling_first_push(&ruling) ||
	    (path_is_method(request->method) && !cursor_is(request->method, "POST")))
		return;
	push_list_patterns(&(struct judge){ (struct policy *)(uintptr_t)policy }, &usage->to,
			   request, &patterns);
	for (size_t i = 0; i < patterns.count; i++)
		buffer_printf(out, "%s%s", i ? "," : " push=", patterns.items[i]);
	buffer_add_text(out, patterns.count ? "" : " push=refs/none");
	strings_free(&patterns);
}

static struct request_group *find_group(struct usage *usage, const struct judged_request *request,
					const char *bound, const char *push)
{
	struct cursor method =
		path_is_method(request->method) ? request->method : cursor_of_text("");
	bool websocket = request->upgrade == UPGRADE_WEBSOCKET;
	struct request_group *group;

	for (size_t i = 0; i < usage->group_count; i++) {
		group = &usage->groups[i];
		if (cursor_is(method, group->method) && strcmp(bound, group->bound) == 0 &&
		    strcmp(push, group->push) == 0 && websocket == group->websocket)
			return group;
	}
	if (usage->group_count == SUGGEST_GROUPS_MAX)
		return NULL;
	usage->groups = mem_grow(usage->groups, usage->group_count, sizeof(*usage->groups));
	group = &usage->groups[usage->group_count++];
	*group = (struct request_group){ mem_strndup(method.data, method.size), mem_strdup(bound),
					 mem_strdup(push), websocket };
	return group;
}

static bool is_spellable(uint8_t byte)
{
	return byte > ' ' && byte < 0x7f && !strchr("*?#,\\\"'", byte);
}

static void add_path(struct request_group *group, struct cursor path)
{
	struct cursor rest = path, head = cursor_span(&rest, is_spellable);
	size_t shared = 0;

	head.size = MIN(head.size, LISTED_PATH_MAX);
	if (!group->common)
		group->common = mem_strndup(head.data, head.size);
	while (shared < head.size && (uint8_t)group->common[shared] == head.data[shared])
		shared++;
	group->common[shared] = '\0';
	group->ambiguous |= path_is_ambiguous(path) || !path.size || path.data[0] != '/';
	if (group->too_many || holds(&group->paths, path))
		return;
	group->too_many = head.size < path.size || group->paths.count == SUGGEST_PATHS_MAX;
	strings_take(&group->paths, mem_strndup(path.data, path.size));
}

int suggest_add_request(struct usage *usage, const struct policy *policy,
			const struct judged_request *request, bool inexact, struct error *err)
{
	struct ruling ruling = ruling_for(policy, &usage->to);
	const char *bound = find_bound(&ruling, request, inexact);
	auto_buffer struct buffer push = { 0 };
	struct request_group *group;

	if (!bound || (!ruling.inspect && !ruling.secret))
		return 0;
	format_push(usage, policy, request, &push);
	add_until(find_end(&ruling, request), &push);
	group = find_group(usage, request, bound, buffer_text(&push));
	if (!group)
		return error_set(err,
				 "%s got more than %d kinds of request; write its rules by hand",
				 destination_format(&usage->to).text, SUGGEST_GROUPS_MAX);
	group->count++;
	group->ambiguous |= inexact;
	add_path(group, request->path);
	return 0;
}

static struct destination_text format_host(const struct usage *usage)
{
	struct place place = place_of_destination(&usage->to);

	return place_format(&place);
}

void suggest_add_secret(struct usage *usage, const struct policy *policy, struct cursor secret)
{
	struct place place = place_of_destination(&usage->to);
	struct walk walk = index_walk(&policy->index, &place);
	const struct statement *rule;

	while ((rule = index_next_live(&walk, STATEMENT_SECRET, usage->to.port))) {
		auto_buffer struct buffer text = { 0 };

		if (!cursor_is(secret, rule->secret))
			continue;
		buffer_printf(&text, "secret %s %s:%u", rule->secret, format_host(usage).text,
			      usage->to.port);
		statement_format_options(rule, &text);
		if (!strings_have(&usage->secrets, buffer_text(&text)))
			strings_add(&usage->secrets, buffer_text(&text));
	}
}

/* The deepest folder that holds every path, unless the logged pattern is narrower than that. */
static void add_prefix(const struct request_group *group, struct buffer *out)
{
	int size = (int)(strrchr(group->common, '/') - group->common);
	auto_free char *folder = mem_printf("%.*s/*", size, group->common);

	buffer_add_text(out, !*group->bound || path_covers(group->bound, folder) ? folder
										 : group->bound);
}

static char *format_request_options(struct request_group *group)
{
	auto_buffer struct buffer out = { 0 };

	if (group->ambiguous && *group->bound) {
		buffer_printf(&out, " paths=%s", group->bound);
	} else if (!group->ambiguous && group->too_many) {
		buffer_add_text(&out, " paths=");
		add_prefix(group, &out);
	} else if (!group->ambiguous) {
		strings_sort(&group->paths);
		for (size_t i = 0; i < group->paths.count; i++)
			buffer_printf(&out, "%s%s", i ? "," : " paths=", group->paths.items[i]);
	}
	buffer_add_text(&out, group->push);
	buffer_add_text(&out, group->websocket ? " websocket" : "");
	return mem_strdup(buffer_text(&out));
}

static int compare_groups(const void *left, const void *right)
{
	const struct request_group *a = left, *b = right;
	int order = strcmp(a->options, b->options);

	return order ? order : strcmp(a->method, b->method);
}

static void add_allow(const struct usage *usage, struct buffer *out)
{
	buffer_printf(out, "allow %s:%u", format_host(usage).text, usage->to.port);
	if (usage->private && usage->to.name.size)
		buffer_add_text(out, " private");
	if (usage->check != ruling_check(NULL, usage->to.port))
		buffer_printf(out, " as=%s", statement_as_name(usage->check));
	if (usage->upload != JUDGE_NO_LIMIT)
		buffer_printf(out, " upload=%s", units_exact_size(usage->upload).text);
}

/* Joins the groups from *next on that differ only in their method. Returns their requests. */
static uint64_t add_request_rule(const struct usage *usage, size_t *next, struct buffer *out)
{
	const struct request_group *first = &usage->groups[*next], *group = first;
	uint64_t requests = 0;

	buffer_add_text(out, *first->method ? " methods=" : " inspect");
	for (; *next < usage->group_count && strcmp(group->options, first->options) == 0 &&
	       out->size < POLICY_LINE_MAX / 8;
	     group++, ++*next) {
		if (*first->method &&
		    (group == first || strcmp(group->method, group[-1].method) != 0))
			buffer_printf(out, "%s%s", group == first ? "" : ",", group->method);
		requests += group->count;
	}
	buffer_add_text(out, first->options);
	return requests;
}

static bool used_websocket(const struct usage *usage)
{
	for (size_t i = 0; i < usage->group_count; i++)
		if (usage->groups[i].websocket)
			return true;
	return false;
}

/* Whether some request fits no `methods=` and no `paths=`. Beside those, its rule would be void. */
static bool needs_plain_rule(const struct usage *usage)
{
	for (size_t i = 0; i < usage->group_count; i++)
		if (!*usage->groups[i].method && !strstr(usage->groups[i].options, "paths=") &&
		    !*usage->groups[i].push)
			return true;
	return false;
}

static uint64_t add_plain_rule(const struct usage *usage, struct buffer *out)
{
	uint64_t requests = 0;

	buffer_add_text(out, used_websocket(usage) ? " inspect websocket" : " inspect");
	for (size_t i = 0; i < usage->group_count; i++)
		requests += usage->groups[i].count;
	return requests;
}

void suggest_each_statement(struct usage *usage,
			    void (*visit)(void *context, const char *statement, uint64_t requests),
			    void *context)
{
	bool has_secrets = usage->secrets.count && usage->check != CHECK_NONE;

	for (size_t i = 0; i < usage->group_count; i++) {
		free(usage->groups[i].options);
		usage->groups[i].options = format_request_options(&usage->groups[i]);
	}
	if (usage->group_count)
		qsort(usage->groups, usage->group_count, sizeof(*usage->groups), compare_groups);
	for (size_t next = 0; usage->opaque ? !next : next < usage->group_count;) {
		auto_buffer struct buffer text = { 0 };
		uint64_t requests = 0;

		add_allow(usage, &text);
		if (usage->opaque) {
			buffer_add_text(&text, has_secrets && used_websocket(usage)
						       ? " inspect websocket"
						       : "");
			add_until(usage->end, &text);
			next++;
		} else if (!next && needs_plain_rule(usage)) {
			requests = add_plain_rule(usage, &text);
			add_until(usage->end, &text);
			next = usage->group_count;
		} else {
			requests = add_request_rule(usage, &next, &text);
		}
		visit(context, buffer_text(&text), requests);
	}
	/* A deny would close an opaque flow that is neither TLS nor HTTP. */
	for (size_t i = 0; !usage->opaque && usage->group_count && i < usage->denies.count; i++)
		visit(context, usage->denies.items[i], 0);
	if (!has_secrets)
		return;
	strings_sort(&usage->secrets);
	for (size_t i = 0; i < usage->secrets.count; i++)
		visit(context, usage->secrets.items[i], 0);
}

void suggest_free(struct usage *usage)
{
	for (size_t i = 0; i < usage->group_count; i++) {
		struct request_group *group = &usage->groups[i];

		free(group->method);
		free(group->bound);
		free(group->push);
		free(group->common);
		free(group->options);
		strings_free(&group->paths);
	}
	free(usage->groups);
	strings_free(&usage->secrets);
	strings_free(&usage->denies);
}

void suggest_format_limit(enum limit limit, uint64_t amount, struct buffer *out)
{
	buffer_printf(out, "limit %s ", judge_limit_name(limit));
	statement_format_limit(limit, amount, out);
}
