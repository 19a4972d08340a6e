/*
 * A policy file and, after a NUL, lines of DESTINATION METHOD PATH. The effective statements, as
 * the monitor sends them to the gateway, load again and judge alike; metadata is never allowed.
 */
#include "policy/cure/missing_rule.h"
#include "policy/judge.h"
#include "policy/terms/address_class.h"
#include "tests/fuzz/fuzz.h"

#define QUESTIONS_MAX 16

static struct policy *copy_of(const struct policy *policy)
{
	struct policy *copy = policy_new();
	struct error err;

	for (size_t i = 0; i < policy_statement_count(policy); i++) {
		auto_buffer struct buffer text = { 0 };
		const char *origin = policy_statement(policy, i, &text);

		fuzz_must(policy_add_statement(copy, origin, buffer_text(&text), &err) == 0);
	}
	fuzz_must(policy_seal(copy, &err) == 0);
	return copy;
}

static void check_same(struct verdict a, struct verdict b)
{
	assert(a.reason == b.reason && a.check == b.check && a.inspect == b.inspect);
	assert(a.allowance_count == b.allowance_count);
}

static void ask_further(const struct judge *judge, const struct judge *copy,
			const struct destination *destination, const struct judged_request *request)
{
	static const struct ip metadata = { AF_INET, { 169, 254, 169, 254 } };
	static const struct ip private = { AF_INET, { 10, 0, 0, 1 } };
	struct cursor header = cursor_of_text("Authorization");

	check_same(judge_request(judge, destination, request),
		   judge_request(copy, destination, request));
	fuzz_must(judge_secret(judge, "TOKEN", destination, header) ==
		  judge_secret(copy, "TOKEN", destination, header));
	if (!destination->name.size) {
		fuzz_must(address_classify(&destination->address, NULL) != ADDRESS_METADATA);
		return;
	}
	fuzz_must(judge_name(judge, &destination->name).reason == REASON_NONE);
	fuzz_must(judge_address(judge, destination, &metadata, NULL).reason == REASON_METADATA);
	check_same(judge_address(judge, destination, &private, NULL),
		   judge_address(copy, destination, &private, NULL));
}

static void ask(const struct judge *judge, const struct judge *copy, struct cursor question)
{
	struct judged_request request = { .upgrade = question.size % 3 };
	auto_buffer struct buffer rule = { 0 };
	struct destination destination;
	struct verdict verdict;
	struct cursor host;

	if (!cursor_until(&question, ' ', &host) ||
	    !cursor_until(&question, ' ', &request.method) ||
	    !destination_parse(host, 443, &destination))
		return;
	request.path = question;
	verdict = judge_destination(judge, &destination, NULL);
	check_same(verdict, judge_destination(copy, &destination, NULL));
	if (verdict.reason == REASON_NONE) {
		ask_further(judge, copy, &destination, &request);
		verdict = judge_request(judge, &destination, &request);
	}
	if (verdict.reason != REASON_NONE)
		missing_rule_format(verdict.reason, &destination, &request, &rule);
}

/* Such a line could make the fuzzer open any file of the machine. */
static bool may_include(struct cursor text)
{
	auto_free char *copy = mem_strndup(text.data, text.size);

	return strcasestr(copy, "include");
}

static void fuzz(struct cursor input)
{
	struct judge judge = { .audit = input.size % 4 == 0 }, copy = judge;
	struct cursor text, question;
	struct error err;

	if (!cursor_split(&input, '\0', &text) || may_include(text))
		return;
	judge.policy = policy_new();
	if (policy_add_file(judge.policy, fuzz_file(text), &err) == 0 &&
	    policy_seal(judge.policy, &err) == 0) {
		copy.policy = copy_of(judge.policy);
		for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
			fuzz_must(judge_limit(&judge, limit) == judge_limit(&copy, limit));
		for (int i = 0; i < QUESTIONS_MAX && cursor_split(&input, '\n', &question); i++)
			ask(&judge, &copy, question);
	}
	judge_free(&judge);
	judge_free(&copy);
}
