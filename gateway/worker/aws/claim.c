#include "gateway/worker/aws/claim.h"

#include "base/ascii.h"
#include "base/percent.h"
#include "gateway/http/syntax.h"

#define PARAMETER_NAME_MAX 256

static const char second_credential[] = "the request holds another credential";

/* As a header or a parameter, each of these names a signer, or is a credential by itself. */
static const char *const credentials[] = {
	"authorization",	"x-amzn-authorization",	 "x-amz-credential",
	"x-amz-security-token", "x-amz-s3session-token", "x-amz-sso-bearer-token",
	"awsaccesskeyid",	"securitytoken",	 "x-goog-credential",
	"googleaccessid",
};

static const char *const presigning[] = {
	"X-Amz-Algorithm", "X-Amz-Credential",	  "X-Amz-Date",
	"X-Amz-Expires",   "X-Amz-SignedHeaders", "X-Amz-Signature",
};

static const char *const s3_services[] = { "s3", "s3express", "s3-outposts", "s3-object-lambda" };

/* Every other action of STS answers with credentials or a token. */
static const char *const harmless_actions[] = { "GetCallerIdentity", "GetAccessKeyInfo",
						"DecodeAuthorizationMessage" };

#define IS_AMONG(text, list, same) is_among(text, list, ARRAY_SIZE(list), same)

static bool is_among(struct cursor text, const char *const *list, size_t count,
		     bool (*same)(struct cursor text, const char *item))
{
	for (size_t i = 0; i < count; i++)
		if (same(text, list[i]))
			return true;
	return false;
}

bool aws_claim_is_presigning(struct cursor name)
{
	return IS_AMONG(name, presigning, cursor_is);
}

static bool is_service(const struct aws_claim *claim, const char *service)
{
	struct cursor scope = cursor_of_text(claim->scope);

	return http_accept_nocase(&scope, service) && cursor_accept(&scope, "/");
}

/* What the parameters of a query or a form come to, in the most generous reading. */
struct parameters {
	size_t credentials, actions, harmless_actions;
	struct cursor algorithm, credential; /* of a presigned URL */
	bool session;
};

static void read_parameters(struct cursor text, struct parameters *found)
{
	bool after_semicolon = false;

	do {
		struct cursor value = cursor_before(&text, "&;"), raw;
		uint8_t decoded[PARAMETER_NAME_MAX];
		struct cursor name = { decoded };
		bool is_whole = !after_semicolon;

		after_semicolon = text.size && text.data[0] == ';';
		if (!cursor_split(&value, '=', &raw) || raw.size > sizeof(decoded))
			continue;
		name.size = percent_decode(raw, PERCENT_FULLY, decoded);
		found->credentials += IS_AMONG(name, credentials, http_name_is);
		found->session |= cursor_is_nocase(name, "session");
		if (cursor_is_nocase(name, "Action") || cursor_is_nocase(name, "Operation")) {
			found->actions++;
			found->harmless_actions += IS_AMONG(value, harmless_actions, cursor_is);
		}
		/* Only what every server takes for a parameter can be taken out again. */
		if (!is_whole || after_semicolon)
			continue;
		if (cursor_is(raw, "X-Amz-Algorithm"))
			found->algorithm = value;
		if (cursor_is(raw, "X-Amz-Credential"))
			found->credential = value;
	} while (cursor_skip(&text, 1));
}

static bool copy_text(struct cursor text, char *to, size_t room)
{
	return text.size < room && !memchr(text.data, 0, text.size) &&
	       (to[text.size] = 0, cursor_copy(&text, to, text.size));
}

/* KEY_ID/DATE/REGION/SERVICE/aws4_request */
static bool read_credential(struct cursor text, struct aws_claim *claim)
{
	auto_buffer struct buffer scope = { 0 };
	struct cursor id, date, region, service;

	if (!cursor_until(&text, '/', &id) || !cursor_until(&text, '/', &date) ||
	    !cursor_until(&text, '/', &region) || !cursor_until(&text, '/', &service) ||
	    !cursor_is(text, "aws4_request"))
		return false;
	buffer_add_cursor(&scope, service);
	buffer_add_text(&scope, "/");
	buffer_add_cursor(&scope, region);
	claim->s3 = IS_AMONG(service, s3_services, cursor_is);
	claim->stored = claim->s3 && !cursor_is(service, "s3-object-lambda");
	return sigv4_is_scope(buffer_view(&scope), false) &&
	       copy_text(buffer_view(&scope), claim->scope, sizeof(claim->scope)) &&
	       copy_text(id, claim->key_id, sizeof(claim->key_id));
}

static bool read_authorization(struct cursor value, struct aws_claim *claim)
{
	struct cursor element;

	if (!cursor_accept(&value, AWS_ALGORITHM " "))
		return false;
	while (http_next_element(&value, &element))
		if (cursor_accept(&element, "Credential="))
			return read_credential(element, claim);
	return false;
}

static bool read_presigned(const struct parameters *query, struct aws_claim *claim)
{
	uint8_t decoded[3 * (sizeof(claim->key_id) + sizeof(claim->scope))];

	return cursor_is(query->algorithm, AWS_ALGORITHM) && query->credential.size &&
	       query->credential.size <= sizeof(decoded) &&
	       read_credential(
		       cursor_of(decoded, percent_decode(query->credential, PERCENT_ONCE, decoded)),
		       claim);
}

static bool read_payload(struct cursor value, struct aws_claim *claim)
{
	struct cursor rest = value;

	claim->signed_trailer = cursor_is(value, "STREAMING-" AWS_ALGORITHM "-PAYLOAD-TRAILER");
	claim->signed_chunks =
		claim->signed_trailer || cursor_is(value, "STREAMING-" AWS_ALGORITHM "-PAYLOAD");
	return (claim->signed_chunks || cursor_is(value, "UNSIGNED-PAYLOAD") ||
		cursor_is(value, "STREAMING-UNSIGNED-PAYLOAD-TRAILER") ||
		cursor_span(&rest, ascii_is_hex).size == AWS_HEX_SIZE) &&
	       copy_text(value, claim->payload, sizeof(claim->payload));
}

/* What the fields of a head come to. */
struct fields {
	size_t credentials, payloads;
	struct cursor authorization, payload;
	bool multipart, urlencoded, coded, targeted;
};

static void read_fields(const struct http_head *head, struct fields *found)
{
	for (size_t i = 0; i < head->field_count; i++) {
		struct cursor name = head->fields[i].name, value = head->fields[i].value;

		found->credentials += IS_AMONG(name, credentials, http_name_is);
		found->coded |= http_name_is(name, "content-encoding");
		found->targeted |= http_name_is(name, "x-amz-target");
		if (cursor_is_nocase(name, "authorization"))
			found->authorization = value;
		if (cursor_is_nocase(name, "x-amz-content-sha256") && !found->payloads++)
			found->payload = value;
		if (http_name_is(name, "content-type")) {
			auto_buffer struct buffer type = { 0 };

			http_add_folded(&type, value);
			found->multipart |= cursor_find(buffer_view(&type), "/form-data") != NULL;
			found->urlencoded |= cursor_find(buffer_view(&type), "urlencoded") != NULL;
		}
	}
}

/* S3 Express's CreateSession, and GetDataAccess of S3's access grants. */
static bool s3_mints(const struct http_request *request, const struct parameters *query)
{
	auto_buffer struct buffer path = { 0 };

	http_add_folded(&path, request->path);
	return query->session || cursor_find(buffer_view(&path), "accessgrantsinstance/dataaccess");
}

/*
 * An upload by form has its keys in the body, and is a POST to a bucket. Only by `?uploads` does S3
 * take that type for an object's own, and then there is no body.
 */
static bool is_form_upload(const struct http_request *request, const struct fields *fields,
			   const struct aws_claim *claim)
{
	return fields->multipart && !cursor_is(request->method, "PUT") &&
	       (request->head.length || request->head.framing != HTTP_SIZED) &&
	       !is_service(claim, "execute-api");
}

const char *aws_claim_read(const struct http_request *request, struct aws_claim *claim)
{
	struct cursor text = request->query;
	struct parameters query = { 0 };
	struct fields fields = { 0 };
	bool sts;

	*claim = (struct aws_claim){ 0 };
	cursor_accept(&text, "?");
	read_parameters(text, &query);
	read_fields(&request->head, &fields);
	if (!fields.credentials && !query.credentials)
		return "the request is not signed";
	if (fields.credentials + query.credentials > 1)
		return second_credential;
	if (!read_authorization(fields.authorization, claim) && !read_presigned(&query, claim))
		return "the request is not signed with " AWS_ALGORITHM;
	if (is_form_upload(request, &fields, claim))
		return "an upload by form brings keys of its own";
	if (fields.payloads > 1 || (fields.payloads && !read_payload(fields.payload, claim)))
		return "the body is signed in a way that outgate cannot sign again";
	if (claim->s3 && !fields.payloads)
		strcpy(claim->payload, "UNSIGNED-PAYLOAD");
	sts = is_service(claim, "sts");
	claim->form = sts || (!claim->s3 && fields.urlencoded);
	if (claim->form && claim->signed_chunks)
		return "a form cannot be signed in chunks";
	claim->mints = claim->s3 ? s3_mints(request, &query)
				 : sts && (fields.targeted || fields.coded ||
					   !cursor_is(request->path, "/"));
	return NULL;
}

const char *aws_claim_check_form(struct aws_claim *claim, struct cursor query, struct cursor body)
{
	struct parameters found = { 0 };

	read_parameters(body, &found);
	if (found.credentials)
		return second_credential;
	cursor_accept(&query, "?");
	read_parameters(query, &found);
	claim->mints |= is_service(claim, "sts") &&
			(!found.actions || found.harmless_actions < found.actions);
	return NULL;
}
