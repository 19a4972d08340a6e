/* The signatures are those of the examples in AWS's references for S3 and IAM. */
#include "tests/unit/unit.h"

#include "gateway/worker/aws/chunks.h"

#define S3_SECRET "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"
#define S3_TIME 1369353600
#define EMPTY "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
#define S3_FIELDS "Host: examplebucket.s3.amazonaws.com\r\n"

static struct aws_signer sign(const char *secret, time_t now, const char *scope, const char *head)
{
	const struct aws_keys keys = { cursor_of_text("ID"), cursor_of_text(secret) };
	struct aws_claim claim = { .s3 = scope[0] == 's', .payload = EMPTY };
	auto_buffer struct buffer out = { 0 };
	struct aws_signer signer;

	snprintf(claim.scope, sizeof(claim.scope), "%s", scope);
	aws_sign_head(&signer, &keys, &claim, now, cursor_of_text(head), &out);
	assert_non_null(cursor_find(buffer_view(&out), signer.last.text));
	return signer;
}

TEST(heads_get_the_published_signatures)
{
	assert_string_equal(sign(S3_SECRET, S3_TIME, "s3/us-east-1",
				 "GET /?lifecycle HTTP/1.1\r\n" S3_FIELDS "\r\n")
				    .last.text,
			    "fea454ca298b7da1c68078a5d1bdbfbbe0d65c699e0f91ac7a200a0136783543");
	assert_string_equal(sign(S3_SECRET, S3_TIME, "s3/us-east-1",
				 "GET https://examplebucket.s3.amazonaws.com?prefix=J&max-keys=2 "
				 "HTTP/1.1\r\n" S3_FIELDS "\r\n")
				    .last.text,
			    "34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7");
	assert_string_equal(
		sign("wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY", 1440938160, "iam/us-east-1",
		     "GET /a/..//?Action=ListUsers&Version=2010-05-08 HTTP/1.1\r\n"
		     "Host: iam.amazonaws.com\r\n"
		     "Content-Type: application/x-www-form-urlencoded;  charset=utf-8\r\n\r\n")
			.last.text,
		"5d672d79c15b13162d9279b0855cfba6789a8edb4c82c400e06b5924a6f2b5d7");
}

TEST(chunks_get_the_published_signatures_byte_by_byte)
{
	static const struct {
		size_t size;
		const char *signature;
	} parts[] = {
		{ 65536, "ad80c730a21e5b8d04586a2213dd63b9a0e99e0e2307b0ade35a65485a288648" },
		{ 1024, "0055627c9e194cb4542bae2aa5492e3c1575bbb81b612b7d234b86a503ef5497" },
		{ 0, "b6c6ea8a5354eaf15b3cb7646744f4275b71ea724fed81ceb9323e279d449df9" },
	};
	auto_with(aws_chunks_free) struct aws_chunks chunks = { sign(
		S3_SECRET, S3_TIME, "s3/us-east-1", "PUT / HTTP/1.1\r\n" S3_FIELDS "\r\n") };
	auto_buffer struct buffer in = { 0 }, wanted = { 0 }, out = { 0 };

	strcpy(chunks.signer.last.text,
	       "4f232c4386841ef735655705268965c44a0e4690baa4adea153f7db9fa80a0a9");
	for (size_t i = 0; i < 2 * ARRAY_SIZE(parts); i++) {
		struct buffer *body = i % 2 ? &in : &wanted;

		buffer_printf(body, "%zx;chunk-signature=%s\r\n", parts[i / 2].size,
			      i % 2 ? EMPTY : parts[i / 2].signature);
		for (size_t j = 0; j < parts[i / 2].size; j++)
			buffer_add_text(body, "a");
		buffer_add_text(body, "\r\n");
	}
	for (size_t i = 0; i < in.size; i++)
		assert_true(aws_chunks_add(&chunks, cursor_of(buffer_view(&in).data + i, 1), &out));
	assert_true(aws_chunks_are_complete(&chunks));
	assert_string_equal(buffer_text(&out), buffer_text(&wanted));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(heads_get_the_published_signatures),
		cmocka_unit_test(chunks_get_the_published_signatures_byte_by_byte),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
