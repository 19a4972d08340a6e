/*
 * How wide a request rule is, found by asking the judge about a method, a path or a header that no
 * rule names. That holds through ties, presets and ceilings without reading any of them.
 */
#pragma once

#include "policy/judge.h"

#define PROBE_HEADER "x-outgate-probe"

/* Whether every request, upgrades aside, is allowed. */
bool probe_any_request(const struct judge *judge, const struct destination *to);

/* Whether this request is allowed with any path, even one that can be read in two ways. */
bool probe_any_path(const struct judge *judge, const struct destination *to,
		    const struct judged_request *request);

/* What no one question shows. A slot is a header that a `secret` names, or "?" and a parameter. */
bool probe_denies_addresses(const struct policy *policy);
void probe_list_slots(const struct policy *policy, struct strings *slots);
