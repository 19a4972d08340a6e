#include "gateway/shared/log/process_record.h"

void process_record(struct record *record, const struct process *process)
{
	auto_record struct record members = { 0 };

	if (!process || !process->pid)
		return;
	record_number(&members, "pid", process->pid);
	record_text(&members, "exe", process->exe);
	record_object(record, "process", &members);
}
