/* Puts a suspicion into words: what was seen, what is usual, and by what rule. */
#pragma once

#include "gateway/tools/log/findings/judge.h"

struct lead explain(const struct fleet *fleet, const struct suspicion *suspicion,
		    enum severity severity);
