#include "policy/overrides.h"

#include <ctype.h>

#include "base/http_text.h"
#include "policy/terms/path.h"

enum kind {
	METHOD,
	PATH,
	PREFIX, /* where the application is mounted: it is put before the path, or taken off it */
};

static const struct {
	const char *name;
	enum kind kind;
} fields[] = {
	{ "x-http-method-override", METHOD },
	{ "x-http-method", METHOD },
	{ "x-method-override", METHOD },
	{ "x-override-method", METHOD },
	{ "x-original-method", METHOD },
	{ "x-original-http-method", METHOD },
	{ "x-forwarded-method", METHOD },
	{ "x-original-url", PATH },
	{ "x-original-uri", PATH },
	{ "x-original-path", PATH },
	{ "x-rewrite-url", PATH },
	{ "x-override-url", PATH },
	{ "x-forwarded-url", PATH },
	{ "x-forwarded-uri", PATH },
	{ "x-forwarded-path", PATH },
	{ "x-envoy-original-path", PATH },
	{ "x-replaced-path", PATH },
	{ "x-http-destinationurl", PATH },
	{ "x-forwarded-prefix", PREFIX },
	{ "x-script-name", PREFIX },
	{ "script-name", PREFIX },
};

/* The index in fields[], or its size. */
static size_t find_field(struct cursor name)
{
	size_t i = 0;

	/* Every name above begins so, and few others do. */
	if (!name.size || !strchr("XxSs", name.data[0]))
		return ARRAY_SIZE(fields);
	while (i < ARRAY_SIZE(fields) && !http_name_is(name, fields[i].name))
		i++;
	return i;
}

bool overrides_is_field(struct cursor name)
{
	return find_field(name) < ARRAY_SIZE(fields);
}

static void add_new(struct strings *list, struct cursor item, struct cursor own)
{
	if (list->count > OVERRIDES_MAX || cursor_equal(item, own))
		return;
	for (size_t i = 0; i < list->count; i++)
		if (cursor_is(item, list->items[i]))
			return;
	strings_take(list, mem_strndup(item.data, item.size));
}

static void add_path(struct overrides *overrides, struct cursor target, struct cursor own)
{
	struct cursor path;

	if (!cursor_split(&target, '?', &path) || !path.size)
		path = cursor_of_text("/");
	add_new(&overrides->paths, path, own);
}

static void add_prefixed(struct overrides *overrides, struct cursor prefix, struct cursor path,
			 struct cursor own)
{
	auto_buffer struct buffer longer = { 0 };
	struct cursor rest = path;

	while (prefix.size && prefix.data[prefix.size - 1] == '/')
		prefix.size--;
	buffer_add_cursor(&longer, prefix);
	if (cursor_accept(&rest, buffer_text(&longer)))
		add_path(overrides, rest, own);
	buffer_add_cursor(&longer, path);
	add_path(overrides, buffer_view(&longer), own);
}

static void add_value(struct overrides *overrides, const struct judged_request *request,
		      enum kind kind, struct cursor value)
{
	if (kind == METHOD) {
		add_new(&overrides->methods, value, request->method);
	} else if (kind == PATH) {
		add_path(overrides, value, request->path);
	} else {
		size_t known = overrides->paths.count;

		add_prefixed(overrides, value, request->path, request->path);
		for (size_t i = 0; i < known; i++)
			add_prefixed(overrides, value, cursor_of_text(overrides->paths.items[i]),
				     request->path);
	}
}

/*
 * RFC 9110 5.3 lets a server join repeated fields with commas, and so take a list for repeated
 * fields. It may then use any one element. A comma is also at home inside a path, so there the
 * whole counts too, and an element only if it could be a path.
 */
static void add_field(struct overrides *overrides, const struct judged_request *request,
		      enum kind kind, struct cursor value)
{
	struct cursor element;

	if (kind != METHOD)
		add_value(overrides, request, kind, value);
	if (kind != METHOD && !memchr(value.data, ',', value.size))
		return;
	while (http_next_element(&value, &element))
		if (kind == METHOD || memchr(element.data, '/', element.size))
			add_value(overrides, request, kind, element);
}

/* Prefixes come last in fields[], so they apply to every path that another field gave. */
static void add_fields(struct overrides *overrides, const struct judged_request *request,
		       const struct override_field *given, size_t given_count, size_t which)
{
	auto_buffer struct buffer joined = { 0 };
	size_t count = 0;

	for (size_t i = 0; i < given_count; i++) {
		const struct override_field *field = &given[i];

		if (!http_name_is(field->name, fields[which].name))
			continue;
		add_field(overrides, request, fields[which].kind, field->value);
		buffer_add_text(&joined, count++ ? ", " : "");
		buffer_add_cursor(&joined, field->value);
	}
	if (count > 1 && fields[which].kind != METHOD)
		add_value(overrides, request, fields[which].kind, buffer_view(&joined));
}

static bool is_padding(uint8_t byte)
{
	return byte <= ' ' || byte == '+';
}

/* _method, $httpMethod, or the name of a field that overrides the method. */
static bool names_method(struct cursor name)
{
	size_t which;

	cursor_span(&name, is_padding);
	which = find_field(name);
	return http_name_is(name, "-method") || http_name_is(name, "-httpmethod") ||
	       (which < ARRAY_SIZE(fields) && fields[which].kind == METHOD);
}

/* Servers put it in capitals. Only the word is kept, since the log is to hold no query. */
static void add_parameter(struct overrides *overrides, struct cursor value, struct cursor own)
{
	uint8_t method[METHOD_SIZE_MAX], byte;
	size_t size = 0;

	cursor_span(&value, is_padding);
	while (size < sizeof(method) && cursor_u8(&value, &byte) && (isalpha(byte) || byte == '-'))
		method[size++] = (uint8_t)toupper(byte);
	if (size)
		add_new(&overrides->methods, cursor_of(method, size), own);
}

void overrides_read_query(struct overrides *overrides, struct cursor method, struct cursor query)
{
	auto_buffer struct buffer folded = { 0 };
	struct cursor name;

	while (cursor_skip(&query, 1)) {
		struct cursor parameter = cursor_before(&query, "&;");

		if (!cursor_until(&parameter, '=', &name) || name.size < strlen("_method"))
			continue;
		folded.size = 0;
		http_add_folded(&folded, name);
		if (!names_method(buffer_view(&folded)))
			continue;
		folded.size = 0;
		http_add_folded(&folded, parameter);
		add_parameter(overrides, buffer_view(&folded), method);
	}
}

void overrides_read_fields(struct overrides *overrides, const struct judged_request *sent,
			   const struct override_field *given, size_t count)
{
	for (size_t which = 0; count && which < ARRAY_SIZE(fields); which++)
		add_fields(overrides, sent, given, count, which);
}

void overrides_free(struct overrides *overrides)
{
	strings_free(&overrides->methods);
	strings_free(&overrides->paths);
}

bool overrides_are_too_many(const struct overrides *overrides)
{
	return overrides->methods.count > OVERRIDES_MAX || overrides->paths.count > OVERRIDES_MAX;
}

void overrides_save(const struct overrides *overrides, struct buffer *out)
{
	for (size_t i = 0; i < overrides->methods.count; i++)
		buffer_printf(out, "\nmethod %s", overrides->methods.items[i]);
	for (size_t i = 0; i < overrides->paths.count; i++)
		buffer_printf(out, "\npath %s", overrides->paths.items[i]);
}

void overrides_load(struct overrides *overrides, struct cursor lines)
{
	struct cursor line;

	while (cursor_split(&lines, '\n', &line))
		if (cursor_accept(&line, "method "))
			strings_take(&overrides->methods, mem_strndup(line.data, line.size));
		else if (cursor_accept(&line, "path "))
			strings_take(&overrides->paths, mem_strndup(line.data, line.size));
}

bool overrides_reading(const struct overrides *overrides, const struct judged_request *sent,
		       size_t index, struct judged_request *reading)
{
	size_t method = index % (overrides->methods.count + 1);
	size_t path = index / (overrides->methods.count + 1);

	if (path > overrides->paths.count)
		return false;
	*reading = *sent;
	if (method)
		reading->method = cursor_of_text(overrides->methods.items[method - 1]);
	if (path)
		reading->path = cursor_of_text(overrides->paths.items[path - 1]);
	return true;
}
