/* The program behind an attempt, as a record has it. It is evidence, and never a reason to allow.
 */
#pragma once

#include "gateway/shared/log/log_record.h"

/* A longer path is "..." and its end. */
#define PROCESS_EXE_MAX 512

struct process {
	uint32_t pid; /* as the process itself knows it; 0 if nothing is known */
	char exe[PROCESS_EXE_MAX + 1]; /* any bytes that the sandbox likes */
};

/* Adds `process`, unless it is NULL or not known. */
void process_record(struct record *record, const struct process *process);
