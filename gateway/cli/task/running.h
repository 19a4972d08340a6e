/* What the commands that start, and those that ask, a running task have in common. */
#pragma once

#include "base/buffer.h"
#include "gateway/monitor/spawn/spawn.h"
#include "gateway/options/command.h"

/*
 * Prints the object of a task that has started, and lets the task stay only if that worked: nobody
 * would stop a task of which nobody heard. Returns the exit status.
 */
int running_announce(struct spawn *spawn, const json_t *started);

/* Prints the error of client_ask(), and returns STATUS_NO if there was no such task. */
int running_fail(const struct error *err);

/* Sends `stop` or `wait` to the task that args names. Returns the exit status. */
int running_await_end(const struct args *args, const char *command, bool print_record);

/* Appends an object of strings as "KEY=VALUE KEY=VALUE", made safe for a terminal. */
void running_add_pairs(struct buffer *out, json_t *object);
