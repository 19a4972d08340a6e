/* Policies from text, for the tests of policy/. */
#pragma once

#include <sys/mman.h>

#include "base/file.h"
#include "policy/target.h"
#include "tests/unit/unit.h"

#define auto_judge auto_with(judge_free)

/* Loads bytes as a file, whose name is /proc/self/fd/N. NULL if they do not load. */
static inline struct policy *try_load(struct cursor bytes, struct error *err)
{
	auto_close int fd = memfd_create("policy", MFD_CLOEXEC);
	auto_free char *path = mem_printf("/proc/self/fd/%d", fd);
	struct policy *policy = policy_new();

	assert_int_equal(file_write_all(fd, bytes), 0);
	if (policy_add_file(policy, path, err) == 0 && policy_seal(policy, err) == 0)
		return policy;
	policy_free(policy);
	return NULL;
}

static inline struct policy *load(const char *text)
{
	struct error err;
	struct policy *policy = try_load(cursor_of_text(text), &err);

	if (!policy)
		fail_msg("%s\n%s", text, err.text);
	return policy;
}

/* `ceiling` may be NULL. */
static inline struct judge judge_of(const char *policy, const char *ceiling)
{
	return (struct judge){ load(policy), { ceiling ? load(ceiling) : NULL }, ceiling != NULL };
}

/* The line number in an origin; 0 for NULL. */
static inline long line_of(const char *origin)
{
	return origin ? strtol(strrchr(origin, ':') + 1, NULL, 10) : 0;
}

static inline struct destination destination_of(const char *text)
{
	struct destination destination;

	if (!destination_parse(cursor_of_text(text), 0, &destination))
		fail_msg("%s is no destination", text);
	return destination;
}

static inline struct ip ip_of(const char *text)
{
	struct ip ip;

	if (!ip_parse(cursor_of_text(text), &ip))
		fail_msg("%s is no address", text);
	return ip;
}

/* The effective statements, one a line. */
static inline char *statements_of(const struct policy *policy)
{
	auto_buffer struct buffer text = { 0 };

	for (size_t i = 0; i < policy_statement_count(policy); i++) {
		policy_statement(policy, i, &text);
		buffer_add_text(&text, "\n");
	}
	return mem_strdup(buffer_text(&text));
}
