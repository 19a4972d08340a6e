/* From a tool in which the first rule that matches wins, to a policy, in which a deny always does.
 */
#pragma once

#include "policy/import/reader.h"

/* Drops each denial that an earlier allow outranks, or reports the exception as not kept. */
void order_settle(struct import *import);
