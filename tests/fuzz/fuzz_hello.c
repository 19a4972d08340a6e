/* A ClientHello: no prefix contradicts the whole, and OpenSSL finds the name that we find. */
#include "tests/fuzz/fuzz.h"
#include "tests/unit/hello_openssl.h"

/* As a flow reads it: again only once `need` bytes are there. */
static enum parse trickle(struct cursor input, struct hello *hello)
{
	enum parse result = PARSE_MORE;

	for (size_t size = 0; result == PARSE_MORE && size <= input.size; size = hello->need) {
		result = hello_parse(cursor_of(input.data, size), hello);
		assert(result != PARSE_MORE ||
		       (hello->need > size && hello->need <= HELLO_WIRE_MAX));
	}
	return result;
}

static void fuzz(struct cursor input)
{
	struct hello whole, trickled;
	bool accepted = hello_parse(input, &whole) == PARSE_DONE;

	fuzz_must(accepted == (trickle(input, &trickled) == PARSE_DONE));
	if (!accepted)
		return;
	assert(whole.kind == trickled.kind && name_equal(&whole.sni, &trickled.sni));
	assert(strlen(whole.sni.text) == whole.sni.size);
	assert((whole.kind == HELLO_SNI) == (whole.sni.size != 0));
	fuzz_must(hello_sniff(input) == PARSE_DONE);
	fuzz_must(openssl_compare(input, &whole) != OPENSSL_DIFFERS);
}
