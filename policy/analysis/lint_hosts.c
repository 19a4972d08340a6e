/*
 * Names under which a stranger can receive what a sandbox sends. They were compared with the
 * LOTS Project's list (in MISP's warning lists), the rules of Sigma and GuardDog, Chromium's
 * DNS-over-HTTPS providers and the Public Suffix List. Some are in none of these, and no host was
 * contacted. Some are public suffixes too, but not yet in every libpsl.
 */
#include <fnmatch.h>
#include <libpsl.h>

#include "policy/analysis/lint.h"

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
	{ "s3.wasabisys.com", STORE, true, true },
	{ "linodeobjects.com", STORE, false, true },
	{ "aliyuncs.com", STORE, false, true },
	{ "content.dropboxapi.com", STORE, true },
	{ "drive.google.com", STORE, true },
	{ "graph.microsoft.com", STORE, true },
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
	{ "litterbox.catbox.moe", PASTE, true },
	{ "gofile.io", PASTE, true, true },
	{ "filebin.net", PASTE, true },
	{ "filetransfer.io", PASTE, true },
	{ "pixeldrain.com", PASTE, true },
	{ "bashupload.com", PASTE, true },
	{ "temp.sh", PASTE, true },
	{ "x0.at", PASTE, true },
	{ "webhook.site", HOOK, true, true },
	{ "requestbin.com", HOOK, true, true },
	{ "requestbin.net", HOOK, true, true },
	{ "requestcatcher.com", HOOK, false, true },
	{ "m.pipedream.net", HOOK, false, true },
	{ "beeceptor.com", HOOK, false, true },
	{ "oastify.com", HOOK, false, true },
	{ "burpcollaborator.net", HOOK, false, true },
	{ "interact.sh", HOOK, true, true },
	{ "oast.fun", HOOK, true, true },
	{ "oast.live", HOOK, true, true },
	{ "oast.me", HOOK, true, true },
	{ "oast.online", HOOK, true, true },
	{ "oast.pro", HOOK, true, true },
	{ "oast.site", HOOK, true, true },
	{ "dnshook.site", HOOK, false, true },
	{ "dnslog.cn", HOOK, false, true },
	{ "canarytokens.com", HOOK, true, true },
	{ "hooks.slack.com", HOOK, true },
	{ "slack.com", HOOK, true },
	{ "hooks.zapier.com", HOOK, true },
	{ "discord.com", HOOK, true },
	{ "canary.discord.com", HOOK, true },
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
	{ "azureedge.net", HOSTING, false, true },
	{ "azurefd.net", HOSTING, false, true },
	{ "azurewebsites.net", HOSTING, false, true },
	{ "cloudapp.azure.com", HOSTING, false, true },
	{ "googleusercontent.com", HOSTING, false, true },
	{ "run.app", HOSTING, false, true },
	{ "on.aws", HOSTING, false, true },
	{ "workers.dev", HOSTING, false, true },
	{ "hf.space", HOSTING, false, true },
	{ "replit.app", HOSTING, false, true },
	{ "replit.dev", HOSTING, false, true },
	{ "dns.google", DOH, true },
	{ "dns.google.com", DOH, true },
	{ "dns64.dns.google", DOH, true },
	{ "cloudflare-dns.com", DOH, true, true },
	{ "one.one.one.one", DOH, true },
	{ "doh.opendns.com", DOH, true },
	{ "doh.cleanbrowsing.org", DOH, true },
	{ "doh.dns.sb", DOH, true },
	{ "dns.nextdns.io", DOH, true, true },
	{ "dns.adguard-dns.com", DOH, true },
	{ "1.1.1.1", DOH, true },
	{ "1.0.0.1", DOH, true },
	{ "8.8.8.8", DOH, true },
	{ "8.8.4.4", DOH, true },
	{ "9.9.9.9", DOH, true },
	{ "149.112.112.112", DOH, true },
	{ "2606:4700:4700::1111", DOH, true },
	{ "2606:4700:4700::1001", DOH, true },
	{ "2001:4860:4860::8888", DOH, true },
	{ "2001:4860:4860::8844", DOH, true },
	{ "2620:fe::fe", DOH, true },
};

/* Families of names that each serve everyone, such as a store's regions. A * stays in its label. */
static const struct family {
	const char *glob, *kind;
} families[] = {
	{ "s3.*.amazonaws.com", STORE }, { "s3.dualstack.*.amazonaws.com", STORE },
	{ "s3-*.amazonaws.com", STORE }, { "*.digitaloceanspaces.com", STORE },
	{ "*.backblazeb2.com", STORE },	 { "s3.*.backblazeb2.com", STORE },
	{ "s3.*.wasabisys.com", STORE }, { "*.linodeobjects.com", STORE },
	{ "oss-*.aliyuncs.com", STORE }, { "*.gofile.io", PASTE },
	{ "*.cloudflare-dns.com", DOH }, { "dns*.quad9.net", DOH },
	{ "*.dns.nextdns.io", DOH },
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

static size_t count_dots(const char *text)
{
	size_t count = 0;

	for (; *text; text++)
		count += *text == '.';
	return count;
}

/* Whether the pattern's name is of the family, or it is a wildcard above one that is. */
static bool meets_family(const struct pattern *pattern, const char *glob)
{
	size_t dots = count_dots(pattern->name.text);

	while (pattern->kind != PATTERN_EXACT && count_dots(glob) > dots)
		glob = strchr(glob, '.') + 1;
	return count_dots(glob) == dots && fnmatch(glob, pattern->name.text, 0) == 0;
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
	while (*position < KNOWN_PATTERNS + ARRAY_SIZE(families)) {
		const struct family *family = &families[(*position)++ - KNOWN_PATTERNS];

		if (meets_family(pattern, family->glob)) {
			*host = (struct shared_host){ *pattern, family->kind };
			return true;
		}
	}
	return false;
}

bool lint_reaches_strangers(const struct pattern *pattern)
{
	bool wildcard = pattern->kind == PATTERN_BELOW || pattern->kind == PATTERN_TREE;
	struct shared_host host;
	size_t position = 0;

	return (wildcard && lint_is_public_suffix(&pattern->name)) ||
	       lint_next_shared_host(pattern, &position, &host);
}
