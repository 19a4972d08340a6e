/*
 * The monitor's side of approvals. The worker holds the attempts, and may say anything of them, so
 * a question is believed only as far as the monitor's own policy would ask it. An answer begins
 * here alone: from the control socket, or from --ask-command.
 *
 *	{"command": "pending", "detail": bool, "save": PATH}
 *		task_describe(), or with `detail` task_status(); totals, open_count and questions;
 *		and as `save` the real path of PATH, unless the workload could write that
 *	{"command": "approve" or "refuse", "target": "HOST:PORT", "by": TEXT, "why": TEXT,
 *	 "for_ms": N, "once": bool, "save": bool, "task_id": ID}
 *		the facts of the `approval` record, or `note` if the policy already says the same
 */
#pragma once

#include "gateway/monitor/task.h"

struct asking;

/* Before any secret is read, for the sake of --ask-command: see host_program_open(). */
must_check int asking_open(struct task *task, const struct task_options *options,
			   struct error *err);

/* For struct supervisor_events; `context` is the task. */
void asking_on_change(void *context);

must_check json_t *asking_pending(struct task *task, const json_t *request, struct error *err);
must_check json_t *asking_answer(struct task *task, const json_t *request, struct error *err);

/* Ends the runs of --ask-command. Takes NULL. */
void asking_free(struct asking *asking);
