/*
 * The ident process tells the worker which program has a socket. That takes the right to look into
 * the sandbox's processes, which the worker must not have, and time that the sandbox can stretch,
 * which the monitor must not spend. Nothing depends on it: without it, records lack `process`.
 *
 * It reads questions of one fixed size, what the kernel says, and the addresses, ports and sequence
 * number of a held SYN. It opens no file of the sandbox's, and answers only about processes in the
 * sandbox's network namespace.
 */
#pragma once

#include "gateway/shared/ident_plan.h"

/* Descriptors that are read for one answer, and how many of them after a holder is found. */
#define IDENT_DESCRIPTORS_MAX 16384
#define IDENT_DESCRIPTORS_AFTER 1024

/* The inode of the one socket that has these ends, or 0. `diag` is a NETLINK_SOCK_DIAG socket. */
uint32_t ident_find_socket(int diag, const struct ident_question *question);

/* Leaves `process` zeroed unless it is sure. `home` is the caller's network namespace. */
void ident_find_process(const struct ident_plan *plan, int home,
			const struct ident_question *question, struct process *process);

/* Finds the program behind each SYN that the fence holds, and resets it. Never waits for one. */
void ident_answer_held(const struct ident_plan *plan, int home);
/* What was found then for this very SYN, or a zeroed `process`. */
void ident_recall_held(const struct ident_question *question, struct process *process);
