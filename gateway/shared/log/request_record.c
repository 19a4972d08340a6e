#include "gateway/shared/log/request_record.h"

#include <sys/param.h>

#include "gateway/http/request.h"

#define HOST_LOGGED 512
#define REFS_SIZE_LOGGED 16384

static struct cursor cut(struct cursor text, size_t most)
{
	return cursor_of(text.data, MIN(text.size, most));
}

void request_record_path(struct record *record, struct cursor path)
{
	if (path.size)
		record_bytes(record, "path", cut(path, REQUEST_PATH_LOGGED));
	if (path.size > REQUEST_PATH_LOGGED)
		record_number(record, "path_bytes", path.size);
}

void request_record_target(struct record *record, const struct http_request *request,
			   const struct destination *to)
{
	const struct cursor *host = http_other_host(request, to);

	request_record_path(record, request->path);
	if (request->query.size)
		record_number(record, "query_bytes", request->query.size - 1);
	if (host)
		record_bytes(record, "host_header", cut(*host, HOST_LOGGED));
}

static void record_list(struct record *record, const char *key, const struct strings *list)
{
	if (!list->count)
		return;
	record_begin_array(record, key);
	for (size_t i = 0; i < list->count; i++)
		record_item_text(record,
				 cut(cursor_of_text(list->items[i]), REQUEST_OVERRIDE_LOGGED));
	record_end_array(record);
}

/* The one that was refused is always among them. */
void request_record_refs(struct record *record, const struct strings *refs, const char *refused)
{
	size_t count = 0, size = 0;

	while (refs && count < MIN(refs->count, REQUEST_REFS_LOGGED) && size < REFS_SIZE_LOGGED)
		size += strlen(refs->items[count++]);
	if (!count)
		return;
	record_begin_array(record, "refs");
	for (size_t i = 0; i < count; i++) {
		const char *ref = refused && i + 1 == count ? refused : refs->items[i];

		refused = ref == refused ? NULL : refused;
		record_item_text(record, cursor_of_text(ref));
	}
	record_end_array(record);
	if (count < refs->count)
		record_number(record, "ref_count", refs->count);
}

void request_record_overrides(struct record *record, const struct overrides *overrides,
			      const struct judged_request *refused)
{
	auto_buffer struct buffer reading = { 0 };

	record_list(record, "override_methods", &overrides->methods);
	record_list(record, "override_paths", &overrides->paths);
	if (!refused)
		return;
	buffer_add_cursor(&reading, cut(refused->method, HTTP_METHOD_MAX));
	buffer_add_text(&reading, " ");
	buffer_add_cursor(&reading, cut(refused->path, REQUEST_OVERRIDE_LOGGED));
	record_bytes(record, "refused_as", buffer_view(&reading));
}
