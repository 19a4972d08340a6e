#include "gateway/shared/secret.h"

#include <ctype.h>
#include <openssl/sha.h>
#include <sys/param.h>
#include <sys/random.h>

#include "base/ascii.h"
#include "base/memory.h"
#include "gateway/http/syntax.h"

/* A placeholder needs no escaping in a URL, a shell or JSON, so no client will respell it. */
#define PLACEHOLDER_PREFIX "outgate_secret_"
#define PLACEHOLDER_DIGITS "abcdefghijklmnopqrstuvwxyz234567"
#define PLACEHOLDER_RANDOM_DIGITS SHA256_DIGEST_LENGTH
#define PLACEHOLDER_RANDOM_DIGITS_MIN 5
#define PLACEHOLDER_SIZE_MIN 12
#define PLACEHOLDER_KEY_ID_SIZE 20 /* as the ids of AWS keys are */

/* What an editor or `echo` puts around a token. */
static struct cursor without_wrapping(struct cursor value)
{
	cursor_skip_bom(&value);
	return cursor_trim(value, ascii_is_space);
}

int secret_check_value(const char *name, struct cursor *given, struct error *err)
{
	struct cursor value = *given = without_wrapping(*given);

	if (!value.size)
		return error_set(err, "the secret %s is empty", name);
	if (value.size > SECRET_SIZE_MAX)
		return error_set(err, "the secret %s is longer than %d bytes", name,
				 SECRET_SIZE_MAX);
	cursor_span(&value, http_is_text);
	if (value.size)
		return error_set(err,
				 "the secret %s holds a line break or a control character, which "
				 "no header can carry; give it as one line of text",
				 name);
	return 0;
}

/*
 * As long as the value, so that a response which repeats that keeps every length and offset in it.
 * A short value's is longer by whole groups of three bytes, which base64 encodes on their own.
 */
static size_t placeholder_size(size_t value_size)
{
	size_t usual = strlen(PLACEHOLDER_PREFIX) + PLACEHOLDER_RANDOM_DIGITS;

	return value_size >= PLACEHOLDER_SIZE_MIN ? value_size
						  : usual + (value_size + 2 * usual) % 3;
}

/* Whether either begins with the other, so that a swap could take the wrong one. */
static bool is_taken(const struct secrets *secrets, const char *placeholder)
{
	for (size_t i = 0; i < secrets->count; i++) {
		const char *other = secrets->items[i].placeholder;

		if (strncmp(placeholder, other, MIN(strlen(placeholder), strlen(other))) == 0)
			return true;
	}
	return false;
}

static int draw(const char *seed, const char *name, unsigned int attempt, uint8_t *random)
{
	auto_free char *text = seed ? mem_printf("%u %s %s", attempt, name, seed) : NULL;

	if (!text)
		return getentropy(random, PLACEHOLDER_RANDOM_DIGITS);
	return SHA256((const uint8_t *)text, strlen(text), random) ? 0 : -1;
}

static int make_placeholder(const struct secrets *secrets, const char *name, size_t size,
			    struct buffer *out)
{
	uint8_t random[PLACEHOLDER_RANDOM_DIGITS];
	unsigned int attempt = 0;

	do {
		if (draw(secrets->seed, name, attempt++, random) < 0)
			return -1;
		buffer_free(out);
		buffer_add(out, PLACEHOLDER_PREFIX,
			   MIN(strlen(PLACEHOLDER_PREFIX), size - PLACEHOLDER_RANDOM_DIGITS_MIN));
		for (size_t i = 0; out->size < size; i = (i + 1) % sizeof(random))
			buffer_add(out, &PLACEHOLDER_DIGITS[random[i] % strlen(PLACEHOLDER_DIGITS)],
				   1);
	} while (is_taken(secrets, buffer_text(out)));
	return 0;
}

static int add(struct secrets *secrets, const char *name, struct cursor value, bool is_sigv4,
	       struct error *err)
{
	auto_buffer struct buffer placeholder = { 0 };

	if (secret_find(secrets, name))
		return error_set(err, "the secret %s is given twice", name);
	if (secrets->count == SECRETS_MAX)
		return error_set(err, "a task can have at most %d secrets", SECRETS_MAX);
	if (secret_check_value(name, &value, err) < 0)
		return -1;
	if (make_placeholder(secrets, name,
			     is_sigv4 ? PLACEHOLDER_KEY_ID_SIZE : placeholder_size(value.size),
			     &placeholder) < 0)
		return error_errno(err, "cannot make a placeholder for the secret %s", name);

	secrets->items[secrets->count++] = (struct secret){
		.name = mem_strdup(name),
		.placeholder = mem_strdup(buffer_text(&placeholder)),
		.value = mem_strndup(value.data, value.size),
		.is_sigv4 = is_sigv4,
	};
	return 0;
}

int secret_tag_placeholders(struct secrets *secrets, const char *tag, struct error *err)
{
	for (struct secret *secret = secrets->items;
	     tag && secret < secrets->items + secrets->count; secret++) {
		auto_free char *tagged = mem_printf(PLACEHOLDER_PREFIX "%s_%s", secret->name, tag);

		for (char *at = tagged; *at; at++)
			*at = (char)tolower((uint8_t)*at);
		if (is_taken(secrets, tagged))
			return error_set(err, "the name of the secret %s is too like another's",
					 secret->name);
		free(secret->placeholder);
		secret->placeholder = take_pointer(&tagged);
	}
	return 0;
}

int secret_add(struct secrets *secrets, const char *name, struct cursor value, struct error *err)
{
	return add(secrets, name, value, false, err);
}

int secret_add_sigv4(struct secrets *secrets, const char *name, struct cursor value,
		     struct error *err)
{
	return add(secrets, name, value, true, err);
}

static void forget(char *value)
{
	if (value)
		explicit_bzero(value, strlen(value));
	free(value);
}

/* Keeps the newest that fit, but for one that has become the value again. */
static void trim_earlier(struct secret *secret)
{
	struct strings *earlier = &secret->earlier;
	size_t count = 0, size = 0;

	for (size_t i = earlier->count; i--;) {
		if (strcmp(earlier->items[i], secret->value) != 0 &&
		    ++count <= SECRET_EARLIER_MAX &&
		    (size += strlen(earlier->items[i])) <= SECRET_EARLIER_SIZE_MAX)
			continue;
		forget(earlier->items[i]);
		memmove(&earlier->items[i], &earlier->items[i + 1],
			(earlier->count-- - i) * sizeof(*earlier->items));
	}
}

bool secret_replace(struct secret *secret, struct cursor value)
{
	if (cursor_is(value, secret->value))
		return false;
	strings_take(&secret->earlier, secret->value);
	secret->value = mem_strndup(value.data, value.size);
	trim_earlier(secret);
	return true;
}

const struct secret *secret_find(const struct secrets *secrets, const char *name)
{
	for (size_t i = 0; i < secrets->count; i++)
		if (strcmp(secrets->items[i].name, name) == 0)
			return &secrets->items[i];
	return NULL;
}

struct buffer secret_buffer(void)
{
	struct buffer buffer = { 0 };

	buffer_reserve(&buffer, 4 * SECRET_SIZE_MAX);
	return buffer;
}

void secret_wipe(struct buffer *buffer)
{
	if (buffer->memory)
		explicit_bzero(buffer->memory, buffer->capacity);
	buffer_free(buffer);
}

void secret_forget_values(struct secrets *secrets)
{
	for (struct secret *secret = secrets->items; secret < secrets->items + secrets->count;
	     secret++) {
		forget(take_pointer(&secret->value));
		while (secret->earlier.count)
			forget(secret->earlier.items[--secret->earlier.count]);
		strings_free(&secret->earlier);
	}
}

void secret_free_all(struct secrets *secrets)
{
	secret_forget_values(secrets);
	for (size_t i = 0; i < secrets->count; i++) {
		free(secrets->items[i].name);
		free(secrets->items[i].placeholder);
	}
	*secrets = (struct secrets){ 0 };
}
