/* Judges one request as Squid does: the first line whose ACLs all match decides. */
#include <sys/param.h>

#include "policy/import/squid/squid.h"

#define REGEX_STEPS 200
#define BUMP_STEPS 3

static enum truth truth_of(bool sure)
{
	return sure ? YES : NO;
}

static void set_acl(struct squid_config *config, struct squid_acl *acl, const struct pattern *hosts)
{
	acl->tunnel = acl->request = NO;
	if (acl->every)
		acl->tunnel = acl->request = YES;
	else if (acl->public && hosts->kind != PATTERN_RANGE)
		acl->tunnel = acl->request = MAYBE;
	config->steps += acl->regex_count * REGEX_STEPS;
	for (size_t i = 0; i < acl->regex_count && config->steps < SQUID_STEPS_MAX; i++) {
		const struct squid_regex *regex = &acl->regexes[i];
		bool of_url = acl->kind == SQUID_URL_REGEX;
		enum truth tunnel = of_url ? squid_regex_on_url(regex, hosts, true)
					   : squid_regex_on_host(regex, hosts);
		enum truth request = of_url ? squid_regex_on_url(regex, hosts, false) : tunnel;

		acl->tunnel = MAX(acl->tunnel, tunnel);
		acl->request = MAX(acl->request, request);
	}
}

void squid_set_hosts(struct squid_config *config, const struct pattern *hosts,
		     const struct squid_host *host)
{
	bool itself = hosts->kind == PATTERN_EXACT;

	config->steps += config->acls.count;
	for (size_t i = 0; i < config->acls.count; i++) {
		struct squid_acl *acl = config->acls.items[i];

		if (acl->used && acl->kind != SQUID_SOURCES && acl->kind != SQUID_IDENTITY)
			set_acl(config, acl, hosts);
	}
	for (; host; host = host->parent, itself = false) {
		config->steps += host->holder_count;
		for (size_t i = 0; i < host->holder_count; i++)
			if (itself ? host->holders[i].itself : host->holders[i].below)
				host->holders[i].acl->tunnel = host->holders[i].acl->request = YES;
	}
}

static enum truth has_port(struct squid_config *config, const struct squid_acl *acl, uint16_t port)
{
	config->steps += acl->port_count;
	for (size_t i = 0; i < acl->port_count; i++)
		if (port >= acl->ports[i].first && port <= acl->ports[i].last)
			return YES;
	return NO;
}

static enum truth line_matches(struct squid_config *config, const struct squid_line *line,
			       const struct squid_request *request);

static enum truth acl_matches(struct squid_config *config, const struct squid_acl *acl,
			      const struct squid_request *request)
{
	enum truth any = NO;

	switch (acl->kind) {
	case SQUID_UNKNOWN:
		return MAYBE;
	case SQUID_PATH_REGEX:
		return request->form == SQUID_TUNNEL || !acl->value_count ? NO : MAYBE;
	case SQUID_PORTS:
		return has_port(config, acl, request->port);
	case SQUID_METHODS:
		return truth_of(acl->mask >> request->method & 1);
	case SQUID_SCHEMES:
		return truth_of(acl->mask >> request->form & 1);
	case SQUID_STEPS:
		return request->step ? truth_of(acl->mask >> request->step & 1) : MAYBE;
	case SQUID_ANY_OF:
	case SQUID_ALL_OF:
		for (size_t i = 0; i < acl->members.count && any != YES; i++) {
			enum truth one = line_matches(config, &acl->members.lines[i], request);

			any = MAX(any, one);
		}
		return any;
	default:
		return request->form == SQUID_TUNNEL ? acl->tunnel : acl->request;
	}
}

static enum truth line_matches(struct squid_config *config, const struct squid_line *line,
			       const struct squid_request *request)
{
	enum truth all = YES;

	for (size_t i = 0; i < line->term_count && all != NO; i++) {
		const struct squid_acl *acl = line->terms[i].acl;
		enum truth one;

		if (++config->steps > SQUID_STEPS_MAX)
			return MAYBE;
		one = acl_matches(config, acl, request);
		if (one == NO && acl->unread.line && acl->kind != SQUID_SOURCES &&
		    acl->kind != SQUID_IDENTITY)
			one = MAYBE;
		if (one == NO && acl->reverse_dns && acl->value_count && request->has_reverse_name)
			one = MAYBE;
		all = MIN(all, line->terms[i].negated ? YES - one : one);
	}
	return all;
}

static struct squid_verdict judge_by(struct squid_config *config, const struct squid_list *list,
				     const struct squid_request *request)
{
	const struct squid_line *doubts[2] = { 0 }, *last = NULL;
	bool allows = false, matched = false;

	for (size_t i = 0; i < list->count && !matched; i++) {
		enum truth match;

		last = &list->lines[i];
		match = last->stated && request->to_name ? NO : line_matches(config, last, request);
		allows = last->action == SQUID_ALLOW;
		matched = match == YES;
		if (match == MAYBE && !doubts[allows])
			doubts[allows] = last;
	}
	/* Where no line matches, Squid does the opposite of the last. */
	if (last && !matched)
		allows = !allows;
	if (doubts[!allows])
		return (struct squid_verdict){ MAYBE, doubts[!allows] };
	return (struct squid_verdict){ truth_of(allows), last };
}

static struct squid_verdict judge_by_all(struct squid_config *config,
					 const struct squid_request *request)
{
	const struct squid_list *further[] = { &config->adapted, &config->miss, &config->reply };
	struct squid_verdict verdict = judge_by(config, &config->access, request);

	/* Squid sees no reply in a tunnel. */
	for (size_t i = 0; i < ARRAY_SIZE(further) - (request->form == SQUID_TUNNEL); i++) {
		struct squid_verdict next = judge_by(config, further[i], request);

		if (further[i]->count && next.allowed < verdict.allowed)
			verdict = next;
	}
	for (size_t i = 0; i < config->filters.count && verdict.allowed == YES; i++) {
		const struct squid_filter *filter = config->filters.items[i];

		config->steps++;
		if (filter->start.place.line &&
		    (!filter->scope.count ||
		     judge_by(config, &filter->scope, request).allowed != NO))
			verdict = (struct squid_verdict){
				MAYBE, &filter->start,
				"outgate cannot run this filter, so all that it may refuse is left out; "
				"to take the acls alone, import a copy without it"
			};
	}
	return verdict;
}

/* Whoever owns an address chooses its reverse name, so that may deny it and never allows it. */
struct squid_verdict squid_judge(struct squid_config *config, const struct squid_request *request)
{
	struct squid_verdict verdict = judge_by_all(config, request), by_name;
	struct squid_request named = *request;

	if (request->to_name || verdict.allowed != YES)
		return verdict;
	named.has_reverse_name = true;
	by_name = judge_by_all(config, &named);
	if (!by_name.why)
		by_name.why = "Squid also tries this line on an address's name in reverse DNS, so "
			      "addresses that are given as such are left out";
	return by_name.allowed == YES ? verdict : by_name;
}

/*
 * At each step the first line wins whose action is still possible. Peeking at the server rules out
 * bumping, and staring at it splicing. With no such line, a stare ends in a bump, and all else in a
 * splice.
 */
static void follow(struct squid_config *config, struct squid_request request,
		   enum squid_action before, struct squid_ends *ends)
{
	bool taken[SQUID_STARE + 1] = { 0 }, last = ++request.step == BUMP_STEPS;
	enum truth match = NO;

	for (size_t i = 0; i < config->bump.count && match != YES; i++) {
		const struct squid_line *line = &config->bump.lines[i];

		if (last && (line->action >= SQUID_PEEK ||
			     line->action == (before == SQUID_PEEK ? SQUID_BUMP : SQUID_SPLICE)))
			continue;
		match = line_matches(config, line, &request);
		taken[line->action] |= match != NO;
		if (match == MAYBE && !ends->doubt)
			ends->doubt = line;
	}
	if (match != YES)
		taken[before == SQUID_STARE ? SQUID_BUMP : SQUID_SPLICE] = true;
	ends->terminated |= taken[SQUID_DENY];
	ends->spliced |= taken[SQUID_SPLICE];
	ends->bumped |= taken[SQUID_BUMP];
	ends->read |= taken[SQUID_BUMP] || taken[SQUID_PEEK] || taken[SQUID_STARE];
	for (enum squid_action next = SQUID_PEEK; next <= SQUID_STARE; next++)
		if (taken[next])
			follow(config, request, next, ends);
}

struct squid_ends squid_follow_bump(struct squid_config *config, struct squid_request request)
{
	struct squid_ends ends = { 0 };

	follow(config, request, SQUID_SPLICE, &ends);
	return ends;
}
