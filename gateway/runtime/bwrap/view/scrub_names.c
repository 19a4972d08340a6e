#include "gateway/runtime/bwrap/view/scrub_names.h"

#include <ctype.h>

#define NAME_MAX_SIZE 128
#define CLUE_BITS 13

/* Each secret word has at least four bytes. */
static const char *const secret_parts[] = {
	"password", "passwd", "passphrase", "token", "secret", "credential", "apikey", NULL,
};
static const char *const secret_ends[] = {
	"_pass",	 ".pass",      "-pass", "proxypass",  "storepass",
	"keypass",	 "_pwd",       ".pwd",	"auth",	      "authident",
	"authorization", "_key",       "-key",	"api.key",    "accesskey",
	"signingkey",	 "privatekey", "_pat",	"cookie",     "signature",
	"oauth2-bearer", "proxy-user", "_dsn",	"_endpoints", NULL,
};
/* These tell where a credential is, or how to get one. */
static const char *const harmless_ends[] = {
	"file",	   "path",    "dir",	    "url",	   "helper", "provider", "providers",
	"command", "gpg_key", "public_key", "parallelism", "stdin",  "_tokens",	 NULL,
};

static bool ends_with_any(const char *name, size_t size, const char *const *ends)
{
	for (; *ends; ends++)
		if (size >= strlen(*ends) && strcmp(name + size - strlen(*ends), *ends) == 0)
			return true;
	return false;
}

/* Bundler names a credential after its host: BUNDLE_GEMS__EXAMPLE__COM. */
static bool is_bundler_host(const char *name)
{
	struct cursor rest = cursor_of_text(name);

	return cursor_accept(&rest, "bundle_") && strstr(name, "__") &&
	       !cursor_accept(&rest, "mirror__") && !cursor_accept(&rest, "build__") &&
	       !cursor_accept(&rest, "local__") && !cursor_accept(&rest, "gem__");
}

bool scrub_is_secret_name(struct cursor name)
{
	size_t size = name.size < NAME_MAX_SIZE ? name.size : NAME_MAX_SIZE;
	char lower[NAME_MAX_SIZE + 1] = "";
	bool found;

	for (size_t i = 0; i < size; i++)
		lower[i] = (char)tolower(name.data[name.size - size + i]);
	found = ends_with_any(lower, size, secret_ends) || is_bundler_host(lower) ||
		strcmp(lower, "pass") == 0;
	for (const char *const *part = secret_parts; !found && *part; part++)
		found = strstr(lower, *part);
	return found && !ends_with_any(lower, size, harmless_ends);
}

/* What scrub.c acts on besides a secret's name. */
static const char *const other_clues[] = {
	"bundle", "user", "cert", "bearer", "basic", "<name", "<value", NULL,
};

static uint32_t roll(uint32_t last_four, uint8_t byte)
{
	return last_four << 8 | byte | 0x20;
}

static uint32_t slot_of(uint32_t last_four)
{
	return (uint32_t)(last_four * UINT64_C(2654435761)) >> (32 - CLUE_BITS);
}

static void add_clues(bool *clues, const char *const *words)
{
	for (; *words; words++) {
		uint32_t start = 0;

		for (size_t i = 0; i < sizeof(start); i++)
			start = roll(start, (uint8_t)(*words)[i]);
		clues[slot_of(start)] = true;
	}
}

void scrub_skip_plain_lines(struct cursor *text)
{
	static bool clues[1 << CLUE_BITS], ready;
	uint32_t last_four = 0;

	if (!ready) {
		add_clues(clues, secret_parts);
		add_clues(clues, secret_ends);
		add_clues(clues, other_clues);
		ready = true;
	}
	for (struct cursor rest = *text, line; cursor_split(&rest, '\n', &line); *text = rest)
		for (size_t i = 0; i < line.size; i++) {
			last_four = roll(last_four, line.data[i]);
			if (clues[slot_of(last_four)] || line.data[i] == '@' ||
			    (uint16_t)last_four == ('-' << 8 | 'u'))
				return;
		}
}
