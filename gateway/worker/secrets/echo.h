/*
 * The check of one HTTP/1.x exchange with a host that is sent secrets, and so may repeat them. The
 * request is changed to ask only for what can be checked (echo_request.c). The response is masked
 * and framed anew (echo_head.c, echo_body.c). Does no I/O.
 *
 *	server's framing --> decoder --> masker --> the client's range --> client's framing
 */
#pragma once

#include "gateway/http/http.h"
#include "gateway/worker/secrets/decoder.h"
#include "gateway/worker/secrets/grpc.h"
#include "gateway/worker/secrets/range.h"
#include "gateway/worker/secrets/websocket.h"

/* A body up to this size is read whole, if that is the only way to know its new length. */
#define ECHO_GATHER_MAX 65536

/* How the client gets the body. */
enum echo_framing {
	ECHO_SAME_LENGTH, /* the head has promised a length */
	ECHO_GATHERED, /* the head waits for the length */
	ECHO_CHUNKED,
	ECHO_UNTIL_CLOSE,
	ECHO_WEBSOCKET,
};

/* The owner sets masker.needles and masker.secrets, and zeroes the rest. */
struct echo {
	struct masker masker;
	const char *problem; /* after a refusal: a fixed phrase */

	struct needle signature; /* that outgate made for the request */
	bool asks_for_object;
	bool verbatim; /* the body is such an object, and passes unread */

	bool old_client; /* HTTP/1.0, which has no chunks */
	struct range range;
	size_t margin; /* as it was asked for; a secret may have changed since */

	struct http_body body;
	bool until_close; /* the server's framing */
	struct decoder decoder;
	struct grpc *grpc; /* NULL unless the body is made of its messages */
	enum echo_framing framing;
	bool partial; /* then the server's body is `expected` bytes: `skip`, `pass` and a margin */
	uint64_t expected, skip, pass;
	struct buffer head, gathered, trailers;
	struct websocket websocket;
	bool finished;
};

enum echo_step {
	ECHO_AGAIN,
	ECHO_NEEDS_INPUT,
	ECHO_DONE,
	ECHO_MALFORMED, /* its chunks are */
	ECHO_UNCHECKABLE, /* see `problem` */
};

/* `head` is a sound request's. Appends it as it is to leave. */
void echo_request(struct echo *echo, struct cursor head, struct buffer *out);

/*
 * In place of that, for a download from S3 where the host gets no secret but its AWS keys. An
 * object was stored before the request, and the secret key is never sent. So a range needs no
 * margins, and the object passes byte for byte, in whatever coding it was stored.
 */
void echo_request_object(struct echo *echo, struct cursor head, struct buffer *out);

/* Masks the signature too, with which someone else could repeat the request. */
void echo_note_signature(struct echo *echo, const char *signature);

/*
 * For each head of the response, interim ones too. Appends what can pass by now. False, with
 * nothing appended, if the response cannot be checked.
 */
must_check bool echo_head(struct echo *echo, const struct http_response *response, bool to_head,
			  struct buffer *out);

/*
 * After the final head or a 101: does a bounded piece of work, consumes from `in` what it used, and
 * appends what can pass. `ended` says that nothing follows `in`; if it then still needs input, the
 * response was cut short.
 */
must_check enum echo_step echo_body(struct echo *echo, struct cursor *in, bool ended,
				    struct buffer *out);

/* For trailers that come after the body is done. */
void echo_trailers(struct echo *echo, struct cursor lines, struct buffer *out);

/* The memory in its buffers. */
size_t echo_held(const struct echo *echo);

void echo_free(struct echo *echo);
