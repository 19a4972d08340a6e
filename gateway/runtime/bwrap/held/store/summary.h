/* What a task's closing lines say of the stores. `path` is that of the task's own. */
#pragma once

#include "base/memory.h"

/* Names what it holds, if anything. */
void summary_name_changes(const char *path, const char *working_folder, struct strings *lines);

/* Says so if a task that has ended still holds changes for the same working folder. */
void summary_recall_earlier(const char *path, const char *working_folder, struct strings *lines);
