/*
 * The latest word of each of the user's tasks. Nothing here waits for a task, so one that is
 * suspended or flooded holds up neither the others nor the keyboard. No log is read: a task says
 * a bounded amount, whatever its workload does.
 */
#pragma once

#include "base/buffer.h"
#include "base/json.h"
#include "base/memory.h"

#define FLEET_INTERVAL_MS 500

/* One request on a control socket. */
struct fleet_call {
	int fd; /* -1 if none is under way */
	struct buffer reply;
	uint64_t began_ms;
};

struct fleet_task {
	char *name;
	json_t *state; /* the last reply to `pending`, or NULL */
	struct fleet_call poll, answer;
	char *answered; /* the target of `answer` */
};

struct fleet {
	struct fleet_task *tasks; /* by name */
	size_t count;
	struct buffer notice; /* what became of the last answer, or went wrong */
};

/* Finds the tasks, and asks each that is not still being asked. `detailed` may be NULL. */
void fleet_refresh(struct fleet *fleet, const char *detailed);

/* Takes in replies, until a key is pressed or the time is up. False if the terminal is gone. */
must_check bool fleet_wait(struct fleet *fleet, uint64_t until_ms);

/* Sends a request of wording_answer()'s about one of the tasks' questions. */
void fleet_answer(struct fleet *fleet, const json_t *question, json_t *request);

/* May return NULL, and takes it. */
struct fleet_task *fleet_find(const struct fleet *fleet, const char *name);
bool fleet_is_silent(const struct fleet_task *task);
void fleet_free(struct fleet *fleet);
