/* The monitor's part in `outgate exec` (stub/sessions.h): it logs each command and its end. */
#pragma once

#include "gateway/monitor/task.h"

struct exec_server;

/* Takes the task's `exec` requests from now on. Sets *stub to the socket for the stub. */
must_check struct exec_server *exec_server_open(struct task *task, int *stub, struct error *err);

/* Once the sandbox is gone, and before the task's end. Takes NULL. */
void exec_server_close(struct exec_server *server);
