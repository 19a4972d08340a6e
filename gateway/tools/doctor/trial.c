/* `outgate run -- true`, as a user would type it, but with no network around it. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/file.h"
#include "gateway/tools/doctor/checks.h"

#define MESSAGES_MAX 65536

static void exec_run(int messages)
{
	int nothing = open("/dev/null", O_RDWR);

	dup2(nothing, STDIN_FILENO);
	dup2(nothing, STDOUT_FILENO);
	dup2(messages, STDERR_FILENO);
	/* Every sandbox has it, so none of the user's is shared. It is quick to search, too. */
	if (chdir("/usr/bin") == 0)
		execl("/proc/self/exe", "outgate", "run", "--quiet", "--log", "/dev/null", "--ro",
		      ".", "--timeout", "60s", "--", "true", NULL);
	perror("cannot start outgate again");
	_exit(EXIT_FAILURE);
}

static int read_complaint(int messages, int status, struct error *note)
{
	auto_buffer struct buffer text = { 0 };
	struct cursor lines, line;

	lseek(messages, 0, SEEK_SET);
	if (file_read_fd(messages, "the messages of `run`", MESSAGES_MAX, &text, note) < 0)
		return -1;
	lines = buffer_view(&text);
	if (!cursor_split(&lines, '\n', &line) || !line.size)
		return error_set(note, "`outgate run -- true` ended with status %d",
				 WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
	cursor_accept(&line, "outgate: ");
	return error_set(note, "%.*s", (int)line.size, line.data);
}

int doctor_check_run(struct error *note)
{
	auto_close int messages = memfd_create("messages", MFD_CLOEXEC);
	pid_t child;
	int status;

	if (doctor_seal(note) < 0)
		return -1;
	child = messages < 0 ? -1 : fork();
	if (child == 0)
		exec_run(messages);
	if (child < 0 || waitpid(child, &status, 0) < 0)
		return error_errno(note, "cannot start `outgate run`");
	if (status)
		return read_complaint(messages, status, note);
	error_format(note, "a command runs in the sandbox");
	return 0;
}
