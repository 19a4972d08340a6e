/*
 * Keeps a task's log at its path, whatever happens to the file. The monitor's side of output.h.
 *
 *	renamed, or its folder moved	the log goes on in a new file at the path
 *	removed, replaced, compressed	the same, after the last lines that no piece beside it holds
 *	truncated			it goes on in that file, after those lines
 *
 * A compressor may reach the end of a renamed file before the worker's last write to it. So the
 * lines written since the file was last seen in place are kept for a minute, in case it goes.
 */
#pragma once

#include "gateway/monitor/log/logfile.h"
#include "gateway/shared/log/log_tail.h"

struct rotation;

/* Gives NULL for a log that is no regular file. The other calls take that, and do nothing. */
must_check int rotation_new(struct rotation **rotation, struct logfile *file, struct error *err);

/* Hands over the descriptors from which the worker makes its struct log_link. */
bool rotation_take_link(struct rotation *rotation, int *tail, int *answers);

/*
 * Looks at the file, and returns true if the worker should be made to write, so that it comes to
 * ask. An empty path is left for a moment to whoever renamed the file, unless `at_once`.
 */
bool rotation_check(struct rotation *rotation, bool at_once);

/* Answers MESSAGE_LOG_MOVED. Fails if the log has nowhere to go on, or the worker is not waiting.
 */
must_check int rotation_answer(struct rotation *rotation, struct error *err);

/* Once the worker has written its last, mends a loss that it did not see. */
must_check int rotation_finish(struct rotation *rotation, struct error *err);

void rotation_free(struct rotation *rotation);
