/* Which resolver the dialler picks after the host's have changed. No socket is opened. */
#include "base/units.h"
#include "gateway/dialler/dialler.h"
#include "tests/unit/unit.h"

#define HOUR_MS 3600000

static struct ip address_of(const char *text)
{
	struct ip address;

	assert_true(ip_parse(cursor_of_text(text), &address));
	return address;
}

static void add(struct dialler_resolvers *resolvers, const char *text, uint32_t zone)
{
	union ip_socket *server = &resolvers->items[resolvers->count++];
	struct ip address = address_of(text);

	ip_to_socket(&address, 53, server);
	server->v6.sin6_scope_id = zone;
}

/* The interface by which a question to this server would leave, or 0 if it is refused. */
static uint32_t zone_for(struct dialler *dialler, const char *text)
{
	struct dialler_order order = { .kind = ORDER_QUERY,
				       .address = address_of(text),
				       .port = 53 };
	union ip_socket to;

	return dialler_vet(dialler, &order, &to) ? to.v6.sin6_scope_id : 0;
}

TEST(a_server_that_moved_to_another_interface_is_asked_there_at_once)
{
	struct dialler dialler = { .former_until_ms = units_now_ms() + HOUR_MS };

	add(&dialler.former_resolvers, "fe80::53", 2);
	add(&dialler.resolvers, "fe80::53", 3);
	assert_int_equal(zone_for(&dialler, "fe80::53"), 3);
}

TEST(a_former_server_is_open_only_until_its_time)
{
	struct dialler dialler = { .former_until_ms = units_now_ms() + HOUR_MS };

	add(&dialler.former_resolvers, "fe80::1", 2);
	add(&dialler.resolvers, "fe80::2", 3);
	assert_int_equal(zone_for(&dialler, "fe80::1"), 2);
	assert_int_equal(zone_for(&dialler, "fe80::3"), 0);
	dialler.former_until_ms = units_now_ms();
	assert_int_equal(zone_for(&dialler, "fe80::1"), 0);
	assert_int_equal(zone_for(&dialler, "fe80::2"), 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_server_that_moved_to_another_interface_is_asked_there_at_once),
		cmocka_unit_test(a_former_server_is_open_only_until_its_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
