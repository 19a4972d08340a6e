#include "gateway/worker/secrets/grpc.h"

#include <arpa/inet.h>
#include <sys/param.h>

#define COMPRESSED 0x01
/* With the marks of Connect's last message, and of gRPC-Web's trailers. */
#define KNOWN_FLAGS (COMPRESSED | 0x02 | 0x80)

static enum parse refuse(const char **problem, const char *why)
{
	*problem = why;
	return PARSE_INVALID;
}

static void write_prefix(uint8_t flags, size_t size, struct buffer *out)
{
	buffer_add(out, &flags, 1);
	buffer_add(out, &(uint32_t){ htonl((uint32_t)size) }, sizeof(uint32_t));
}

static enum parse begin_message(struct grpc *grpc, struct masker *masker, struct cursor *in,
				struct buffer *out, const char **problem)
{
	struct cursor rest = *in;

	if (!cursor_u8(&rest, &grpc->flags) || !cursor_number(&rest, 4, &grpc->left))
		return PARSE_MORE;
	if (grpc->flags & ~KNOWN_FLAGS)
		return refuse(problem, "the response is not made of gRPC messages");
	if (grpc->flags & COMPRESSED && !grpc->decoder.count)
		return refuse(problem,
			      "a gRPC message is in a coding that cannot be checked for secrets");
	/* In a body that is not what it claims to be, a value may begin in the length. */
	if (!(grpc->flags & COMPRESSED))
		masker_add(masker, cursor_of(in->data, in->size - rest.size), out);
	grpc->in_message = true;
	*in = rest;
	return PARSE_DONE;
}

static enum parse end_message(struct grpc *grpc, struct masker *masker, struct buffer *out,
			      const char **problem)
{
	if (!decoder_is_complete(&grpc->decoder))
		return refuse(problem, "the response's compressed data is cut short");
	masker_finish(masker, grpc->flags & COMPRESSED ? &grpc->inflated : out);
	if (grpc->flags & COMPRESSED) {
		write_prefix(grpc->flags & (uint8_t)~COMPRESSED, grpc->inflated.size, out);
		buffer_move(out, &grpc->inflated);
	}
	grpc->in_message = false;
	return PARSE_DONE;
}

static enum parse continue_message(struct grpc *grpc, struct masker *masker, struct cursor *in,
				   struct buffer *out, const char **problem)
{
	auto_buffer struct buffer decoded = { 0 };
	enum parse parse = decoder_step(&grpc->decoder, &decoded);
	struct cursor piece;

	if (parse == PARSE_INVALID)
		return refuse(problem, "the response's compressed data is damaged");
	if (grpc->inflated.size + masker->held.size + decoded.size > GRPC_INFLATED_MAX)
		return refuse(problem, "a compressed gRPC message holds more than 4 MiB");
	if (parse == PARSE_DONE) {
		masker_add(masker, buffer_view(&decoded), &grpc->inflated);
		return PARSE_DONE;
	}
	if (!grpc->left)
		return end_message(grpc, masker, out, problem);
	if (!in->size || !cursor_take(in, MIN(in->size, grpc->left), &piece))
		return PARSE_MORE;
	grpc->left -= (uint32_t)piece.size;
	if (grpc->flags & COMPRESSED)
		decoder_feed(&grpc->decoder, piece);
	else
		masker_add(masker, piece, out);
	return PARSE_DONE;
}

enum parse grpc_step(struct grpc *grpc, struct masker *masker, struct buffer *out,
		     const char **problem)
{
	struct cursor in = buffer_view(&grpc->in);
	enum parse parse = grpc->in_message ? continue_message(grpc, masker, &in, out, problem)
					    : begin_message(grpc, masker, &in, out, problem);

	buffer_consume(&grpc->in, grpc->in.size - in.size);
	return parse;
}

bool grpc_is_complete(const struct grpc *grpc)
{
	return !grpc->in_message && !grpc->in.size;
}

size_t grpc_held(const struct grpc *grpc)
{
	return grpc ? grpc->in.capacity + decoder_held(&grpc->decoder) + grpc->inflated.size : 0;
}

void grpc_free(struct grpc *grpc)
{
	if (!grpc)
		return;
	buffer_free(&grpc->in);
	decoder_free(&grpc->decoder);
	buffer_free(&grpc->inflated);
	free(grpc);
}
