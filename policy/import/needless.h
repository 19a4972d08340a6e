#pragma once

#include "policy/import/import.h"

/* Drops each rule that others leave without effect. Fails if the rules do not load as one policy.
 */
must_check int needless_drop(struct import *import, struct error *err);
