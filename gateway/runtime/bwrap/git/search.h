/*
 * Finds the repositories inside the shares, whose credentials must be covered. Nothing stops a call
 * that only reads, so the search comes to its end before the command starts.
 */
#pragma once

#include "base/error.h"

struct git;

must_check int git_search_shares(struct git *git, struct error *err);
