#include "gateway/monitor/supervise_ident.h"

#include <signal.h>
#include <sys/wait.h>

#include "base/memory.h"
#include "gateway/shared/call_filter.h"
#include "gateway/shared/ident_plan.h"

struct ident_hold {
	int socket; /* the ident's end, until it starts */
	pid_t pid;
};

struct ident_hold *supervise_ident_new(int *worker, struct error *err)
{
	static const struct timeval patience = { 0, IDENT_PATIENCE_MS * 1000 };
	struct ident_hold *hold;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0) {
		error_format_errno(err, "cannot make a socket for the ident process");
		return NULL;
	}
	setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	hold = mem_alloc(sizeof(*hold));
	*worker = ends[0];
	hold->socket = ends[1];
	return hold;
}

void supervise_ident_start(struct ident_hold *hold, const struct fence_link *link,
			   const struct fence *fence, bool has_stub)
{
	auto_close int socket = take_fd(&hold->socket);
	struct ident_plan plan = { socket, .has_stub = has_stub, .monitor = getpid(),
				   .hold = *fence_hold(fence) };
	struct stat netns;

	if (link->kind == FENCE_TAP ||
	    fstat(link->kind == FENCE_ATTACH ? link->netns : fence_sandbox_fd(fence), &netns) < 0)
		return;
	plan.netns = netns.st_ino;
	hold->pid = fork();
	if (hold->pid == 0)
		ident_main(&plan);
}

void supervise_ident_dismiss(struct ident_hold *hold)
{
	if (hold->pid > 0)
		kill(hold->pid, SIGKILL);
}

void supervise_ident_free(struct ident_hold *hold)
{
	struct error why;

	if (!hold)
		return;
	/* The task went on without it, with no program named in its records. */
	if (hold->pid > 0 && call_filter_explain_death(hold->pid, "ident", &why))
		fprintf(stderr, "outgate: %s\n", why.text);
	if (hold->pid > 0 && kill(hold->pid, SIGKILL) == 0)
		TEMP_FAILURE_RETRY(waitpid(hold->pid, NULL, 0));
	cleanup_close(&hold->socket);
	free(hold);
}
