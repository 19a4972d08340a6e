/* Names under which a stranger can receive what a sandbox sends. */
#include <libpsl.h>

#include "policy/lint.h"

#define STORE "an object store"
#define PASTE "a paste or file-sharing site"
#define HOOK "a webhook or message service"
#define TUNNEL "a tunnel service"
#define HOSTING "a hosting service"
#define DOH "a public DNS-over-HTTPS resolver"

/* `itself`: the name serves everyone. `below`: each customer has a name below it. */
static const struct known {
	const char *name, *kind;
	bool itself, below;
} known[] = {
	{ "s3.amazonaws.com", STORE, true, true },
	{ "storage.googleapis.com", STORE, true, true },
	{ "www.googleapis.com", STORE, true },
	{ "firebasestorage.googleapis.com", STORE, true },
	{ "blob.core.windows.net", STORE, false, true },
	{ "r2.cloudflarestorage.com", STORE, false, true },
	{ "digitaloceanspaces.com", STORE, false, true },
	{ "backblazeb2.com", STORE, false, true },
	{ "wasabisys.com", STORE, false, true },
	{ "aliyuncs.com", STORE, false, true },
	{ "content.dropboxapi.com", STORE, true },
	{ "drive.google.com", STORE, true },
	{ "pastebin.com", PASTE, true },
	{ "gist.github.com", PASTE, true },
	{ "paste.ee", PASTE, true },
	{ "paste.rs", PASTE, true },
	{ "dpaste.com", PASTE, true },
	{ "dpaste.org", PASTE, true },
	{ "hastebin.com", PASTE, true },
	{ "rentry.co", PASTE, true },
	{ "termbin.com", PASTE, true },
	{ "0x0.st", PASTE, true },
	{ "transfer.sh", PASTE, true },
	{ "file.io", PASTE, true },
	{ "catbox.moe", PASTE, true },
	{ "gofile.io", PASTE, true, true },
	{ "webhook.site", HOOK, true, true },
	{ "requestbin.com", HOOK, true, true },
	{ "requestcatcher.com", HOOK, false, true },
	{ "m.pipedream.net", HOOK, false, true },
	{ "beeceptor.com", HOOK, false, true },
	{ "oastify.com", HOOK, false, true },
	{ "burpcollaborator.net", HOOK, false, true },
	{ "interact.sh", HOOK, true, true },
	{ "hooks.slack.com", HOOK, true },
	{ "hooks.zapier.com", HOOK, true },
	{ "discord.com", HOOK, true },
	{ "discordapp.com", HOOK, true },
	{ "api.telegram.org", HOOK, true },
	{ "ntfy.sh", HOOK, true },
	{ "script.google.com", HOOK, true },
	{ "docs.google.com", HOOK, true },
	{ "ngrok.io", TUNNEL, false, true },
	{ "ngrok.app", TUNNEL, false, true },
	{ "ngrok.dev", TUNNEL, false, true },
	{ "ngrok-free.app", TUNNEL, false, true },
	{ "ngrok-free.dev", TUNNEL, false, true },
	{ "trycloudflare.com", TUNNEL, false, true },
	{ "devtunnels.ms", TUNNEL, false, true },
	{ "loca.lt", TUNNEL, false, true },
	{ "serveo.net", TUNNEL, true, true },
	{ "localhost.run", TUNNEL, true, true },
	{ "nip.io", TUNNEL, false, true },
	{ "sslip.io", TUNNEL, false, true },
	{ "cloudfront.net", HOSTING, false, true },
	{ "azurewebsites.net", HOSTING, false, true },
	{ "cloudapp.azure.com", HOSTING, false, true },
	{ "googleusercontent.com", HOSTING, false, true },
	{ "run.app", HOSTING, false, true },
	{ "on.aws", HOSTING, false, true },
	{ "workers.dev", HOSTING, false, true },
	{ "hf.space", HOSTING, false, true },
	{ "dns.google", DOH, true },
	{ "dns.google.com", DOH, true },
	{ "cloudflare-dns.com", DOH, true, true },
	{ "one.one.one.one", DOH, true },
	{ "dns.quad9.net", DOH, true },
	{ "doh.opendns.com", DOH, true },
	{ "dns.nextdns.io", DOH, true, true },
	{ "dns.adguard-dns.com", DOH, true },
	{ "1.1.1.1", DOH, true },
	{ "1.0.0.1", DOH, true },
	{ "8.8.8.8", DOH, true },
	{ "8.8.4.4", DOH, true },
	{ "9.9.9.9", DOH, true },
};

#define KNOWN_PATTERNS (2 * ARRAY_SIZE(known))

bool lint_is_public_suffix(const struct name *name)
{
	const int type = PSL_TYPE_ANY | PSL_TYPE_NO_STAR_RULE;
	char child[sizeof("x.") + NAME_SIZE_MAX];

	/* Under a rule like *.ck, every child is a suffix. */
	snprintf(child, sizeof(child), "x.%s", name->text);
	return psl_is_public_suffix2(psl_builtin(), name->text, type) ||
	       psl_is_public_suffix2(psl_builtin(), child, type);
}

/* Pattern 2N is entry N itself, and pattern 2N + 1 what lies below it. */
static const struct pattern *known_pattern(size_t position)
{
	static struct pattern patterns[KNOWN_PATTERNS];
	struct pattern *pattern = &patterns[position];
	struct error err;

	if (pattern->name.size || pattern->kind == PATTERN_RANGE)
		return pattern;
	if (pattern_parse(cursor_of_text(known[position / 2].name), pattern, &err) < 0)
		abort();
	if (position % 2)
		pattern->kind = PATTERN_BELOW;
	return pattern;
}

/* Each region has endpoints of its own: s3.eu-west-1.amazonaws.com, *.eu-west-1.amazonaws.com. */
static bool is_regional_s3(const struct pattern *pattern)
{
	struct cursor name = cursor_of(pattern->name.text, pattern->name.size), first, label;

	if (!cursor_until(&name, '.', &first))
		return false;
	if (cursor_is(name, "amazonaws.com"))
		return pattern->kind != PATTERN_EXACT || cursor_accept(&first, "s3-");
	cursor_accept(&name, "dualstack.");
	return cursor_is(first, "s3") && cursor_until(&name, '.', &label) &&
	       cursor_is(name, "amazonaws.com");
}

bool lint_next_shared_host(const struct pattern *pattern, size_t *position,
			   struct shared_host *host)
{
	while (*position < KNOWN_PATTERNS) {
		size_t at = (*position)++;
		const struct known *entry = &known[at / 2];

		if ((at % 2 ? entry->below : entry->itself) &&
		    pattern_covers(pattern, known_pattern(at))) {
			*host = (struct shared_host){ *known_pattern(at), entry->kind };
			return true;
		}
	}
	if ((*position)++ > KNOWN_PATTERNS || !is_regional_s3(pattern))
		return false;
	*host = (struct shared_host){ *pattern, STORE };
	return true;
}

bool lint_reaches_strangers(const struct pattern *pattern)
{
	bool wildcard = pattern->kind == PATTERN_BELOW || pattern->kind == PATTERN_TREE;
	struct shared_host host;
	size_t position = 0;

	return (wildcard && lint_is_public_suffix(&pattern->name)) ||
	       lint_next_shared_host(pattern, &position, &host);
}
