/*
 * Fills in page/page.html. Nothing from a log becomes markup: the data is base64, or JSON in which
 * no < is left, the script puts it in text nodes, and the page's content security policy lets only
 * our own style and script run, by their hashes, and nothing load.
 */
#include <openssl/evp.h>
#include <sys/param.h>
#include <zlib.h>

#include "base/embed.h"
#include "gateway/tools/log/report/report.h"

/* A smaller block stays as it is, for grep and so that the page is drawn as it loads. */
#define DEFLATE_FROM 1000000

#define FOLDER "gateway/tools/log/report/page/"
#define SCRIPT(name) ".incbin \"" FOLDER name ".js\"\n"

extern const char page_html[], page_css[], page_js[];
EMBED(page_html, FOLDER "page.html");
EMBED(page_css, FOLDER "page.css");
EMBED_JOINED(page_js,
	     SCRIPT("text") SCRIPT("data") SCRIPT("view") SCRIPT("command") SCRIPT("widgets")
		     SCRIPT("filters") SCRIPT("findings") SCRIPT("timeline") SCRIPT("story")
			     SCRIPT("tables") SCRIPT("main"));

static void print_base64(FILE *out, struct cursor bytes)
{
	uint8_t text[4 * 1024 + 1];
	struct cursor piece;

	while (bytes.size && cursor_take(&bytes, MIN(bytes.size, 3 * 1024), &piece))
		fwrite(text, 1, (size_t)EVP_EncodeBlock(text, piece.data, (int)piece.size), out);
}

static void print_hash(FILE *out, const char *text)
{
	uint8_t digest[SIGNATURE_DIGEST_SIZE];

	signature_digest(cursor_of_text(text), digest);
	fputs("sha256-", out);
	print_base64(out, cursor_of(digest, sizeof(digest)));
}

/* Escapes < and &, for JSON or for HTML. */
static void print_inert(FILE *out, const char *text, bool json)
{
	while (*text) {
		size_t plain = strcspn(text, "<&");

		fwrite(text, 1, plain, out);
		text += plain;
		if (*text)
			fprintf(out, json ? "\\u%04x" : "&#%d;", *text++);
	}
}

/* A deflated block opens with a ~. */
static void print_block(FILE *out, struct buffer *block, bool json)
{
	uLongf size = compressBound(block->size);
	auto_free uint8_t *packed = block->size < DEFLATE_FROM ? NULL : mem_resize(NULL, size, 1);

	if (packed && compress2(packed, &size, buffer_view(block).data, block->size, 3) == Z_OK) {
		fputc('~', out);
		print_base64(out, cursor_of(packed, size));
	} else if (json) {
		print_inert(out, buffer_text(block), true);
	} else {
		print_base64(out, buffer_view(block));
	}
}

void report_print_page(FILE *out, struct report *report, const struct log_tally *tally,
		       const char *fallback)
{
	auto_buffer struct buffer json = { 0 }, tables = { 0 }, rows = { 0 };
	struct cursor rest = cursor_of_text(page_html), markup, slot;
	auto_json json_t *data = report_page_json(report, tally);

	json_add_printable(&json, data);
	row_index_write(&report->index, &report->summary, &tables, &rows);
	while (cursor_split(&rest, '$', &markup)) {
		fwrite(markup.data, 1, markup.size, out);
		if (!cursor_until(&rest, '$', &slot))
			break;
		if (cursor_is(slot, "style"))
			fputs(page_css, out);
		else if (cursor_is(slot, "script"))
			fputs(page_js, out);
		else if (cursor_is(slot, "style_hash"))
			print_hash(out, page_css);
		else if (cursor_is(slot, "script_hash"))
			print_hash(out, page_js);
		else if (cursor_is(slot, "data"))
			print_block(out, &json, true);
		else if (cursor_is(slot, "tables"))
			print_block(out, &tables, true);
		else if (cursor_is(slot, "rows"))
			print_block(out, &rows, false);
		else if (cursor_is(slot, "fallback"))
			print_inert(out, fallback, false);
	}
}
