#include "policy/analysis/lint_bypass.h"

#include "policy/analysis/requests.h"
#include "policy/push.h"

/* Whether the requests can change something, and are not git's own or those of its LFS. */
static bool may_write(const struct requests *set, bool has_api)
{
	struct cursor method = cursor_of_text(set->method ? set->method : "");
	struct cursor path = cursor_of_text(set->path ? set->path : "");

	if (cursor_is(method, "GET") || cursor_is(method, "HEAD") || cursor_is(method, "OPTIONS"))
		return false;
	return has_api && !cursor_find(path, ".git/") && !cursor_ends_with(path, "-pack");
}

/* The rule that opens a way to the refs on this port, or NULL. */
static const struct statement *find_opening(const struct ruling *ruling, bool has_api)
{
	if (!ruling_allows(ruling))
		return NULL;
	if (!ruling->inspect)
		return ruling->allow;
	for (const struct statement *tie = ruling->allow; tie; tie = ruling_next_tie(ruling, tie)) {
		for (size_t i = 0; i < requests_count(tie, false); i++) {
			struct requests set = requests_at(tie, i, false);

			if (may_write(&set, has_api) ||
			    (requests_may_push(&set) && !ruling_first_push(ruling)))
				return tie;
		}
	}
	return NULL;
}

/* These have their API on a host of its own. Every other may have it on git's. */
static bool has_api_elsewhere(struct cursor host)
{
	return cursor_is(host, "github.com") || cursor_is(host, "bitbucket.org");
}

static bool describe_host(const struct judge *judge, const struct place *place, bool has_api,
			  struct buffer *message)
{
	struct ruling ruling;

	for (unsigned int port = 1; port < PORT_END; port = ruling.end) {
		const struct statement *opening;

		ruling = ruling_find(judge->policy, place, port);
		opening = find_opening(&ruling, has_api);
		if (!opening ||
		    (!ruling.inspect && cursor_is(place->name, NAME_OF_HOST) && port != PORT_SSH))
			continue;
		buffer_printf(
			message,
			"push= sees only git's own pushes over HTTP, and %s leaves another way "
			"to change refs, such as ssh or an API, on %s:%u; close it, or keep it "
			"to methods=GET or to paths=/OWNER/NAME.git/*",
			opening->origin, place_format(place).text, port);
		return true;
	}
	return false;
}

bool lint_push_bypass(const struct judge *judge, const struct statement *rule,
		      struct buffer *message)
{
	static const char *const neighbours[] = { "api", "ssh", "altssh", "www" };
	struct cursor host = statement_name(rule);
	struct place places[2];

	if (rule->kind != STATEMENT_ALLOW || !rule->push.count)
		return false;
	for (size_t i = places_of_rule(rule, places); i--;)
		if (describe_host(judge, &places[i], !has_api_elsewhere(host), message))
			return true;
	for (size_t i = 0; host.size && i < ARRAY_SIZE(neighbours); i++) {
		auto_free char *name =
			mem_printf("%s.%.*s", neighbours[i], (int)host.size, host.data);

		if (strlen(name) < sizeof((struct name){ 0 }.text) &&
		    describe_host(judge, &(struct place){ PATTERN_EXACT, cursor_of_text(name) },
				  true, message))
			return true;
	}
	return false;
}

/* A sample. Those of STS and of S3 are refused: see gateway/worker/aws/claim.c. */
bool lint_new_credentials(const struct statement *rule, struct buffer *message)
{
	static const char *const services[] = {
		"codeartifact/", "cognito-identity/", "ecr/", "ecr-public/",	 "eks-auth/",
		"iam/",		 "redshift/",	      "ssm/", "secretsmanager/",
	};

	for (size_t i = 0; i < rule->sigv4.count; i++) {
		for (size_t j = 0; j < ARRAY_SIZE(services); j++) {
			if (strncmp(rule->sigv4.items[i], services[j], strlen(services[j])) != 0)
				continue;
			buffer_printf(
				message,
				"%s has calls that answer with credentials, which the sandbox "
				"would then hold; deny those to the role, or remove it",
				rule->sigv4.items[i]);
			return true;
		}
	}
	return false;
}
