/*
 * Ends the log of a worker that died. What the worker shared or wrote gives only numbers and a
 * hash, so by lying it can make the log fail `log verify`, as it could by itself, and no more.
 */
#pragma once

#include "base/json.h"
#include "gateway/monitor/log/logfile.h"
#include "gateway/shared/log/log_progress.h"

/*
 * Finds the last whole record, and cuts off the torn line after it. False if there is no `start`,
 * if there is an `end`, or if the worker died within a write to what cannot be read back.
 */
must_check bool orphaned_log_settle(const struct logfile *file, const struct log_progress *progress,
				    struct log_position *position);

/* Writes `end` with the cause `failure`, and returns it; or NULL. `key` may be NULL. */
must_check json_t *orphaned_log_end(const struct logfile *file, const char *task,
				    const struct log_progress *progress,
				    const struct log_position *position, EVP_PKEY *key);
