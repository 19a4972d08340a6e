/* The options that make a policy, shared by every command that takes one. */
#pragma once

#include "gateway/options/command.h"
#include "policy/judge.h"

#define OPTIONS_MACHINE_CEILING "/etc/outgate/ceiling.policy"

/* --policy, --allow, --allow-host, --use */
extern const struct option_set options_policy;
/* --ceiling, --audit */
extern const struct option_set options_judge;

/* A sealed policy from options_policy. With none of them given, it denies everything. */
must_check struct policy *options_load_policy(const struct args *args, struct error *err);

/* Both sets, and the machine's ceiling if it has one. The caller calls judge_free() either way. */
must_check int options_load_judge(const struct args *args, struct judge *judge, struct error *err);

/* Adds the machine's ceiling, if it has one, and then these. */
must_check int options_load_ceilings(const struct strings *paths, struct judge *judge,
				     struct error *err);

/* A sealed policy from one file. */
must_check struct policy *options_load_file(const char *path, struct error *err);

bool options_machine_has_ceiling(void);
