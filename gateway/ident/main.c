#include <fcntl.h>
#include <linux/netlink.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>

#include "gateway/ident/ident.h"
#include "gateway/shared/call_filter.h"
#include "gateway/shared/confine.h"
#include "gateway/shared/footprint.h"
#include "netns/namespace.h"

static const int allowed[] = {
	SCMP_SYS(readlinkat), SCMP_SYS(getdents64), SCMP_SYS(fstat),  SCMP_SYS(newfstatat),
	SCMP_SYS(fcntl),      SCMP_SYS(bind),	    SCMP_SYS(sendto), SCMP_SYS(setsockopt),
	SCMP_SYS(poll),	      SCMP_SYS(ppoll),
};

/* With the monitor's rights, it can write no file, run no program and reach only the sandbox. */
static const struct call_rule narrowed[] = {
	{ SCMP_SYS(openat), 1, { CALL_HAS(2, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY) } },
	{ SCMP_SYS(setns), 1, { CALL_IS(1, CLONE_NEWNET) } },
	{ SCMP_SYS(socket), 2, { CALL_IS(0, AF_NETLINK), CALL_IS(2, NETLINK_SOCK_DIAG) } },
};

static void serve(const struct ident_plan *plan, int home)
{
	struct pollfd ready[] = { { plan->worker, POLLIN }, { plan->hold.log, POLLIN } };
	struct ident_question question;
	struct process process;

	while (poll(ready, ARRAY_SIZE(ready), -1) > 0) {
		/* First, since the kernel queues a SYN here before the worker can ask about it. */
		ident_answer_held(plan, home);
		if (!ready[0].revents)
			continue;
		if (recv(plan->worker, &question, sizeof(question), MSG_TRUNC) != sizeof(question))
			return;
		if (question.refused && question.protocol == IPPROTO_TCP)
			ident_recall_held(&question, &process);
		else
			ident_find_process(plan, home, &question, &process);
		if (send(plan->worker, &process, sizeof(process), MSG_NOSIGNAL) < 0)
			return;
	}
}

void ident_main(const struct ident_plan *plan)
{
	const struct call_filter filter = { allowed, ARRAY_SIZE(allowed), narrowed,
					    ARRAY_SIZE(narrowed), .opens_files = true };
	const int keep[] = { plan->worker, plan->hold.log, plan->hold.raw[0], plan->hold.raw[1] };
	struct error unsaid;
	int home;

	prctl(PR_SET_NAME, "outgate-ident");
	footprint_drop_openssl();
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != plan->monitor ||
	    confine_detach(keep, ARRAY_SIZE(keep), &unsaid) < 0 || chdir("/") < 0 ||
	    (home = namespace_open(&unsaid)) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0 ||
	    call_filter_load(&filter, &unsaid) < 0)
		_exit(1);
	footprint_trim();
	serve(plan, home);
	_exit(0);
}
