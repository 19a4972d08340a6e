#include "gateway/runtime/bwrap/view/scrub_url.h"

#include <ctype.h>

#include "gateway/runtime/bwrap/view/scrub_names.h"

#define PATH_TOKEN_MIN 12

static struct cursor take_to(struct cursor *text, const uint8_t *end)
{
	struct cursor taken = cursor_of(text->data, (size_t)(end - text->data));

	*text = cursor_of(end, text->size - taken.size);
	return taken;
}

/* As far as the URL could reach. People write a password as it is, with quotes and slashes. */
static struct cursor take_url(struct cursor *text)
{
	const uint8_t *at = text->data, *end = at + text->size;

	for (; at < end && !isspace(*at); at++) {
		struct cursor rest = cursor_of(at, (size_t)(end - at));

		if (isalnum(*at))
			continue;
		if (cursor_accept(&rest, "://") || cursor_accept(&rest, "</") ||
		    cursor_accept(&rest, "/>") || cursor_accept(&rest, "\",\"") ||
		    cursor_accept(&rest, "','"))
			break;
	}
	return take_to(text, at);
}

static bool is_in_authority(uint8_t byte)
{
	return byte != '/';
}

/* Whether what follows a colon is a port, and so not the start of a password. */
static bool looks_like_host(struct cursor authority)
{
	struct cursor host;
	uint64_t port;

	return cursor_accept(&authority, "[") || !cursor_until(&authority, ':', &host) ||
	       (cursor_decimal(&authority, UINT16_MAX, &port) && !authority.size);
}

/* Whether the slash that ends the authority may lie within a password. */
static bool is_cut_short(struct cursor authority, struct cursor path)
{
	struct cursor user, host = authority, before;

	while (cursor_until(&host, '@', &user))
		continue;
	if (host.size == authority.size)
		return !looks_like_host(host);
	return !cursor_find(host, ".") && !cursor_find(host, ":") &&
	       cursor_until(&path, '@', &before) && before.data[before.size - 1] != '/';
}

static void skip_user(struct cursor *url, bool is_ssh)
{
	struct cursor path = *url, reach = cursor_span(&path, is_in_authority);
	const uint8_t *at;

	if (is_cut_short(reach, path))
		reach = *url;
	at = reach.size ? memrchr(reach.data, '@', reach.size) : NULL;
	if (at && (!is_ssh || cursor_find(cursor_of(url->data, (size_t)(at - url->data)), ":")))
		take_to(url, at + 1);
}

static bool is_in_token(uint8_t byte)
{
	return isalnum(byte) || (byte && strchr("-_.~%+=", byte));
}

static bool is_in_parameter(uint8_t byte)
{
	return is_in_token(byte) || byte == '/' || byte == ':';
}

static bool is_in_parameter_name(uint8_t byte)
{
	return byte != '=' && is_in_token(byte);
}

/* Conda, packagecloud and Cloudsmith take a token as a part of the path. */
static void skip_path_token(struct buffer *out, struct cursor *url, const char *lead,
			    const char *kept)
{
	struct cursor rest = *url;

	if (cursor_accept(&rest, lead) && cursor_span(&rest, is_in_token).size >= PATH_TOKEN_MIN) {
		buffer_add_text(out, kept);
		*url = rest;
	}
}

static void add_url(struct buffer *out, struct cursor url, bool is_ssh)
{
	uint8_t byte;

	skip_user(&url, is_ssh);
	skip_path_token(out, &url, "dl.cloudsmith.io/", "dl.cloudsmith.io/basic");
	for (;;) {
		struct cursor name;

		buffer_add_cursor(out, cursor_span(&url, is_in_token));
		skip_path_token(out, &url, "/t/", "");
		skip_path_token(out, &url, "/priv/", "");
		if (!cursor_u8(&url, &byte))
			return;
		buffer_add(out, &byte, 1);
		if (byte != '?' && byte != '&' && byte != ';')
			continue;
		name = cursor_span(&url, is_in_parameter_name);
		buffer_add_cursor(out, name);
		if ((scrub_is_secret_name(name) || cursor_is(name, "key") ||
		     cursor_is(name, "sig")) &&
		    cursor_accept(&url, "=")) {
			buffer_add_text(out, "=");
			cursor_span(&url, is_in_parameter);
		}
	}
}

void scrub_urls(struct buffer *out, struct cursor text)
{
	for (const uint8_t *mark; (mark = cursor_find(text, "://"));) {
		struct cursor before = take_to(&text, mark + strlen("://"));
		bool is_ssh = before.size >= strlen("ssh://") && memcmp(mark - 3, "ssh", 3) == 0;

		buffer_add_cursor(out, before);
		add_url(out, take_url(&text), is_ssh);
	}
	buffer_add_cursor(out, text);
}
