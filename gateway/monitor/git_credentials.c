#include "gateway/monitor/git_credentials.h"

struct settings {
	const struct secrets *secrets;
	struct buffer text;
	size_t count;
};

/* GitHub, GitLab, Gitea and Azure take a token with any user's name. */
static const char *user_for(const struct pattern *pattern)
{
	return strcmp(pattern->name.text, "bitbucket.org") == 0 ? "x-token-auth" : "x-access-token";
}

/* gitcredentials(7). No name, address or placeholder holds a character that needs quoting. */
static void add_url(struct settings *settings, const char *host, uint16_t port, const char *user,
		    const char *placeholder)
{
	if (settings->count++ >= GIT_CREDENTIALS_HOSTS_MAX)
		return;
	buffer_printf(&settings->text, "%s'credential.https://%s:%u.username=%s'",
		      settings->text.size ? " " : "", host, port, user);
	buffer_printf(&settings->text, " 'credential.https://%s:%u.helper=!echo password=%s; :'",
		      host, port, placeholder);
}

static void add_host(void *context, const char *name, const struct pattern *pattern, uint16_t port)
{
	struct settings *settings = context;
	const struct secret *secret = secret_find(settings->secrets, name);
	auto_free char *below = mem_printf("*.%s", pattern->name.text);

	if (secret && (pattern->kind == PATTERN_EXACT || pattern->kind == PATTERN_TREE))
		add_url(settings, pattern->name.text, port, user_for(pattern), secret->placeholder);
	if (secret && (pattern->kind == PATTERN_BELOW || pattern->kind == PATTERN_TREE))
		add_url(settings, below, port, user_for(pattern), secret->placeholder);
}

void git_credentials_add(const struct policy *policy, const struct secrets *secrets,
			 struct strings *variables)
{
	struct settings settings = { secrets };

	policy_each_secret_host(policy, "authorization", add_host, &settings);
	if (settings.text.size)
		strings_take(variables,
			     mem_printf("GIT_CONFIG_PARAMETERS=%s", buffer_text(&settings.text)));
	buffer_free(&settings.text);
}
