#include "gateway/runtime/bwrap/git/config/credentials.h"

#include <ctype.h>

#include "base/memory.h"
#include "gateway/runtime/bwrap/git/config/inert.h"

static bool is_authority_part(uint8_t c)
{
	return c != '/' && !isspace(c);
}

static bool is_path_part(uint8_t c)
{
	return c != '?' && !isspace(c);
}

static bool is_query_part(uint8_t c)
{
	return c != '"' && c != '\'' && !isspace(c);
}

/* After the `://`. The user's name is kept for ssh alone: elsewhere it is often the token. */
static void add_url(struct buffer *out, struct cursor *rest, bool is_ssh)
{
	struct cursor host = cursor_span(rest, is_authority_part), user, name;
	const uint8_t *at = host.size ? memrchr(host.data, '@', host.size) : NULL;

	if (at && cursor_take(&host, (size_t)(at - host.data), &user) && cursor_skip(&host, 1) &&
	    is_ssh && cursor_split(&user, ':', &name)) {
		buffer_add_cursor(out, name);
		buffer_add_text(out, "@");
	}
	buffer_add_cursor(out, host);
}

void git_add_without_credentials(struct buffer *out, struct cursor text)
{
	for (bool in_url = false; text.size;) {
		bool is_ssh = cursor_accept(&text, "ssh://");
		uint8_t c;

		if (is_ssh || cursor_accept(&text, "://")) {
			buffer_add_text(out, is_ssh ? "ssh://" : "://");
			add_url(out, &text, is_ssh);
			in_url = true;
		} else if (in_url && cursor_accept(&text, "?")) {
			cursor_span(&text, is_query_part);
		} else if (cursor_u8(&text, &c)) {
			buffer_add(out, &c, 1);
			in_url &= is_path_part(c);
		}
	}
}

char *git_without_credentials(const char *value)
{
	auto_buffer struct buffer out = { 0 };

	if (!value)
		return NULL;
	git_add_without_credentials(&out, cursor_of_text(value));
	return mem_strdup(buffer_text(&out));
}

static bool mentions(const char *text, const char *const *words)
{
	for (; text && *words; words++)
		if (strcasestr(text, *words))
			return true;
	return false;
}

/* Other tools keep their keys here too: `github.token`, `sendemail.smtpPass`, `openai.apiKey`. */
static const char *const secret_names[] = {
	"pass",	      "pwd",	"token",  "secret", "key", "auth",
	"credential", "cookie", "header", "nonce",  NULL,
};
/* In a command, such as an alias or a helper. */
static const char *const secret_phrases[] = {
	"authorization:", "bearer ", "password", "token=", "token:",
	"secret=",	  "key=",    "sshpass",	 NULL,
};

bool git_asks_to_sign(const struct git_setting *setting)
{
	return git_is_among(setting->name, "gpgsign forcesignannotated signingkey");
}

static bool is_secret(const struct git_setting *setting)
{
	/* The user chose the last part of these keys. */
	bool is_label = git_is_among(setting->section, "alias pretty pager remotes trailer");

	if (git_key_is_listed(setting) || git_asks_to_sign(setting))
		return false;
	return (!is_label && mentions(setting->name, secret_names)) ||
	       mentions(setting->value, secret_phrases) ||
	       (strcmp(setting->name, "proxy") == 0 && setting->value &&
		strchr(setting->value, '@'));
}

/* The sandbox has no key to sign or log in with, and no proxy but the gateway. */
bool git_is_withheld(const struct git_setting *setting)
{
	return is_secret(setting) || git_asks_to_sign(setting) ||
	       strcmp(setting->section, "credential") == 0 ||
	       git_is_among(setting->name, "proxy gitproxy sslcert proxysslcert");
}

const struct git_setting *git_show_setting(struct buffer *out, const struct git_setting *setting,
					   const struct git_setting *last)
{
	auto_free char *subsection = git_without_credentials(setting->subsection);
	auto_free char *value = git_without_credentials(setting->value);
	struct git_setting shown = { .section = setting->section, .subsection = subsection };

	if (git_is_withheld(setting))
		return last;
	if (!last || last->header != setting->header)
		git_config_write_header(out, &shown);
	git_config_write_value(out, setting->name, value);
	return setting;
}

void git_show_config(struct buffer *out, const struct git_config *config)
{
	const struct git_setting *last = NULL;

	git_config_each(setting, config)
		last = git_show_setting(out, setting, last);
}

bool git_has_url_credentials(struct cursor text)
{
	auto_buffer struct buffer stripped = { 0 };

	if (!cursor_find(text, "://"))
		return false;
	git_add_without_credentials(&stripped, text);
	return stripped.size != text.size;
}

bool git_has_credentials(const struct git_config *config)
{
	struct cursor text = buffer_view(&config->text);
	auto_free char *with_comments = mem_strndup(text.data, text.size);

	git_config_each(setting, config)
		if (is_secret(setting))
			return true;
	return git_has_url_credentials(text) || mentions(with_comments, secret_phrases);
}

/* `store --file=PATH`, git-credential-store(1). */
static char *store_file(const char *helper)
{
	const char *path = strstr(helper, "store") ? strstr(helper, "--file") : NULL;

	if (!path)
		return NULL;
	path += strlen("--file");
	path += strspn(path, "= ");
	if (*path == '"' || *path == '\'')
		return mem_strndup(path + 1, strcspn(path + 1, (char[]){ *path, '\0' }));
	return mem_strndup(path, strcspn(path, " "));
}

char *git_credential_file(const struct git_setting *setting)
{
	if (!setting->value || !setting->value[0])
		return NULL;
	if (strcmp(setting->section, "credential") == 0 && strcmp(setting->name, "helper") == 0)
		return store_file(setting->value);
	if (strcmp(setting->section, "http") == 0 &&
	    git_is_among(setting->name, "cookiefile sslkey proxysslkey"))
		return mem_strdup(setting->value);
	return NULL;
}
