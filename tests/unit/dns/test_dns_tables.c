/* Stand-ins, the cache, the hosts file and the list of servers. */
#include "dns/resolver/cache.h"
#include "dns/resolver/hosts.h"
#include "dns/server/standin.h"
#include "netns/fence/fence.h"
#include "tests/unit/dns_support.h"

static struct standins *table_of(const char *text)
{
	struct ip_range pool;
	struct error err;

	assert_int_equal(standin_parse_pool(text, &pool, &err), 0);
	return standin_new(&pool);
}

static size_t fill(struct standins *table, size_t name_size)
{
	for (size_t count = 0;; count++) {
		struct name name = numbered_name(count, name_size), back;
		struct ip address;

		if (!standin_bind(table, &name, &address))
			return count;
		assert_true(standin_name(table, &address, &back));
		assert_true(name_equal(&name, &back));
	}
}

TEST(a_standin_stays_with_its_name)
{
	static const char *const unbound[] = { "10.9.8.3", "10.9.8.4", "10.9.8.7", "a09:805::" };
	struct standins *table = table_of("10.9.8.4/30");
	struct name name = numbered_name(0, 0);
	struct ip address;

	assert_false(standin_find(table, &name, &address));
	assert_int_equal(fill(table, 0), 2);
	assert_true(standin_bind(table, &name, &address));
	assert_string_equal(ip_format(&address).text, "10.9.8.5");
	assert_int_equal(standin_count(table), 2);
	for (size_t i = 0; i < ARRAY_SIZE(unbound); i++) {
		address = ip_of(unbound[i]);
		assert_false(standin_name(table, &address, &name));
	}
	standin_free(table);
}

TEST(standins_are_bounded_in_number_and_in_bytes)
{
	static const struct {
		const char *pool;
		size_t name_size, expected;
	} cases[] = {
		{ STANDIN_DEFAULT_POOL, 0, 65534 },
		{ "10.0.0.0/8", 0, STANDIN_NAMES_MAX },
		{ STANDIN_DEFAULT_POOL, 250, STANDIN_TEXT_BYTES_MAX / 250 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct standins *table = table_of(cases[i].pool);

		assert_int_equal(fill(table, cases[i].name_size), cases[i].expected);
		standin_free(table);
	}
}

TEST(a_bad_pool_is_refused_with_its_cause)
{
	static const char *const cases[][2] = {
		{ "", "not an IPv4 range" },
		{ "10.0.0.1/8", "not an IPv4 range" },
		{ "fd00::/64", "not an IPv4 range" },
		{ "10.0.0.0/31", "too small" },
		{ "0.0.0.0/0", "routed" },
		{ "127.9.0.0/16", "loopback" },
		{ "198.18.0.0/15", "own link" },
		{ "239.0.0.0/8", "multicast" },
		{ "240.0.0.0/4", "broadcast" },
		{ "169.254.1.0/24", "metadata" },
		{ "100.64.0.0/10", "metadata" },
		{ "\x1b", "\\x1b" },
	};
	struct ip gateway = ip_of(FENCE_GATEWAY_V4);
	struct ip_range pool = ip_range_of(&gateway, 30);
	struct error err;

	assert_int_equal(standin_parse_pool(ip_format_range(&pool).text, &pool, &err), -1);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(standin_parse_pool(cases[i][0], &pool, &err), -1);
		assert_non_null(strstr(err.text, cases[i][1]));
	}
}

TEST(the_cache_keeps_a_copy_until_it_expires)
{
	struct ip address = ip_of("192.0.2.1");
	char target[] = "a.test";
	struct answer answer = { DNS_NOERROR, &address, 1, (const char *[]){ target, "b.test" },
				 2 };
	struct name name = name_of("ok.test");
	struct dns_cache cache;

	dns_cache_init(&cache);
	dns_cache_put(&cache, name.text, &(struct answer){ DNS_NXDOMAIN }, 9000);
	dns_cache_put(&cache, name.text, &answer, 1000);
	target[0] = 'x';
	assert_string_equal(describe(dns_cache_get(&cache, name.text, 999)),
			    "NOERROR 192.0.2.1 >a.test >b.test");
	assert_null(dns_cache_get(&cache, name.text, 1000));
	assert_int_equal(cache.bytes, 0);
}

TEST(a_full_cache_keeps_what_is_in_use)
{
	struct name used = numbered_name(0, 0), unused = numbered_name(1, 0);
	struct dns_cache cache;

	dns_cache_init(&cache);
	for (size_t i = 0; i < 50000; i++) {
		struct name name = numbered_name(i, 0);

		dns_cache_put(&cache, name.text, &(struct answer){ DNS_NXDOMAIN }, 1);
		assert_non_null(dns_cache_get(&cache, used.text, 0));
		assert_true(cache.bytes <= RESOLVER_CACHE_BYTES_MAX);
	}
	assert_null(dns_cache_get(&cache, unused.text, 0));
	dns_cache_clear(&cache);
}

static const char *host(struct dns_hosts *hosts, const char *text)
{
	struct name name = name_of(text);

	return describe(dns_hosts_find(hosts, &name));
}

TEST(a_hosts_file_is_read_as_people_save_it)
{
	struct dns_hosts hosts = { 0 };

	assert_string_equal(host(&hosts, "a.test"), "nothing");
	dns_hosts_load(&hosts, cursor_of_text("\xef\xbb\xbf"
					      "192.0.2.1\tA.test. b!d alias # c.test \xff\r\n"
					      "# 192.0.2.2 c.test\n\n"
					      "192.0.2 c.test\n"
					      "192.0.2.1 a.test#c.test\r\n"
					      "  2001:db8::1 a.test"));
	assert_string_equal(host(&hosts, "a.test"), "NOERROR 192.0.2.1 2001:db8::1");
	assert_string_equal(host(&hosts, "alias"), "NOERROR 192.0.2.1");
	assert_string_equal(host(&hosts, "c.test"), "nothing");
	dns_hosts_load(&hosts, cursor_of(NULL, 0));
	assert_string_equal(host(&hosts, "a.test"), "nothing");
}

TEST(a_large_hosts_file_is_read_whole)
{
	auto_buffer struct buffer file = { 0 };
	struct name shared = name_of("shared.test");
	struct dns_hosts hosts = { 0 };

	for (int i = 0; i < 65536; i++)
		buffer_printf(&file, "10.0.%d.%d n%d.test shared.test\n", i / 256, i % 256, i);
	dns_hosts_load(&hosts, buffer_view(&file));
	assert_string_equal(host(&hosts, "n65535.test"), "NOERROR 10.0.255.255");
	assert_int_equal(dns_hosts_find(&hosts, &shared)->address_count, RESOLVER_ADDRESSES_MAX);
	dns_hosts_clear(&hosts);
}

static void assert_server(const union ip_socket *server, const char *expected)
{
	uint16_t port;
	struct ip ip = ip_from_socket(server, &port);

	assert_string_equal(ip_format_port(&ip, port).text, expected);
}

TEST(a_server_is_an_address_and_perhaps_a_port)
{
	static const char *const good[][2] = {
		{ "192.0.2.1", "192.0.2.1:53" },
		{ "192.0.2.1:5353", "192.0.2.1:5353" },
		{ "2001:db8::1", "[2001:db8::1]:53" },
		{ "[2001:db8::1]", "[2001:db8::1]:53" },
		{ "[2001:db8::1]:54", "[2001:db8::1]:54" },
	};
	static const char *const bad[] = {
		"", "dns.test", "127.1", "192.0.2.1:0", "192.0.2.1:65536", "192.0.2.1%1"
	};
	union ip_socket server;
	struct error err;

	for (size_t i = 0; i < ARRAY_SIZE(good); i++) {
		assert_int_equal(resolver_parse_server(good[i][0], &server, &err), 0);
		assert_server(&server, good[i][1]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_int_equal(resolver_parse_server(bad[i], &server, &err), -1);
}

TEST(resolv_conf_names_the_servers)
{
	auto_buffer struct buffer file = { 0 };
	union ip_socket servers[RESOLVER_SERVERS_MAX];

	buffer_add_text(&file, "search corp.test\n; nameserver 192.0.2.9\nnameserver dns.test\n");
	assert_int_equal(resolver_parse_conf(buffer_view(&file), -1, servers), 1);
	assert_server(&servers[0], "127.0.0.1:53");
	buffer_add_text(&file, "nameserver\t192.0.2.1\r\nnameserver fe80::1%2 # the router");
	assert_int_equal(resolver_parse_conf(buffer_view(&file), -1, servers), 2);
	assert_server(&servers[0], "192.0.2.1:53");
	assert_int_equal(servers[1].v6.sin6_scope_id, 2);
	for (int i = 0; i < RESOLVER_SERVERS_MAX; i++)
		buffer_add_text(&file, "\nnameserver 192.0.2.2");
	assert_int_equal(resolver_parse_conf(buffer_view(&file), -1, servers),
			 RESOLVER_SERVERS_MAX);
}

TEST(a_zone_may_be_an_interfaces_name)
{
	struct cursor file =
		cursor_of_text("nameserver 2001:db8::1%none\nnameserver 2001:db8::1%lo");
	auto_close int links = socket(AF_NETLINK, SOCK_RAW, 0);
	union ip_socket servers[RESOLVER_SERVERS_MAX];

	assert_int_equal(resolver_parse_conf(file, links, servers), 1);
	assert_int_equal(servers[0].v6.sin6_scope_id, 1);
	assert_int_equal(resolver_parse_conf(file, -1, servers), 1);
	assert_int_equal(servers[0].v6.sin6_scope_id, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_standin_stays_with_its_name),
		cmocka_unit_test(standins_are_bounded_in_number_and_in_bytes),
		cmocka_unit_test(a_bad_pool_is_refused_with_its_cause),
		cmocka_unit_test(the_cache_keeps_a_copy_until_it_expires),
		cmocka_unit_test(a_full_cache_keeps_what_is_in_use),
		cmocka_unit_test(a_hosts_file_is_read_as_people_save_it),
		cmocka_unit_test(a_large_hosts_file_is_read_whole),
		cmocka_unit_test(a_server_is_an_address_and_perhaps_a_port),
		cmocka_unit_test(resolv_conf_names_the_servers),
		cmocka_unit_test(a_zone_may_be_an_interfaces_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
