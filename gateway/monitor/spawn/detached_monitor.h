/*
 * The monitor of a detached task, and what it says to the command that forked it (channel.h):
 *
 *	monitor: MESSAGE_REPLY, the object of spawn_prepare()	or MESSAGE_REFUSAL, and it exits
 *	command: MESSAGE_START {kind, interface, container, tap_owner, pass_tap}, and any netns
 *	monitor: MESSAGE_REPLY, the object of spawn_start()	or MESSAGE_REFUSAL, and it exits
 *	command: one byte, to commit
 *
 * With pass_tap the second reply carries the tap. If the stream ends any earlier, so does the task.
 */
#pragma once

#include "gateway/monitor/task.h"

#define SPAWN_MESSAGE_MAX (16 << 20)

/* The whole life of the monitor. Returns its exit status. */
int spawn_monitor_main(struct task_options *options, int channel);
