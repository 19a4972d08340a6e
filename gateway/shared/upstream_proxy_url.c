#include "gateway/shared/upstream_proxy_url.h"

#include <openssl/evp.h>

#include "base/memory.h"
#include "base/percent.h"
#include "policy/terms/address_class.h"

#define USAGE "write it like http://proxy.example:3128 or http://USER:PASSWORD@proxy.example:3128"

/* RFC 7617 section 2 */
static char *encode_credentials(struct cursor userinfo)
{
	auto_buffer struct buffer plain = { 0 };
	char *encoded;

	plain.size =
		percent_decode(userinfo, PERCENT_ONCE, buffer_reserve(&plain, userinfo.size + 1));
	if (!memchr(userinfo.data, ':', userinfo.size))
		buffer_add_text(&plain, ":");
	encoded = mem_alloc(plain.size * 4 / 3 + 5);
	EVP_EncodeBlock((uint8_t *)encoded, plain.memory, (int)plain.size);
	explicit_bzero(plain.memory, plain.size);
	return encoded;
}

int upstream_proxy_parse_url(struct cursor url, struct upstream_proxy_plan *plan, struct error *err)
{
	struct cursor userinfo = { 0 }, authority;
	const uint8_t *at;

	if (cursor_accept(&url, "https://"))
		return error_set(err, "--upstream-proxy cannot speak TLS to the proxy; " USAGE);
	if (!cursor_accept(&url, "http://") && cursor_find(url, "://"))
		return error_set(err, "--upstream-proxy takes only an HTTP proxy; " USAGE);
	at = memrchr(url.data, '@', url.size);
	if ((at &&
	     (!cursor_take(&url, (size_t)(at - url.data), &userinfo) || !cursor_skip(&url, 1))) ||
	    !cursor_split(&url, '/', &authority) || url.size ||
	    !destination_parse(authority, 80, &plan->proxy))
		return error_set(err, "--upstream-proxy is not the URL of a proxy; " USAGE);
	if (!plan->proxy.name.size &&
	    address_classify(&plan->proxy.address, NULL) == ADDRESS_METADATA)
		return error_set(err,
				 "--upstream-proxy is a metadata address, which is never dialled");
	plan->credentials = userinfo.size ? encode_credentials(userinfo) : NULL;
	return 0;
}

void upstream_proxy_forget(struct upstream_proxy_plan *plan)
{
	if (plan->credentials)
		explicit_bzero(plan->credentials, strlen(plan->credentials));
	free(take_pointer(&plan->credentials));
}
