/* gitformat-index(5), read as create_from_disk() in git's read-cache.c reads it. */
#include "gateway/runtime/bwrap/git/index.h"

#include "base/host_path.h"
#include "base/text.h"
#include "gateway/runtime/bwrap/git/config/files.h"

#define INDEX_MAX (1 << 30)
#define BEFORE_MODE 24
#define AFTER_MODE 12
#define FLAG_EXTENDED 0x4000
#define FLAG_STAGE 0x3000
#define NAME_SIZE_MASK 0xfff
#define NAME_SIZE_MAX 65536

struct reader {
	struct cursor whole, rest;
	size_t hash_size;
	uint32_t version, count;
	uint32_t total; /* of entries, by the header */
	struct buffer path; /* of the last entry, as are these three */
	bool is_unmerged;
	uint32_t mode;
	struct cursor object;
	uint32_t *starts; /* of each entry; 0 for one whose path builds on the last */
};

static void reader_free(struct reader *reader)
{
	buffer_free(&reader->path);
	free(reader->starts);
}

bool git_path_is_forged(struct cursor path)
{
	struct cursor part;

	while (cursor_split(&path, '/', &part))
		if (!part.size || cursor_is(part, "..") || cursor_is_nocase(part, ".git"))
			return true;
	return false;
}

/* Version 4 says how much of the last path's end to leave out. */
static bool shorten(struct cursor *rest, struct buffer *path)
{
	size_t count = 0;

	for (uint8_t byte; count <= path->size && cursor_u8(rest, &byte);
	     count = (count + 1) << 7) {
		count += byte & 0x7f;
		if (byte & 0x80)
			continue;
		if (count > path->size)
			return false;
		path->size -= count;
		return true;
	}
	return false;
}

static bool read_entry(struct reader *reader)
{
	struct cursor *rest = &reader->rest, name;
	struct buffer *path = &reader->path;
	size_t before = rest->size;
	uint16_t flags;

	if (!cursor_skip(rest, BEFORE_MODE) || !cursor_number(rest, 4, &reader->mode) ||
	    !cursor_skip(rest, AFTER_MODE) ||
	    !cursor_take(rest, reader->hash_size, &reader->object) || !cursor_u16(rest, &flags) ||
	    (flags & FLAG_EXTENDED && !cursor_skip(rest, sizeof(flags))))
		return false;
	reader->is_unmerged = flags & FLAG_STAGE;
	if (reader->version < 4)
		path->size = 0;
	else if (!shorten(rest, path))
		return false;
	reader->starts = mem_grow(reader->starts, reader->count, sizeof(*reader->starts));
	reader->starts[reader->count++] = path->size ? 0 : (uint32_t)(reader->whole.size - before);
	if (!cursor_until(rest, '\0', &name))
		return false;
	buffer_add_cursor(path, name);
	if ((flags & NAME_SIZE_MASK) != (path->size < NAME_SIZE_MASK ? path->size : NAME_SIZE_MASK))
		return false;
	return path->size < NAME_SIZE_MAX && !git_path_is_forged(buffer_view(path)) &&
	       (reader->version == 4 || cursor_skip(rest, (8 - (before - rest->size) % 8) % 8));
}

/* Git's threads begin to read entries wherever this table says. */
static bool table_is_true(const struct reader *reader, struct cursor table)
{
	uint32_t start, count;
	size_t entry = 0;

	if (!cursor_skip(&table, 4))
		return false;
	for (; cursor_number(&table, 4, &start) && cursor_number(&table, 4, &count); entry += count)
		if (entry >= reader->count || !start || start != reader->starts[entry])
			return false;
	return entry == reader->count;
}

/* Git finds the table through a last extension, which says where the entries end. */
static bool extensions_are_true(const struct reader *reader)
{
	struct cursor last = reader->whole, rest = reader->rest, name, body;
	size_t last_size = 12 + 2 * reader->hash_size;
	uint32_t end;

	if (last.size < last_size || !cursor_skip(&last, last.size - last_size) ||
	    !cursor_accept(&last, "EOIE"))
		return true;
	if (!cursor_skip(&last, 4) || !cursor_number(&last, 4, &end) ||
	    end != reader->whole.size - rest.size)
		return false;
	while (rest.size > reader->hash_size)
		if (!cursor_take(&rest, 4, &name) || !cursor_vector(&rest, 4, &body) ||
		    (cursor_is(name, "IEOT") && !table_is_true(reader, body)))
			return false;
	return true;
}

static bool read_header(struct reader *reader)
{
	return cursor_accept(&reader->rest, "DIRC") &&
	       cursor_number(&reader->rest, 4, &reader->version) && reader->version >= 2 &&
	       reader->version <= 4 && cursor_number(&reader->rest, 4, &reader->total);
}

bool git_index_is_forged(struct cursor index, size_t hash_size)
{
	auto_with(reader_free) struct reader reader = { index, index, hash_size };

	if (!read_header(&reader))
		return false;
	while (reader.count < reader.total)
		if (!read_entry(&reader))
			return true;
	return !extensions_are_true(&reader);
}

/* Git writes no side of a conflict unless it is asked to. */
static bool next_entry(struct reader *reader)
{
	while (reader->count < reader->total && read_entry(reader))
		if (!reader->is_unmerged)
			return true;
	return false;
}

/* An extension that git may not ignore has a name in lower case. */
static bool is_whole(struct reader *reader)
{
	struct cursor name, body;

	while (next_entry(reader))
		continue;
	while (reader->rest.size > reader->hash_size)
		if (!cursor_take(&reader->rest, 4, &name) || name.data[0] > 'Z' ||
		    !cursor_vector(&reader->rest, 4, &body))
			return false;
	return true;
}

static const char *version_of(const struct reader *reader, struct buffer *text)
{
	buffer_printf(text, "%o ", reader->mode);
	text_add_hex(text, reader->object);
	buffer_add_text(text, " 0");
	return buffer_text(text);
}

/* Returns whether another entry follows. */
static bool visit_removed(struct reader *old, git_change_visitor *visit, void *context)
{
	auto_buffer struct buffer before = { 0 };

	visit(context, buffer_text(&old->path), version_of(old, &before), "");
	return next_entry(old);
}

/* Git sorts the entries by path. In any other order some count as added that are not. */
bool git_index_compare(struct cursor old, struct cursor new, size_t hash_size,
		       git_change_visitor *visit, void *context)
{
	auto_with(reader_free) struct reader first = { old, old, hash_size },
					     second = { new, new, hash_size };
	bool has_old = read_header(&first) && next_entry(&first);

	if (!read_header(&second))
		return true;
	while (next_entry(&second)) {
		auto_buffer struct buffer before = { 0 }, after = { 0 };
		const char *path = buffer_text(&second.path);
		int order = 1;

		while (has_old && (order = strcmp(buffer_text(&first.path), path)) < 0)
			has_old = visit_removed(&first, visit, context);
		if (order || first.mode != second.mode ||
		    !cursor_equal(first.object, second.object))
			visit(context, path, order ? "" : version_of(&first, &before),
			      version_of(&second, &after));
		if (!order)
			has_old = next_entry(&first);
	}
	while (has_old)
		has_old = visit_removed(&first, visit, context);
	return is_whole(&second);
}

bool git_is_index(const char *path)
{
	return strcasecmp(basename(path), "index") == 0 ||
	       strncasecmp(basename(path), "sharedindex.", strlen("sharedindex.")) == 0;
}

size_t git_hash_size(const char *folder)
{
	auto_free char *format =
		git_read_value(folder, git_has(folder, "commondir") ? "../../config" : "config",
			       "extensions.objectformat");

	return git_same_value(format, "sha256") ? GIT_SHA256_SIZE : GIT_SHA1_SIZE;
}

void git_list_indexes(const char *folder, struct strings *paths)
{
	auto_with(strings_free) struct strings all = { 0 };

	git_list(folder, NULL, &all);
	if (!all.count && git_has(folder, "index"))
		strings_take(&all, path_join(folder, "index"));
	for (size_t i = 0; i < all.count; i++)
		if (git_is_index(all.items[i]))
			strings_add(paths, all.items[i]);
}

bool git_index_file_is_forged(const char *folder, const char *file)
{
	auto_buffer struct buffer index = { 0 };

	if (!git_read_up_to(file, INDEX_MAX, &index))
		return errno != EINVAL;
	return git_index_is_forged(buffer_view(&index), git_hash_size(folder));
}
