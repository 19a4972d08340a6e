/* What must hold for every policy. Each test starts from a fixed seed. */
#include "policy/analysis/diff.h"
#include "policy/analysis/lint.h"
#include "tests/unit/policy_model.h"

#define ROUNDS 300

static struct policy *load_random(struct model *model)
{
	struct policy *policy;

	do {
		*model = model_new();
		policy = model_load(model);
	} while (!policy);
	return policy;
}

static struct model_outcome observe(const struct judge *judge, size_t index)
{
	struct model_attempt attempt = model_attempt_at(index);
	struct judged_request request = { cursor_of_text(attempt.method),
					  cursor_of_text(attempt.path) };
	struct destination destination = destination_of(attempt.host);
	struct verdict verdict;

	destination.port = (uint16_t)attempt.port;
	verdict = judge_destination(judge, &destination, NULL);
	return (struct model_outcome){
		verdict.reason,
		judge_request(judge, &destination, &request).reason,
		verdict.private_allowed,
		verdict.inspect,
		verdict.allowance_count ? verdict.allowances[0].bytes : 0,
	};
}

static bool same_outcome(struct model_outcome a, struct model_outcome b)
{
	return a.connection == b.connection && a.request == b.request && a.private == b.private &&
	       a.inspect == b.inspect && a.upload == b.upload;
}

static void fail_at(const struct policy *policy, size_t index)
{
	struct model_attempt attempt = model_attempt_at(index);

	fail_msg("%s %s:%u%s under\n%s", attempt.method, attempt.host, attempt.port, attempt.path,
		 statements_of(policy));
}

static void assert_judge_alike(const struct judge *a, const struct judge *b)
{
	for (size_t i = 0; i < MODEL_ATTEMPTS; i++)
		if (!same_outcome(observe(a, i), observe(b, i)))
			fail_at(a->policy, i);
}

TEST(the_matcher_agrees_with_the_reference)
{
	size_t seen[REASON_COUNT] = { 0 };
	struct model model;

	model_state = 1;
	for (int round = 0; round < ROUNDS; round++) {
		auto_judge struct judge judge = { load_random(&model) };

		for (size_t i = 0; i < MODEL_ATTEMPTS; i++) {
			struct model_attempt attempt = model_attempt_at(i);
			struct model_outcome outcome = observe(&judge, i);

			if (!same_outcome(outcome, model_judge(&model, &attempt)))
				fail_at(judge.policy, i);
			seen[outcome.request]++;
		}
	}
	for (enum reason reason = REASON_NONE; reason <= REASON_DENIED_BY_RULE; reason++)
		assert_true(seen[reason] > 1000);
}

TEST(the_order_of_lines_never_matters)
{
	model_state = 2;
	for (int round = 0; round < ROUNDS; round++) {
		struct model model = model_new();
		auto_judge struct judge first = { model_load(&model) };
		auto_judge struct judge second = { 0 };

		for (size_t i = model.count; i > 1; i--) {
			struct model_rule *other = &model.rules[model_random(i)], kept = *other;

			*other = model.rules[i - 1];
			model.rules[i - 1] = kept;
		}
		second.policy = model_load(&model);
		assert_int_equal(!first.policy, !second.policy);
		if (first.policy)
			assert_judge_alike(&first, &second);
	}
}

TEST(statements_round_trip)
{
	struct model model;
	struct error err;

	model_state = 3;
	for (int round = 0; round < ROUNDS; round++) {
		auto_judge struct judge first = { load_random(&model) };
		auto_judge struct judge second = { policy_new() };

		for (size_t i = 0; i < policy_statement_count(first.policy); i++) {
			auto_buffer struct buffer text = { 0 };
			const char *origin = policy_statement(first.policy, i, &text);

			assert_int_equal(policy_add_statement(second.policy, origin,
							      buffer_text(&text), &err),
					 0);
		}
		assert_int_equal(policy_seal(second.policy, &err), 0);
		assert_judge_alike(&first, &second);
	}
}

TEST(exactly_what_both_allow_passes_a_ceiling)
{
	struct model inner, outer;

	model_state = 4;
	for (int round = 0; round < ROUNDS; round++) {
		auto_judge struct judge judge = { load_random(&inner), .ceiling_count = 1,
						  .audit = round % 2 };

		judge.ceilings[0] = load_random(&outer);
		for (size_t i = 0; i < MODEL_ATTEMPTS; i++) {
			struct model_attempt attempt = model_attempt_at(i);
			struct model_outcome got = observe(&judge, i),
					     bound = model_judge(&outer, &attempt);
			enum reason own = model_judge(&inner, &attempt).request;
			bool waived = judge.audit && own <= REASON_PORT_NOT_LISTED;

			if (!got.request != (!bound.request && (!own || waived)) ||
			    (!got.connection && bound.connection) ||
			    (got.private && !bound.private))
				fail_at(judge.ceilings[0], i);
		}
	}
}

/* model_port_numbers holds a port of every run that the model's rules can tell apart. */
TEST(a_question_passes_if_a_connection_on_some_port_would)
{
	struct ip address = ip_of("10.1.0.1");
	struct model model;

	model_state = 5;
	for (int round = 0; round < 10 * ROUNDS; round++) {
		auto_judge struct judge judge = { load_random(&model), .ceiling_count = 1 };
		struct destination host = destination_of(model_hosts[model_random(7)]), each = host;
		bool named = false, vetted = false;

		judge.ceilings[0] = load_random(&model);
		for (size_t i = 0; i < ARRAY_SIZE(model_port_numbers); i++) {
			each.port = (uint16_t)model_port_numbers[i];
			named |= !judge_destination(&judge, &each, NULL).reason;
			vetted |= !judge_address(&judge, &each, &address, NULL).reason;
		}
		assert_int_equal(!judge_name(&judge, &host.name).reason, named);
		assert_int_equal(!judge_address(&judge, &host, &address, NULL).reason, vetted);
	}
}

static void note_effect(void *effects, const struct diff_change *change)
{
	/* The model makes no upgrades. */
	if (strstr(change->detail, "WebSocket"))
		return;
	if (strcmp(change->aspect, "connection") == 0 || strcmp(change->aspect, "request") == 0)
		((bool *)effects)[strcmp(change->effect, "opens") == 0] = true;
}

TEST(diff_reports_exactly_the_edits_that_open_or_close)
{
	struct model model;

	model_state = 6;
	for (int round = 0; round < ROUNDS; round++) {
		auto_judge struct judge old = { load_random(&model) };
		auto_judge struct judge new = { 0 };
		bool reported[2] = { false }, happened[2] = { false };

		model.rules[0] = model_new_rule();
		new.policy = model_load(&model);
		if (!new.policy)
			continue;
		diff_policies(old.policy, new.policy, note_effect, reported);
		for (size_t i = 0; i < MODEL_ATTEMPTS; i++) {
			bool before = !observe(&old, i).request, after = !observe(&new, i).request;

			happened[after] |= before != after;
		}
		assert_memory_equal(reported, happened, sizeof(reported));
	}
}

static void note_needless(void *line, const struct lint_finding *finding)
{
	if (strstr(finding->message, "has no effect"))
		*(long *)line = line_of(finding->origin);
}

TEST(a_rule_said_to_have_no_effect_can_go)
{
	size_t tried = 0;
	struct model model;

	model_state = 7;
	for (int round = 0; round < ROUNDS; round++) {
		auto_judge struct judge with = { load_random(&model) };
		auto_judge struct judge without = { 0 };
		long line = 0;

		lint_policy(&with, note_needless, &line);
		if (!line)
			continue;
		model.rules[line - 1] = model.rules[--model.count];
		without.policy = model_load(&model);
		for (size_t i = 0; i < MODEL_ATTEMPTS; i++) {
			struct model_outcome a = observe(&with, i), b = observe(&without, i);

			if ((!a.connection || !b.connection) && !same_outcome(a, b))
				fail_at(with.policy, i);
		}
		tried++;
	}
	assert_true(tried > 30);
}

static void decode_once(char *path)
{
	char *out = path;

	for (; *path; path++) {
		char digits[3] = { 0 }, *end;
		long byte;

		strncpy(digits, path + 1, 2);
		byte = strtol(digits, &end, 16);
		*out = *path;
		if (*path == '%' && end == digits + 2) {
			*out = (char)byte;
			path += 2;
		}
		out++;
	}
	*out = '\0';
}

/* A server that decodes `habits % 4` times, and by the higher bits has further habits. */
static bool server_leaves_folder(const char *sent, unsigned int habits)
{
	auto_free char *path = mem_strdup(sent + strlen("/pub/"));
	char *rest = path, *segment;
	int depth = 0;

	for (unsigned int i = 0; i < habits % 4; i++)
		decode_once(path);
	while (depth >= 0 && (segment = strsep(&rest, habits & 4 ? "/\\" : "/"))) {
		segment[strcspn(segment, habits & 8 ? "; ?" : "")] = '\0';
		if (strcmp(segment, "..") == 0)
			depth--;
		else if (*segment && strcmp(segment, ".") != 0)
			depth++;
	}
	return depth < 0;
}

TEST(no_spelling_of_a_path_or_method_gets_past_a_rule)
{
	static const char *const pieces[] = {
		"/",   "/",   ".",     "..", "a",   ";",   "\\",  "%2e", "%2E", "%2f", "%5c",
		"%3b", "%25", "%252e", "2e", "%32", "%65", "%20", "%3f", "%00", "%",
	};
	static const char *const methods[] = { "GET", "GET",  "GET", "get", "GETS",
					       "GE",  "GET ", "",    "POST" };
	auto_judge struct judge judge = judge_of("a.test methods=GET paths=/pub/*", NULL);
	struct destination destination = destination_of("a.test:443");
	size_t allowed = 0;

	model_state = 8;
	for (int round = 0; round < 100000; round++) {
		struct judged_request request = { cursor_of_text(PICK(methods)) };
		auto_buffer struct buffer path = { 0 };

		buffer_add_text(&path, "/pub/");
		for (size_t count = 1 + model_random(6); count; count--)
			buffer_add_text(&path, PICK(pieces));
		request.path = buffer_view(&path);
		if (judge_request(&judge, &destination, &request).reason)
			continue;
		allowed++;
		assert_true(cursor_is(request.method, "GET"));
		for (unsigned int habits = 0; habits < 16; habits++)
			if (server_leaves_folder(buffer_text(&path), habits))
				fail_msg("%s", buffer_text(&path));
	}
	assert_true(allowed > 5000);
}

/* Whatever a damaged line becomes, it is an error or a statement that reads back as itself. */
TEST(a_damaged_line_never_loads_as_something_else)
{
	static const char *const lines[] = {
		"allow *.a.test:22,80-90 as=tls private upload=5MB",
		"https://[2001:db8::1]:8443/",
		"a.test methods=GET,PUT paths=/a/*,/b%20 websocket",
		"deny 10.0.0.0/8:*",
		"secret KEY .bücher.test header=X-Key",
		"limit idle 1h30m",
		"expect deny http://a.test/x method=PUT",
	};
	static const char bytes[] = " ,.:/*[]=#%@-09a\\\xc2\xa0";
	struct error err;

	model_state = 9;
	for (int round = 0; round < 10000; round++) {
		auto_free char *line = mem_strdup(PICK(lines));
		auto_judge struct judge judge = { .ceiling_count = 1 };
		auto_free char *first = NULL;
		auto_free char *again = NULL;
		size_t size = strlen(line);

		for (size_t count = 1 + model_random(2); count; count--) {
			size_t at = model_random(size);

			line[at] = PICK(bytes);
		}
		judge.policy = try_load(cursor_of_text(line), &err);
		if (!judge.policy)
			continue;
		first = statements_of(judge.policy);
		judge.ceilings[0] = load(first);
		again = statements_of(judge.ceilings[0]);
		assert_string_equal(first, again);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_matcher_agrees_with_the_reference),
		cmocka_unit_test(the_order_of_lines_never_matters),
		cmocka_unit_test(statements_round_trip),
		cmocka_unit_test(exactly_what_both_allow_passes_a_ceiling),
		cmocka_unit_test(a_question_passes_if_a_connection_on_some_port_would),
		cmocka_unit_test(diff_reports_exactly_the_edits_that_open_or_close),
		cmocka_unit_test(a_rule_said_to_have_no_effect_can_go),
		cmocka_unit_test(no_spelling_of_a_path_or_method_gets_past_a_rule),
		cmocka_unit_test(a_damaged_line_never_loads_as_something_else),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
