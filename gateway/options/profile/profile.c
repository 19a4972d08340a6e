#include "gateway/options/profile/profile.h"

#include "base/host_path.h"
#include "gateway/options/profile/source.h"
#include "policy/terms/words.h"

#define PARTS_MAX 16 /* profiles in one, which also ends a cycle */

struct part {
	const char *name;
	struct profile_source source;
};

static int add_part(struct profile *profile, const char *name, enum profile_place first,
		    struct error *err);

/* `profile` with its own name means the one that it stands in front of. */
static int add_named(struct profile *profile, const struct part *part, const char *name,
		     struct error *err)
{
	bool itself = strcmp(name, part->name) == 0 && part->source.place != PROFILE_BUILT_IN;

	return add_part(profile, name, itself ? part->source.place + 1 : PROFILE_USER, err);
}

/* Takes "ro PATH", and also "--ro PATH" and "--ro=PATH" as a command line has them. */
static int add_line(struct profile *profile, const struct part *part, const char *origin,
		    struct cursor line, struct error *err)
{
	struct cursor text, comment, rest, word, keyword;
	auto_free char *value = NULL;

	if (words_split_line(line, &text, &comment, err) < 0)
		return -1;
	rest = text;
	if (!words_next(&rest, &word))
		return 0;
	keyword = word;
	if (words_hold(word, "=") && cursor_until(&text, '=', &keyword))
		rest = text;
	cursor_accept(&keyword, "--");
	rest = words_unquote(rest);
	value = mem_printf("%.*s", (int)rest.size, rest.size ? (const char *)rest.data : "");
	if (cursor_is(keyword, "profile"))
		return add_named(profile, part, value, err);
	profile->lines = mem_grow(profile->lines, profile->count, sizeof(*profile->lines));
	profile->lines[profile->count++] = (struct profile_line){
		.origin = mem_strdup(origin),
		.folder = part->source.path ? path_parent(part->source.path) : NULL,
		.keyword = mem_printf("%.*s", WORD(keyword)),
		.value = take_pointer(&value),
	};
	return 0;
}

static int add_lines(struct profile *profile, const struct part *part, struct error *err)
{
	struct cursor text = buffer_view(&part->source.text), line;
	uint8_t line_end = words_hold(text, "\n") ? '\n' : '\r';
	const char *path = part->source.path;

	if (cursor_accept(&text, "\xff\xfe") || cursor_accept(&text, "\xfe\xff"))
		return error_set(err, "%s is UTF-16; save it as UTF-8", path);
	for (unsigned int number = 1; cursor_split(&text, line_end, &line); number++) {
		auto_free char *origin = path ? mem_printf("%s:%u", path, number)
					      : mem_printf("profile:%s:%u", part->name, number);

		if (add_line(profile, part, origin, line, err) < 0)
			return profile->parts > PARTS_MAX ? -1 : error_prefix(err, "%s", origin);
	}
	return 0;
}

static int add_part(struct profile *profile, const char *name, enum profile_place first,
		    struct error *err)
{
	struct part part = { .name = name };
	int result;

	if (++profile->parts > PARTS_MAX)
		return error_set(err,
				 "a profile may be made of at most %d; see whether \"%s\" names "
				 "one that names it in turn",
				 PARTS_MAX, name);
	result = profile_source_read(name, first, &part.source, err);
	if (result == 0 && part.source.path)
		strings_add(&profile->files, part.source.path);
	if (result == 0)
		result = add_lines(profile, &part, err);
	profile_source_free(&part.source);
	return result;
}

int profile_read(const char *name, struct profile *profile, struct error *err)
{
	return add_part(profile, name, PROFILE_USER, err);
}

void profile_free(struct profile *profile)
{
	for (size_t i = 0; i < profile->count; i++) {
		free(profile->lines[i].origin);
		free(profile->lines[i].folder);
		free(profile->lines[i].keyword);
		free(profile->lines[i].value);
	}
	free(profile->lines);
	strings_free(&profile->files);
	*profile = (struct profile){ 0 };
}
