/* The dialler's view of a policy, against the judge's. Each test starts from a fixed seed. */
#include "policy/reach.h"
#include "policy/terms/address_class.h"
#include "tests/unit/policy_model.h"

#define ROUNDS 400

static const char *const patterns[] = {
	"a.test",      "*.a.test",	 "*",	       NAME_OF_HOST,	"10.0.0.0/8", "10.0.0.1",
	"203.0.113.7", "203.0.113.0/24", "[fd00::]/8", "[2001:db8::1]",
};
static const char *const ranges[] = { "", ":*", ":7", ":8-15", ":9-24,443", ":65535" };
static const uint16_t ports[] = { 1, 7, 8, 9, 15, 16, 24, 25, 80, 443, 65535 };
static const char *const names[] = { "a.test", "b.a.test", "other.test", NAME_OF_HOST };
static const char *const addresses[] = {
	"203.0.113.7",
	"203.0.113.8",
	"2001:db8::1",
	"64:ff9b::cb00:7107",
	"10.0.0.1",
	"10.0.0.2",
	"fd00::1",
	"::ffff:10.0.0.1",
	"64:ff9b::a00:1",
	"127.0.0.1",
	"::1",
	"0.0.0.0",
	"10.0.0.9",
	"2002:a00:9::",
	"169.254.169.254",
	"64:ff9b::a9fe:a9fe",
};

/* A statement that makes no sense, such as a private address rule, is left out. */
static struct policy *random_policy(void)
{
	auto_buffer struct buffer text = { 0 };
	struct error err;

	for (size_t left = model_random(8); left; left--) {
		bool deny = !model_random(4), private = !deny && model_random(2);
		const char *pattern = PICK(patterns), *range = PICK(ranges);
		size_t before = text.size;
		struct policy *trial;

		buffer_printf(&text, "%s %s%s%s\n", deny ? "deny" : "allow", pattern, range,
			      private ? " private" : "");
		trial = try_load(buffer_view(&text), &err);
		if (!trial)
			text.size = before;
		policy_free(trial);
	}
	return try_load(buffer_view(&text), &err);
}

static bool judge_allows(const struct judge *judge, const struct ip *address, uint16_t port,
			 const struct ip_list *own)
{
	struct destination to = { .address = *address, .port = port };
	bool allowed = !judge_destination(judge, &to, own).reason;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		to = destination_of(names[i]);
		to.port = port;
		allowed |= !judge_address(judge, &to, address, own).reason;
	}
	return allowed;
}

static void compare(const struct judge *judge, size_t allowed[], size_t refused[])
{
	struct ip host = ip_of("10.0.0.9");
	const struct ip_list own = { &host, 1 };
	auto_free struct reach *reach = reach_new(judge);

	for (size_t i = 0; i < ARRAY_SIZE(addresses) * ARRAY_SIZE(ports); i++) {
		struct ip address = ip_of(addresses[i / ARRAY_SIZE(ports)]);
		uint16_t port = ports[i % ARRAY_SIZE(ports)];
		enum address_class class = address_classify(&address, &own);
		bool judged = judge_allows(judge, &address, port, &own);
		bool included = reach_includes(reach, &address, port, &own);

		/* For metadata and the host, names make no difference, so the two must agree. */
		if (class <= ADDRESS_HOST ? judged != included : judged && !included)
			fail_msg("%s under\n%s", ip_format_port(&address, port).text,
				 statements_of(judge->policy));
		allowed[class] += judged;
		refused[class] += !included;
	}
}

TEST(the_reach_holds_all_that_the_judge_allows_for_some_name)
{
	size_t allowed[ADDRESS_PUBLIC + 1] = { 0 }, refused[ADDRESS_PUBLIC + 1] = { 0 };

	model_state = 1;
	for (int round = 0; round < ROUNDS; round++) {
		auto_judge struct judge judge = { random_policy(), .audit = !model_random(5) };

		for (size_t left = model_random(3); left; left--)
			judge.ceilings[judge.ceiling_count++] = random_policy();
		compare(&judge, allowed, refused);
	}
	assert_int_equal(allowed[ADDRESS_METADATA], 0);
	for (enum address_class class = ADDRESS_HOST; class <= ADDRESS_PUBLIC; class ++)
		assert_true(allowed[class] > 50 && refused[class] > 50);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_reach_holds_all_that_the_judge_allows_for_some_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
