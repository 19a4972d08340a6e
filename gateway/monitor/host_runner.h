/* The processes behind host_program.h. */
#pragma once

#include "gateway/monitor/host_program.h"

/*
 * An order is one packet: the timeout in milliseconds, as a uint64_t, with these descriptors. The
 * answer is one struct host_result. To close the other end of its socket is to cancel the run.
 */
enum host_runner_fd {
	HOST_RUNNER_ANSWER,
	HOST_RUNNER_INPUT,
	HOST_RUNNER_FD_COUNT,
};

/* In a fork of the monitor. Serves orders until their socket closes. */
__attribute__((noreturn)) void host_runner_main(int orders, const char *command,
						const struct task_options *options);
