#include "gateway/worker/secrets/decoder.h"

#define ZLIB_CONST
#include <zlib.h>

#include "base/memory.h"

/* zconf.h: the window, and about 7 kB. */
#define ZLIB_MEMORY ((1 << MAX_WBITS) + 8192)
#define GZIP_MAGIC 0x1f8b
#define GZIP_OR_ZLIB (MAX_WBITS + 32)
#define NO_WRAPPER (-MAX_WBITS)

struct inflater {
	z_stream zlib;
	struct buffer in;
	bool is_gzip;
	bool in_stream; /* between the start of a stream, or a gzip member, and its end */
	bool filled; /* its last piece, so it may have more without new input */
};

bool decoder_add_coding(struct decoder *decoder, struct cursor name)
{
	bool is_gzip = cursor_is_nocase(name, "gzip") || cursor_is_nocase(name, "x-gzip");
	struct inflater *inflater;

	/* The second tells how an object was uploaded, and some stores keep the label. */
	if (cursor_is_nocase(name, "identity") || cursor_is_nocase(name, "aws-chunked"))
		return true;
	if (decoder->count == DECODER_CODINGS_MAX ||
	    (!is_gzip && !cursor_is_nocase(name, "deflate")))
		return false;
	inflater = decoder->codings[decoder->count++] = mem_alloc(sizeof(*inflater));
	inflater->is_gzip = is_gzip;
	return inflateInit2(&inflater->zlib, GZIP_OR_ZLIB) == Z_OK;
}

void decoder_feed(struct decoder *decoder, struct cursor coded)
{
	buffer_add_cursor(&decoder->codings[decoder->count - 1]->in, coded);
}

/* RFC 9110 8.4.1.2: some servers send "deflate" without the header of RFC 1950 2.2. */
static int wrapper_of(const struct inflater *inflater, uint16_t start)
{
	bool is_zlib = (start & 0x8f00) == 0x0800 && start % 31 == 0;

	return inflater->is_gzip || is_zlib || start == GZIP_MAGIC ? GZIP_OR_ZLIB : NO_WRAPPER;
}

static enum parse inflate_piece(struct inflater *inflater, struct buffer *out)
{
	struct cursor in = buffer_view(&inflater->in), ahead = in;
	z_stream *zlib = &inflater->zlib;
	uint16_t start = 0;
	int result;

	if (inflater->in_stream ? !in.size && !inflater->filled : !cursor_u16(&ahead, &start))
		return PARSE_MORE;
	if (!inflater->in_stream && inflateReset2(zlib, wrapper_of(inflater, start)) != Z_OK)
		return PARSE_INVALID;
	zlib->next_in = in.data;
	zlib->avail_in = (uInt)in.size;
	zlib->next_out = buffer_reserve(out, DECODER_PIECE_SIZE);
	zlib->avail_out = DECODER_PIECE_SIZE;
	result = inflate(zlib, Z_SYNC_FLUSH);
	if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR)
		return PARSE_INVALID;
	out->size += DECODER_PIECE_SIZE - zlib->avail_out;
	buffer_consume(&inflater->in, in.size - zlib->avail_in);
	inflater->in_stream = result != Z_STREAM_END;
	inflater->filled = !zlib->avail_out;
	return PARSE_DONE;
}

/* A coding gets a new piece only once those after it have used up the last. */
enum parse decoder_step(struct decoder *decoder, struct buffer *out)
{
	enum parse parse = PARSE_MORE;

	for (size_t i = 0; i < decoder->count && parse == PARSE_MORE; i++)
		parse = inflate_piece(decoder->codings[i], i ? &decoder->codings[i - 1]->in : out);
	return parse;
}

bool decoder_is_complete(const struct decoder *decoder)
{
	for (size_t i = 0; i < decoder->count; i++)
		if (decoder->codings[i]->in_stream || decoder->codings[i]->in.size)
			return false;
	return true;
}

size_t decoder_held(const struct decoder *decoder)
{
	size_t held = 0;

	for (size_t i = 0; i < decoder->count; i++)
		held += ZLIB_MEMORY + decoder->codings[i]->in.capacity;
	return held;
}

void decoder_free(struct decoder *decoder)
{
	for (size_t i = 0; i < decoder->count; i++) {
		inflateEnd(&decoder->codings[i]->zlib);
		buffer_free(&decoder->codings[i]->in);
		free(decoder->codings[i]);
	}
	*decoder = (struct decoder){ 0 };
}
