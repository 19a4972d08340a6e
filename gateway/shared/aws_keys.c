#include "gateway/shared/aws_keys.h"

#include "base/ascii.h"
#include "base/json.h"

enum {
	KEY_ID,
	SECRET_KEY,
	TOKEN,
	PART_COUNT
};

static const struct {
	const char *variable, *member, *alias;
} names[PART_COUNT] = {
	[KEY_ID] = { "AWS_ACCESS_KEY_ID", "AccessKeyId", "accessKeyId" },
	[SECRET_KEY] = { "AWS_SECRET_ACCESS_KEY", "SecretAccessKey", "secretAccessKey" },
	[TOKEN] = { "AWS_SESSION_TOKEN", "SessionToken", "Token" },
};

static bool is_key_byte(uint8_t byte)
{
	return byte > ' ' && byte < 0x7f;
}

static int join(const struct cursor parts[PART_COUNT], struct buffer *value, struct error *err)
{
	for (size_t i = 0; i < PART_COUNT; i++) {
		struct cursor rest = parts[i];

		if (!rest.size && i != TOKEN)
			return error_set(err,
					 "it has neither %s nor %s; give AWS keys as "
					 "'aws configure export-credentials' prints them",
					 names[i].member, names[i].variable);
		if (cursor_span(&rest, is_key_byte).size != parts[i].size)
			return error_set(err, "its %s holds a space or a byte that no key has",
					 names[i].member);
	}
	for (size_t i = 0; i < PART_COUNT && parts[i].size; i++) {
		buffer_add_text(value, i ? " " : "");
		buffer_add_cursor(value, parts[i]);
	}
	return 0;
}

static int read_json(struct cursor text, struct buffer *value, struct error *err)
{
	auto_json json_t *whole = json_loadb((const char *)text.data, text.size, 0, NULL);
	const json_t *inner = json_object_get(whole, "Credentials"), *keys = inner ? inner : whole;
	struct cursor parts[PART_COUNT] = { 0 };
	int result;

	if (!whole)
		return error_set(err, "it begins like JSON, but is not sound JSON");
	for (size_t i = 0; i < PART_COUNT; i++) {
		const char *part = json_get_text(keys, names[i].member);

		part = part ? part : json_get_text(keys, names[i].alias);
		parts[i] = cursor_of_text(part ? part : "");
	}
	result = join(parts, value, err);
	/* jansson frees without wiping. */
	for (size_t i = 0; i < PART_COUNT; i++)
		if (parts[i].size)
			explicit_bzero((void *)(uintptr_t)parts[i].data, parts[i].size);
	return result;
}

static bool is_wrapping(uint8_t byte)
{
	return ascii_is_space(byte) || byte == '"' || byte == '\'';
}

/* Of a file with several profiles, only [default] is clear. */
static int read_lines(struct cursor text, struct buffer *value, struct error *err)
{
	bool by_default = cursor_find(text, "[default]") != NULL, wanted = true;
	struct cursor parts[PART_COUNT] = { 0 }, line, name;
	size_t profiles = 0;

	while (cursor_split(&text, '\n', &line)) {
		line = cursor_trim(line, ascii_is_space);
		if (cursor_accept(&line, "[")) {
			wanted = !by_default || cursor_accept(&line, "default]");
			if (wanted && profiles++)
				return error_set(err,
						 "it has several profiles, and not one "
						 "[default]; use --secret-command with 'aws "
						 "configure export-credentials --profile NAME'");
		}
		cursor_accept(&line, "export ");
		if (!wanted || !cursor_until(&line, '=', &name))
			continue;
		for (size_t i = 0; i < PART_COUNT; i++)
			if (cursor_is_nocase(cursor_trim(name, ascii_is_blank), names[i].variable))
				parts[i] = cursor_trim(line, is_wrapping);
	}
	return join(parts, value, err);
}

int aws_keys_normalize(struct cursor text, struct buffer *value, struct error *err)
{
	cursor_skip_bom(&text);
	cursor_span(&text, ascii_is_space);
	return text.size && text.data[0] == '{' ? read_json(text, value, err)
						: read_lines(text, value, err);
}

int aws_keys_from_environment(struct buffer *value, struct error *err)
{
	struct cursor parts[PART_COUNT];

	for (size_t i = 0; i < PART_COUNT; i++) {
		const char *part = getenv(names[i].variable);

		parts[i] = cursor_trim(cursor_of_text(part ? part : ""), ascii_is_space);
		if (!parts[i].size && i != TOKEN)
			return error_set(err, "%s is not set", names[i].variable);
	}
	return join(parts, value, err);
}

void aws_keys_list_variables(struct strings *variables)
{
	for (size_t i = 0; i < PART_COUNT; i++)
		strings_add(variables, names[i].variable);
}

bool aws_keys_split(struct cursor value, struct aws_keys *keys)
{
	bool whole =
		cursor_until(&value, ' ', &keys->id) && cursor_split(&value, ' ', &keys->secret);

	keys->token = value;
	return whole;
}
