/*
 * A policy: statements from files, options and presets, added in any order and then sealed. Only a
 * sealed policy can be judged by (judge.h), and it takes no more statements but `inbound`. Its
 * rules end as its time is set (expiry.h).
 */
#pragma once

#include "base/buffer.h"
#include "base/memory.h"
#include "policy/terms/name.h"

#define POLICY_FILE_MAX 32000000 /* bytes */
#define POLICY_LINE_MAX 8192 /* bytes, before the comment */
#define POLICY_DEPTH_MAX 16 /* of includes */
#define POLICY_FILES_MAX 1024
#define POLICY_STATEMENTS_MAX 1000000
#define POLICY_SAME_HOST_MAX 2048 /* statements with one name or range */
#define POLICY_SECRETS_MAX 256 /* distinct names */
#define POLICY_FAULTS_MAX 100

struct policy;

/* What a rule matches, ports aside. */
struct pattern {
	enum {
		PATTERN_EXACT, /* example.com */
		PATTERN_BELOW, /* *.example.com */
		PATTERN_TREE, /* .example.com */
		PATTERN_ANY, /* * */
		PATTERN_RANGE, /* 10.0.0.0/8 */
	} kind;
	struct name name;
	struct ip_range range;
};

must_check int pattern_parse(struct cursor text, struct pattern *pattern, struct error *err);
bool pattern_matches(const struct pattern *pattern, const struct destination *destination);
/* Whether `outer` matches everything that `inner` does. */
bool pattern_covers(const struct pattern *outer, const struct pattern *inner);
struct destination_text pattern_format(const struct pattern *pattern);

struct policy *policy_new(void);
/* Takes NULL. */
void policy_free(struct policy *policy);

/* A message names file, line, cause and the likely fix. After one, the policy can only be freed. */
must_check int policy_add_file(struct policy *policy, const char *path, struct error *err);
/* The same for text that is in no file, and so can include none. Its origins are "NAME:LINE". */
must_check int policy_add_text(struct policy *policy, const char *name, struct cursor text,
			       struct error *err);
/* --allow RULE and --allow-host NAME. `number` counts from 1, for the origin "--allow:2". */
must_check int policy_add_allow(struct policy *policy, const char *rule, unsigned int number,
				struct error *err);
must_check int policy_add_host(struct policy *policy, const char *name, unsigned int number,
			       struct error *err);
/* --use NAME */
must_check int policy_add_preset(struct policy *policy, const char *name, struct error *err);
/* One effective statement, as policy_statement() gave it. Opens no file. */
must_check int policy_add_statement(struct policy *policy, const char *origin, const char *text,
				    struct error *err);

/* Returns a descriptor, which the policy closes, or -1 once it has filled err. */
typedef int policy_open_fn(void *context, const char *path, struct error *err);

/* From now on every file, includes too, is opened by `opener`: for an author who is not trusted. */
void policy_open_with(struct policy *policy, policy_open_fn *opener, void *context);

enum policy_fault {
	POLICY_FAULT_SYNTAX,
	POLICY_FAULT_CONFLICT,
	POLICY_FAULT_EXPECT,
};

typedef void policy_fault_fn(void *context, enum policy_fault fault, const char *origin,
			     const char *message);

/*
 * For the linter: from now on a fault in a file's lines goes to `report`, and loading goes on, up
 * to POLICY_FAULTS_MAX. A policy that reported one must never be enforced.
 */
void policy_report_faults(struct policy *policy, policy_fault_fn *report, void *context);

/*
 * Only for the policy in a log whose `start` lacks `narrow_wins`: there a plain rule tied with
 * those that name methods or paths, and so allowed every request. Call it before sealing.
 */
void policy_let_plain_rules_tie(struct policy *policy);

/* Checks ties and `expect` lines, and builds the index. */
must_check int policy_seal(struct policy *policy, struct error *err);

/*
 * The effective statements, in canonical spelling, with includes and presets expanded and `expect`
 * lines left out. Adding them all to a new policy gives one that judges alike. Appends statement
 * `index` to text, and returns its origin, which lives as long as the policy.
 */
size_t policy_statement_count(const struct policy *policy);
const char *policy_statement(const struct policy *policy, size_t index, struct buffer *text);

/* Every file that was read, includes too: absolute paths, with symbolic links unresolved. */
const struct strings *policy_files(const struct policy *policy);
/* Adds one, for a policy whose statements were read by another process. */
void policy_note_file(struct policy *policy, const char *path);

/* The files that policy_add_file() was given and that can be read again, as they were named. */
const struct strings *policy_roots(const struct policy *policy);
bool policy_statement_in_root(const struct policy *policy, size_t index);
bool policy_has_opener(const struct policy *policy);

/* The names that its `secret` statements use, each once. */
const struct strings *policy_secret_names(const struct policy *policy);

/* The ports of its `inbound` statements. Returns how many, or `most` + 1 if they do not fit. */
size_t policy_inbound_ports(const struct policy *policy, uint16_t *ports, size_t most);

/* Calls back for each range of ports of each `allow` or `ask` of addresses. */
void policy_each_address_allow(const struct policy *policy,
			       void (*visit)(void *context, const struct ip_range *range,
					     uint16_t first_port, uint16_t last_port),
			       void *context);

/* Calls back for each `secret` statement that allows this header, with each range's first port. */
void policy_each_secret_host(const struct policy *policy, const char *header,
			     void (*visit)(void *context, const char *secret,
					   const struct pattern *pattern, uint16_t port),
			     void *context);
