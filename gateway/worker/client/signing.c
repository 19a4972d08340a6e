#include "gateway/worker/client/signing.h"

#include "gateway/http/request.h"
#include "gateway/worker/aws/chunks.h"
#include "gateway/worker/client/body_filter.h"
#include "gateway/worker/client/error_response.h"
#include "gateway/worker/client/request.h"
#include "gateway/worker/secrets/echo.h"

struct signing_filter {
	struct body_filter filter;
	struct signing signing;
	struct buffer asked, query, body; /* as the client sent them, of a request that waits */
	struct aws_chunks chunks;
};

static const struct denial minting = { REASON_SECRET_MISUSE,
				       .detail = "the answer would hold real credentials" };
static const struct denial too_large = {
	REASON_LIMIT, .limit = "signed_body",
	.detail = "outside S3, the bodies that wait to be signed may have 96 MiB together"
};

static void keep_one_use(struct placeholders *found, struct secret_use use)
{
	size_t kept = 0;

	for (size_t i = 0; i < found->count; i++)
		if (found->uses[i].number != use.number)
			found->uses[kept++] = found->uses[i];
	found->uses = mem_resize(found->uses, kept + 1, sizeof(use));
	found->uses[kept] = use;
	found->count = kept + 1;
	found->in_query &= ~((secret_set)1 << use.number);
	for (size_t i = 0; i < ARRAY_SIZE(found->in_value); i++)
		found->in_value[i] &= ~((secret_set)1 << use.number);
}

void signing_read(struct signing *signing, const struct flow *flow,
		  const struct http_request *request, struct placeholders *found)
{
	const struct secrets *secrets = flow->proxy->secrets;

	if (!sigv4_is_required(&flow->proxy->judge, flow->to))
		return;
	signing->not_signed = aws_claim_read(request, &signing->claim);
	if (signing->not_signed)
		return;
	for (unsigned int i = 0; secrets && i < secrets->count; i++) {
		const struct secret *secret = &secrets->items[i];

		if (!secret->is_sigv4 || strcmp(secret->placeholder, signing->claim.key_id) != 0)
			continue;
		signing->secret = secret;
		keep_one_use(found,
			     (struct secret_use){ secret->name, i, .scope = signing->claim.scope });
		return;
	}
	signing->not_signed = "the request is signed with other keys";
}

bool signing_awaits_body(const struct signing *signing)
{
	return signing->secret && (signing->claim.form || !*signing->claim.payload);
}

struct denial signing_check(const struct signing *signing, const struct http_request *request,
			    bool is_push)
{
	if (is_push)
		return (struct denial){ REASON_BAD_REQUEST,
					.detail = "a request that push= narrows cannot be signed" };
	if (signing->claim.mints)
		return minting;
	if (http_is_compressed(&request->head))
		return (struct denial){ REASON_BAD_REQUEST,
					.detail = "a body in a transfer coding cannot be signed" };
	if (signing_awaits_body(signing) && request->head.length > BODY_FILTER_WHOLE_MAX)
		return too_large;
	return (struct denial){ REASON_NONE };
}

/* In the same turn as its verdict, so the keys are those that were judged fit. */
static void sign_head(struct signing_filter *own, struct conn *conn)
{
	auto_buffer struct buffer plain = { 0 };
	struct aws_keys keys;

	if (!aws_keys_split(cursor_of_text(own->signing.secret->value), &keys))
		abort();
	buffer_move(&plain, &conn->exchange->head);
	aws_sign_head(&own->chunks.signer, &keys, &own->signing.claim, time(NULL),
		      buffer_view(&plain), &conn->exchange->head);
	echo_note_signature(conn->exchange->echo, own->chunks.signer.last.text);
	own->filter.holds_head = false;
}

static struct denial check_body(struct signing_filter *own)
{
	struct aws_claim *claim = &own->signing.claim;
	const char *fault = NULL;

	if (claim->form)
		fault = aws_claim_check_form(claim, buffer_view(&own->query),
					     buffer_view(&own->body));
	if (fault)
		return (struct denial){ REASON_OTHER_CREDENTIALS, .detail = fault };
	return claim->mints ? minting : (struct denial){ REASON_NONE };
}

static bool take_whole(struct signing_filter *own, struct conn *conn, struct cursor data, bool last,
		       struct buffer *out)
{
	struct aws_claim *claim = &own->signing.claim;
	struct settlement settlement = { buffer_view(&own->asked) };
	bool fits = body_filter_make_room(&own->filter, data.size);

	if (fits && !last) {
		buffer_add_cursor(&own->body, data);
		return true;
	}
	settlement.denial = fits ? check_body(own) : too_large;
	if (!request_settle(conn, &settlement))
		return false;
	if (settlement.denial.reason) {
		buffer_free(&own->body);
		body_filter_give_room_back(&own->filter);
		return !error_response_denial(conn, &settlement.denial, NULL);
	}
	if (!*claim->payload)
		memcpy(claim->payload, aws_digest(buffer_view(&own->body)).text,
		       sizeof(claim->payload));
	sign_head(own, conn);
	buffer_move(out, &own->body);
	return true;
}

static bool take(struct body_filter *filter, struct conn *conn, struct cursor data, bool last,
		 struct buffer *out)
{
	struct signing_filter *own = (struct signing_filter *)filter;

	if (filter->holds_head) {
		if (!take_whole(own, conn, data, last, out))
			return false;
	} else if (!own->signing.claim.signed_chunks) {
		buffer_add_cursor(out, data);
	} else if (!aws_chunks_add(&own->chunks, data, out) ||
		   (last && !aws_chunks_are_complete(&own->chunks))) {
		return !request_refuse_malformed(
			conn, "the signed chunks are malformed, or one is over 4 MiB");
	}
	filter->held = own->asked.capacity + own->query.capacity + own->chunks.held.capacity;
	return true;
}

static void release(struct body_filter *filter)
{
	struct signing_filter *own = (struct signing_filter *)filter;

	buffer_free(&own->asked);
	buffer_free(&own->query);
	buffer_free(&own->body);
	aws_chunks_free(&own->chunks);
	free(own);
}

void signing_queue_head(const struct signing *signing, struct conn *conn,
			const struct http_request *request, struct cursor head)
{
	struct signing_filter *own = mem_alloc(sizeof(*own));

	own->filter =
		(struct body_filter){ take, release, .holds_head = signing_awaits_body(signing) };
	own->signing = *signing;
	own->chunks.has_trailer = signing->claim.signed_trailer;
	conn->exchange->filter = &own->filter;
	exchange_queue_head(conn, request, head);
	if (signing->claim.stored &&
	    __builtin_popcount(conn->exchange->echo->masker.secrets) == 1 &&
	    (cursor_is(request->method, "GET") || cursor_is(request->method, "HEAD"))) {
		buffer_free(&conn->exchange->head);
		echo_request_object(conn->exchange->echo, head, &conn->exchange->head);
	}
	if (!own->filter.holds_head) {
		sign_head(own, conn);
		return;
	}
	buffer_add_cursor(&own->asked, request->head.bytes);
	buffer_add_cursor(&own->query, request->query);
}
