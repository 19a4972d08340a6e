/* From a survey to a policy, as the JSON that `policy suggest --json` prints. */
#pragma once

#include "gateway/tools/log/replay/traffic.h"

/* This many names under one parent get a wildcard offered. */
#define PROPOSAL_SIBLINGS 5

/*
 * { rules, offers, unused, denied, tasks, unlisted }; docs/allowlists.md lists their members. With
 * `lookups`, names that were allowed but never reached are among the rules, and not `unused`.
 */
must_check json_t *proposal_make(struct traffic *survey, bool lookups);
