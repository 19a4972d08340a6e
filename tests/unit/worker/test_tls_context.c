/* Handshakes run in memory, through a pair of BIOs. One task's CA plays the real server. */
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <seccomp.h>
#include <sys/wait.h>

#include "gateway/worker/tls/ca.h"
#include "gateway/worker/tls/tls_context.h"
#include "tests/unit/unit.h"
#include "tests/unit/wire.h"

#define LONG_NAME "a-label-that-is-rather-long.and-another-that-is-longer-still.sub.ok.test"

static struct tls_context *server, *client;
static SSL *accepting, *connecting;

static struct destination destination_of(const char *text)
{
	struct destination destination;

	assert_true(destination_parse(cursor_of_text(text), 443, &destination));
	return destination;
}

/* From a list with spaces. Returns how many there are. */
static size_t parse_patterns(const char *text, struct pattern *patterns)
{
	struct cursor list = cursor_of_text(text), word;
	struct error err;
	size_t count = 0;

	while (cursor_split(&list, ' ', &word))
		assert_int_equal(pattern_parse(word, &patterns[count++], &err), 0);
	return count;
}

static struct buffer client_pem;
static struct bundle client_roots, no_roots;

static struct tls_context *authority_of(const char *list, struct cursor roots)
{
	struct pattern patterns[8];
	struct error err;
	struct tls_context *made;

	/* Only the client has any, and it reads them at its first connection. */
	if (roots.size) {
		buffer_free(&client_pem);
		buffer_add_cursor(&client_pem, roots);
		client_roots.extra = buffer_view(&client_pem);
	}
	made = tls_context_new(LONG_NAME, patterns, parse_patterns(list, patterns), false,
			       roots.size ? &client_roots : &no_roots, &err);
	if (!made)
		fail_msg("%s", err.text);
	return made;
}

static int set_up(void **state)
{
	auto_buffer struct buffer roots = { 0 };

	(void)state;
	server = authority_of("ok.test *.ok.test only.test 192.0.2.0/25 [2001:db8::]/32", WIRE(""));
	buffer_add_text(&roots, "# A comment\r\n-----BEGIN CERTIFICATE-----\nAAAA\n"
				"-----END CERTIFICATE-----\n");
	tls_context_certificate(server, &roots);
	client = authority_of("", buffer_view(&roots));
	return 0;
}

static void hang_up(void)
{
	SSL_free(take_pointer(&accepting));
	SSL_free(take_pointer(&connecting));
	ERR_clear_error();
}

static int tear_down(void **state)
{
	(void)state;
	hang_up();
	tls_context_free(server);
	tls_context_free(client);
	return 0;
}

static void prepare(const char *served, const char *asked)
{
	struct destination one = destination_of(served), other = destination_of(asked);
	BIO *near = NULL, *far = NULL;

	hang_up();
	accepting = tls_context_accept(server, &one);
	connecting = tls_context_connect(client, &other);
	assert_true(accepting && connecting && BIO_new_bio_pair(&near, 0, &far, 0));
	SSL_set_bio(accepting, near, near);
	SSL_set_bio(connecting, far, far);
}

static bool shake_hands(void)
{
	for (int round = 0; round < 4; round++) {
		SSL_do_handshake(connecting);
		SSL_do_handshake(accepting);
	}
	return SSL_is_init_finished(connecting) && SSL_is_init_finished(accepting);
}

static bool connects(const char *served, const char *asked)
{
	prepare(served, asked);
	return shake_hands();
}

static void trust_only(struct buffer *roots)
{
	hang_up();
	tls_context_free(client);
	client = authority_of("", buffer_view(roots));
}

/* Every authority here has the same name. */
TEST(a_root_is_found_among_others_of_its_name)
{
	struct tls_context *twin = authority_of("ok.test", WIRE(""));
	auto_buffer struct buffer roots = { 0 };

	tls_context_certificate(twin, &roots);
	trust_only(&roots);
	assert_false(connects("ok.test", "ok.test"));
	tls_context_certificate(server, &roots);
	tls_context_certificate(twin, &roots);
	trust_only(&roots);
	assert_true(connects("ok.test", "ok.test"));
	tls_context_free(twin);
}

TEST(a_servers_own_certificate_can_be_trusted_or_marked_as_rejected)
{
	for (int rejected = 0; rejected < 2; rejected++) {
		auto_buffer struct buffer roots = { 0 };
		BIO *text = BIO_new(BIO_s_mem());
		X509 *leaf;

		prepare("ok.test", "ok.test");
		leaf = X509_dup(SSL_get_certificate(accepting));
		if (rejected)
			X509_add1_reject_object(leaf, OBJ_nid2obj(NID_server_auth));
		assert_true(PEM_write_bio_X509_AUX(text, leaf));
		roots.size = (size_t)BIO_read(text, buffer_reserve(&roots, 4096), 4096);
		trust_only(&roots);
		assert_int_equal(connects("ok.test", "ok.test"), !rejected);
		assert_false(connects("only.test", "only.test"));
		X509_free(leaf);
		BIO_free(text);
	}
}

/* In a child, and first in this program, so that nothing else has warmed OpenSSL up. */
TEST(no_file_is_needed_after_the_start)
{
	static const int calls[] = { SCMP_SYS(open), SCMP_SYS(openat), SCMP_SYS(newfstatat) };
	pid_t child = fork();
	int status;

	if (!child) {
		scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
		FILE *config = tmpfile();
		auto_free char *path = mem_printf("/proc/self/fd/%d", fileno(config));

		/* If this were read, OpenSSL would have no algorithms. */
		fputs("openssl_conf=a\n[a]\nproviders=b\n[b]\nnull=c\n[c]\nactivate=1\n", config);
		fflush(config);
		setenv("OPENSSL_CONF", path, 1);
		setenv("CMOCKA_TEST_ABORT", "1", 1);
		set_up(NULL);
		for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
			seccomp_rule_add(filter, SCMP_ACT_KILL_PROCESS, calls[i], 0);
		assert_int_equal(seccomp_load(filter), 0);
		tls_context_prepare(client);
		_exit(ERR_peek_error() || !connects("ok.test", "ok.test") ||
		      connects("ok.test", "no.test"));
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}

TEST(both_halves_meet_on_http11)
{
	static const char *const hosts[] = { "ok.test", LONG_NAME, "192.0.2.1", "[2001:db8::1]" };
	const uint8_t *protocol;
	unsigned int size;

	for (size_t i = 0; i < ARRAY_SIZE(hosts); i++) {
		const char *sni;

		prepare(hosts[i], hosts[i]);
		X509_VERIFY_PARAM_set_flags(SSL_get0_param(connecting), X509_V_FLAG_X509_STRICT);
		assert_true(shake_hands());
		SSL_get0_alpn_selected(connecting, &protocol, &size);
		assert_true(cursor_is(cursor_of(protocol, size), "http/1.1"));
		sni = SSL_get_servername(accepting, TLSEXT_NAMETYPE_host_name);
		assert_string_equal(sni ? sni : "none", i < 2 ? hosts[i] : "none");
	}
}

TEST(a_server_must_prove_its_host)
{
	assert_false(connects("a.ok.test", "b.ok.test"));
	assert_string_equal(tls_context_failure(connecting), "hostname mismatch");
	assert_false(connects("192.0.2.1", "192.0.2.2"));
	assert_string_equal(tls_context_failure(connecting), "IP address mismatch");

	prepare("ok.test", "ok.test");
	X509_VERIFY_PARAM_set_time(SSL_get0_param(connecting), time(NULL) + 4000L * 86400);
	assert_false(shake_hands());
	assert_non_null(strstr(tls_context_failure(connecting), "expired"));

	tls_context_free(client);
	client = authority_of("ok.test", WIRE(""));
	assert_false(connects("ok.test", "ok.test"));
	assert_non_null(strstr(tls_context_failure(connecting), "issuer"));
}

static bool connects_offering(struct cursor protocols)
{
	prepare("ok.test", "ok.test");
	SSL_set_alpn_protos(connecting, protocols.data, (unsigned int)protocols.size);
	return shake_hands();
}

TEST(http2_is_preferred_and_other_protocols_are_refused)
{
	assert_true(connects_offering(WIRE("\x08http/1.1\2h2")));
	assert_true(tls_context_chose_http2(accepting));
	assert_true(connects_offering(WIRE("\x08http/1.0")));
	assert_true(connects_offering(WIRE("")));
	assert_false(tls_context_chose_http2(accepting));
	assert_false(connects_offering(WIRE("\4imap")));
}

TEST(tls12_is_the_oldest_and_never_renegotiates)
{
	const long modes = SSL_MODE_RELEASE_BUFFERS | SSL_MODE_ENABLE_PARTIAL_WRITE |
			   SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER;

	prepare("ok.test", "ok.test");
	SSL_set_max_proto_version(connecting, TLS1_2_VERSION);
	assert_true(shake_hands());
	for (int side = 0; side < 2; side++) {
		SSL *tls = side ? accepting : connecting;

		assert_int_equal(SSL_get_min_proto_version(tls), TLS1_2_VERSION);
		assert_int_equal(SSL_renegotiate(tls), 0);
		assert_int_equal(SSL_get_mode(tls) & modes, modes);
	}
}

/* Whether a byte gets through from behind so many key updates. */
static bool is_heard(SSL *from, SSL *to, int updates)
{
	char byte;

	for (int i = 0; i < updates; i++)
		assert_true(SSL_key_update(from, SSL_KEY_UPDATE_NOT_REQUESTED) == 1 &&
			    SSL_do_handshake(from) == 1);
	assert_int_equal(SSL_write(from, "x", 1), 1);
	return SSL_read(to, &byte, 1) == 1;
}

TEST(key_updates_are_rationed)
{
	for (int side = 0; side < 2; side++) {
		SSL *from, *to;

		assert_true(connects("ok.test", "ok.test"));
		from = side ? accepting : connecting;
		to = side ? connecting : accepting;
		assert_true(is_heard(from, to, TLS_MESSAGE_BURST / 2));
		assert_false(is_heard(from, to, TLS_MESSAGE_BURST * 8));
		assert_true(BIO_pending(SSL_get_rbio(to)) > 0);
	}
}

static bool covers(const char *text)
{
	struct pattern pattern;

	parse_patterns(text, &pattern);
	return tls_context_covers(server, &pattern) && !tls_context_covers(NULL, &pattern);
}

TEST(only_what_was_named_is_served)
{
	static const char *const others[] = { "no.test", "a.only.test", "192.0.2.128", "[::1]" };

	assert_true(covers(".ok.test") && covers("*.a.ok.test") && covers("192.0.2.64/26"));
	assert_false(covers(".only.test") || covers("*") || covers("192.0.2.0/24"));
	for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
		struct destination destination = destination_of(others[i]);

		assert_null(tls_context_accept(server, &destination));
	}
}

/* Signs for `host` whatever the patterns say, as a thief of the key would. */
static int verify_forged(const char *list, const char *host)
{
	struct destination destination = destination_of(host);
	struct pattern patterns[8];
	EVP_PKEY *key = EVP_EC_gen("P-256"), *leaf_key = EVP_EC_gen("P-256");
	X509 *made = ca_make_root("t", key, patterns, parse_patterns(list, patterns));
	X509 *root = ASN1_item_dup(ASN1_ITEM_rptr(X509), made);
	X509 *leaf = ca_make_leaf(made, key, leaf_key, &destination);
	X509_STORE *store = X509_STORE_new();
	X509_STORE_CTX *context = X509_STORE_CTX_new();
	int result = X509_get_ext_by_NID(root, NID_name_constraints, -1);

	assert_true(X509_EXTENSION_get_critical(X509_get_ext(root, result)));
	assert_true(X509_STORE_add_cert(store, root));
	assert_true(X509_STORE_CTX_init(context, store, leaf, NULL));
	X509_STORE_CTX_set_flags(context, X509_V_FLAG_X509_STRICT);
	X509_verify_cert(context);
	result = X509_STORE_CTX_get_error(context);
	X509_STORE_CTX_free(context);
	X509_STORE_free(store);
	X509_free(leaf);
	X509_free(root);
	X509_free(made);
	EVP_PKEY_free(leaf_key);
	EVP_PKEY_free(key);
	return result;
}

TEST(the_constraints_bind_even_the_holder_of_the_key)
{
	enum {
		OUTSIDE = X509_V_ERR_PERMITTED_VIOLATION,
		EXCLUDED = X509_V_ERR_EXCLUDED_VIOLATION
	};
	static const struct {
		const char *patterns, *host;
		int result;
	} rows[] = {
		{ "*.ok.test", "a.b.ok.test", X509_V_OK },
		{ "ok.test", "no.test", OUTSIDE },
		{ "ok.test", "look.test", OUTSIDE },
		{ "ok.test", "192.0.2.1", EXCLUDED },
		{ "ok.test", "[2001:db8::1]", EXCLUDED },
		{ "ok.test *", "no.test", X509_V_OK },
		{ "*", "192.0.2.1", EXCLUDED },
		{ "192.0.2.0/25", "192.0.2.127", X509_V_OK },
		{ "192.0.2.0/25", "192.0.2.128", OUTSIDE },
		{ "192.0.2.0/25", "ok.test", EXCLUDED },
		{ "", "ok.test", EXCLUDED },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		assert_int_equal(verify_forged(rows[i].patterns, rows[i].host), rows[i].result);
}

static X509 *leaf_of(const char *host)
{
	struct destination destination = destination_of(host);
	SSL *tls = tls_context_accept(server, &destination);
	X509 *leaf = SSL_get_certificate(tls);

	SSL_free(tls);
	return leaf;
}

TEST(leaves_share_a_key_and_the_cache_is_bounded)
{
	X509 *first;

	prepare("ok.test", "ok.test");
	first = SSL_get_certificate(accepting);
	for (size_t i = 0; i < TLS_LEAVES_MAX; i++) {
		auto_free char *host = mem_printf("n%zu.ok.test", i);

		assert_ptr_equal(leaf_of("ok.test:8443"), first);
		assert_int_equal(
			EVP_PKEY_eq(X509_get0_pubkey(leaf_of(host)), X509_get0_pubkey(first)), 1);
	}
	assert_ptr_not_equal(leaf_of("ok.test"), first);
	assert_true(shake_hands());
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_file_is_needed_after_the_start),
		cmocka_unit_test_setup_teardown(both_halves_meet_on_http11, set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_server_must_prove_its_host, set_up, tear_down),
		cmocka_unit_test_setup_teardown(http2_is_preferred_and_other_protocols_are_refused,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(tls12_is_the_oldest_and_never_renegotiates, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(a_root_is_found_among_others_of_its_name, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(
			a_servers_own_certificate_can_be_trusted_or_marked_as_rejected, set_up,
			tear_down),
		cmocka_unit_test_setup_teardown(key_updates_are_rationed, set_up, tear_down),
		cmocka_unit_test_setup_teardown(only_what_was_named_is_served, set_up, tear_down),
		cmocka_unit_test_setup_teardown(the_constraints_bind_even_the_holder_of_the_key,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(leaves_share_a_key_and_the_cache_is_bounded, set_up,
						tear_down),
	};

	tls_memory_start();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
