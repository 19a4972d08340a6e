/* From the text of a line to a statement. */
#pragma once

#include "policy/statement.h"

/* Parses a line that has lost its comment. The caller sets origin, used_at and waivers. */
must_check struct statement *statement_parse(struct cursor text, struct error *err);

/* The options of `allow`, `secret` and `expect`. */
must_check int statement_parse_options(struct cursor text, struct statement *fields,
				       struct cursor *method, struct error *err);
