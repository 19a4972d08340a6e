/*
 * Fills in page.html. Nothing from a log becomes markup: the data is JSON in which no < is left,
 * page.js puts it in text nodes, and the page's content security policy lets only our own style and
 * script run, by their hashes, and nothing load.
 */
#include <openssl/evp.h>

#include "base/embed.h"
#include "gateway/tools/log/report/report.h"

extern const char page_html[], page_css[], page_js[];
EMBED(page_html, "gateway/tools/log/report/page.html");
EMBED(page_css, "gateway/tools/log/report/page.css");
EMBED(page_js, "gateway/tools/log/report/page.js");

static void print_hash(FILE *out, const char *text)
{
	uint8_t digest[SIGNATURE_DIGEST_SIZE], base64[2 * SIGNATURE_DIGEST_SIZE];

	signature_digest(cursor_of_text(text), digest);
	EVP_EncodeBlock(base64, digest, sizeof(digest));
	fprintf(out, "sha256-%s", base64);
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

void report_print_page(FILE *out, const json_t *data, const char *fallback)
{
	struct cursor rest = cursor_of_text(page_html), markup, slot;
	auto_buffer struct buffer json = { 0 };

	json_add_printable(&json, data);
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
			print_inert(out, buffer_text(&json), true);
		else if (cursor_is(slot, "fallback"))
			print_inert(out, fallback, false);
	}
}
