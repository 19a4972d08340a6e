#include "gateway/monitor/host_program.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/descriptors.h"
#include "base/file.h"
#include "base/host_path.h"
#include "gateway/monitor/host_runner.h"

#define BETWEEN_WORDS " \t\n;&|()<>`'\"="

struct host_program {
	pid_t runner;
	int orders;
};

struct host_run {
	int answer;
	struct event *answered;
	void (*done)(void *context, const struct host_result *result);
	void *context;
};

/* `gh auth token` names no file, whatever the working folder holds. */
static bool names_file(const char *word)
{
	struct stat status;

	return word[0] == '/' ||
	       (strpbrk(word, "./") && stat(word, &status) == 0 && S_ISREG(status.st_mode));
}

static int check_word(const char *word, const struct strings *writable, struct error *err)
{
	auto_with(path_trail_free) struct path_trail trail = { 0 };
	auto_free char *path = file_absolute(word, err);
	const char *holder;

	if (!path)
		return -1;
	path_trace(path, &trail);
	holder = path_trail_holder(&trail, writable);
	if (holder)
		return error_set(
			err,
			"the sandbox could change %s, since it can write %s; keep what the "
			"command uses elsewhere",
			word, holder);
	return word[0] == '/' ? 0
			      : error_set(err, "the command runs in /, so write %s as %s", word,
					  trail.end);
}

/* Only to say early and clearly what would fail anyway. */
static int check_command(const char *command, const struct strings *writable, struct error *err)
{
	auto_free char *words = mem_printf("/bin/sh %s", command);
	char *rest = words;

	for (const char *word; (word = strsep(&rest, BETWEEN_WORDS));)
		if (names_file(word) && check_word(word, writable, err) < 0)
			return -1;
	return 0;
}

struct host_program *host_program_open(const char *command, const struct task_options *options,
				       struct error *err)
{
	struct host_program *program;
	int ends[2] = { -1, -1 };
	pid_t pid;

	if (check_command(command, &options->writable, err) < 0)
		return NULL;
	pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0 ? -1 : fork();
	if (pid == 0)
		host_runner_main(ends[1], command, options);
	cleanup_close(&ends[1]);
	if (pid < 0) {
		cleanup_close(&ends[0]);
		error_format_errno(err, "cannot start a process for the command");
		return NULL;
	}
	program = mem_alloc(sizeof(*program));
	*program = (struct host_program){ pid, ends[0] };
	return program;
}

void host_program_free(struct host_program *program)
{
	if (!program)
		return;
	close(program->orders);
	kill(program->runner, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(program->runner, NULL, 0));
	free(program);
}

/* Returns the socket that the answer comes on, or -1. */
static int order(const struct host_program *program, struct cursor input, uint64_t timeout_ms)
{
	auto_close int file = memfd_create("input", MFD_CLOEXEC);
	struct iovec part = { &timeout_ms, sizeof(timeout_ms) };
	int ends[2];

	if (file < 0 || file_write_all(file, input) < 0 || lseek(file, 0, SEEK_SET) < 0 ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return -1;
	if (descriptors_send(program->orders, &part, 1, (int[]){ ends[1], file },
			     HOST_RUNNER_FD_COUNT, MSG_DONTWAIT) < 0)
		cleanup_close(&ends[0]);
	close(ends[1]);
	return ends[0];
}

static void receive(int answer, struct host_result *result)
{
	if (TEMP_FAILURE_RETRY(recv(answer, result, sizeof(*result), 0)) != sizeof(*result))
		*result = (struct host_result){ -1, "the process that runs it has failed" };
}

/* Other forks of the monitor may hold the socket too. */
void host_program_cancel(struct host_run *run)
{
	if (!run)
		return;
	event_free(run->answered);
	shutdown(run->answer, SHUT_RDWR);
	cleanup_close(&run->answer);
	free(run);
}

static void on_answered(evutil_socket_t fd, short what, void *context)
{
	struct host_run run = *(struct host_run *)context;
	struct host_result result;

	receive(run.answer, &result);
	host_program_cancel(context);
	run.done(run.context, &result);
	explicit_bzero(&result, sizeof(result));
}

struct host_run *host_program_start(struct host_program *program, struct event_base *base,
				    struct cursor input, uint64_t timeout_ms,
				    void (*done)(void *context, const struct host_result *result),
				    void *context)
{
	struct host_run *run = mem_alloc(sizeof(*run));

	*run = (struct host_run){ order(program, input, timeout_ms), NULL, done, context };
	run->answered = mem_check(event_new(base, run->answer, EV_READ, on_answered, run));
	if (run->answer < 0 || event_add(run->answered, NULL) < 0)
		event_active(run->answered, EV_READ, 0);
	return run;
}

void host_program_run(struct host_program *program, uint64_t timeout_ms, struct host_result *result)
{
	auto_close int answer = order(program, cursor_of_text(""), timeout_ms);

	receive(answer, result);
}
