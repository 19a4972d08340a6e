#include "gateway/monitor/task/deadline.h"

#include "gateway/monitor/task/monitor.h"

int64_t deadline_left_ms(const struct task *task)
{
	struct timeval left;

	if (plan_deadline(&task->plan, &task->plan.options->judge, &left) == TASK_RUNNING)
		return -1;
	return (int64_t)left.tv_sec * 1000 + left.tv_usec / 1000;
}
