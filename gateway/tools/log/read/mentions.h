/*
 * The names and addresses that a record mentions. Each function hands those of one sort to `test`,
 * until that returns true, and returns whether it did.
 */
#pragma once

#include "gateway/tools/log/read/parsed_record.h"

typedef bool mentions_test(void *context, struct cursor text);

/* Where --host and --address look. */
bool mentions_name(const struct parsed_record *record, mentions_test *test, void *context);
bool mentions_address(const struct parsed_record *record, mentions_test *test, void *context);

/* What a name led to: addresses and CNAMEs. */
bool mentions_answer(const struct parsed_record *record, mentions_test *test, void *context);

/* The names and addresses of the flows that a checkpoint lists as open. */
bool mentions_open(const struct parsed_record *record, mentions_test *test, void *context);
