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
