/*
 * The latest word of each of the user's tasks. Nothing here waits for a task, so one that is
 * suspended or flooded holds up neither the others nor the keyboard. No log is read: a task says
 * a bounded amount, whatever its workload does.
 */
#pragma once

#include "base/buffer.h"
#include "base/json.h"
#include "base/memory.h"

#define ROSTER_INTERVAL_MS 500

/* One request on a control socket. */
struct roster_call {
	int fd; /* -1 if none is under way */
	struct buffer reply;
	uint64_t began_ms;
};

struct roster_task {
	char *name;
	json_t *state; /* the last reply to `pending`, or NULL */
	struct roster_call poll, answer;
	char *answered; /* the target of `answer` */
};

struct roster {
	struct roster_task *tasks; /* by name */
	size_t count;
	struct buffer notice; /* what became of the last answer, or went wrong */
};

/* Finds the tasks, and asks each that is not still being asked. `detailed` may be NULL. */
void roster_refresh(struct roster *roster, const char *detailed);

/* Takes in replies, until a key is pressed or the time is up. False if the terminal is gone. */
must_check bool roster_wait(struct roster *roster, uint64_t until_ms);

/* Sends a request of wording_answer()'s about one of the tasks' questions. */
void roster_answer(struct roster *roster, const json_t *question, json_t *request);

/* May return NULL, and takes it. */
struct roster_task *roster_find(const struct roster *roster, const char *name);
bool roster_is_silent(const struct roster_task *task);
void roster_free(struct roster *roster);
