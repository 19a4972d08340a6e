#include <inttypes.h>

#include "gateway/tools/log/read/read.h"

#define KNOWN_FORMAT 1

static void add_count(struct buffer *out, const char *before, uint64_t count, const char *noun)
{
	buffer_printf(out, "%s%" PRIu64 " %s%s", before, count, noun, log_plural(count));
}

struct error log_tally_format(const struct log_tally *tally)
{
	auto_buffer struct buffer out = { 0 };
	struct error line;

	add_count(&out, "read ", tally->records, "record");
	add_count(&out, " in ", tally->files, "file");
	add_count(&out, "; skipped ", tally->skipped_lines, "line");
	if (tally->skipped_lines)
		buffer_printf(&out, ", the first at %s", tally->first_skipped.text);
	if (tally->repeats)
		add_count(&out, "; dropped ", tally->repeats, "repeat");
	if (tally->late)
		add_count(&out, "; could not put in order ", tally->late, "record");
	if (tally->other_files)
		add_count(&out, "; ignored ", tally->other_files, "other file");
	if (tally->unreadable_files)
		add_count(&out, "; could not read ", tally->unreadable_files, "file");
	error_format(&line, "%s", buffer_text(&out));
	return line;
}

int log_tally_check(const struct log_tally *tally, struct error *err)
{
	if (tally->unreadable_files)
		return error_set(err, "%s", tally->first_unreadable.text);
	if (tally->newest_format > KNOWN_FORMAT)
		return error_set(err,
				 "a log has format %" PRIu64
				 ", which may have been misread; upgrade outgate",
				 tally->newest_format);
	if (!tally->files)
		return error_set(err, "nothing was read: there is no log file there");
	if (!tally->records)
		return error_set(err,
				 "nothing was read: no line is a record; a log is JSON Lines in "
				 "UTF-8, plain or gzipped");
	return 0;
}

json_t *log_tally_json(const struct log_tally *tally)
{
	return mem_check(json_pack("{sI sI sI sI sI}", "files", (json_int_t)tally->files, "records",
				   (json_int_t)tally->records, "skipped_lines",
				   (json_int_t)tally->skipped_lines, "unreadable_files",
				   (json_int_t)tally->unreadable_files, "other_files",
				   (json_int_t)tally->other_files));
}
