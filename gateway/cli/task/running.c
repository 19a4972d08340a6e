#include "gateway/cli/task/running.h"

#include <signal.h>

#include "base/text.h"
#include "gateway/monitor/task/control_client.h"
#include "gateway/tools/watch/wording.h"

int running_announce(struct spawn *spawn, const json_t *started)
{
	struct error err;

	signal(SIGPIPE, SIG_IGN);
	cli_print_json(started);
	/* main() says why. */
	if (fflush(stdout) != 0 || ferror(stdout))
		return STATUS_USAGE;
	return spawn_commit(spawn, &err) < 0 ? cli_fail(&err, STATUS_USAGE) : STATUS_OK;
}

int running_fail(const struct error *err)
{
	return cli_fail(err, errno == ENOENT ? STATUS_NO : STATUS_USAGE);
}

int running_await_end(const struct args *args, const char *command, bool print_record)
{
	struct error err;
	auto_json json_t *reply = client_command(args->operands.items[0], command, &err);
	const json_t *end = json_object_get(reply, "end");

	if (!reply)
		return running_fail(&err);
	if (!json_is_object(end)) {
		cli_message("the task ended, but its worker sent no end record");
		return STATUS_USAGE;
	}
	if (print_record)
		cli_print_json(end);
	return STATUS_OK;
}

void running_add_pairs(struct buffer *out, json_t *object)
{
	const char *key, *gap = "";
	json_t *value;

	json_object_foreach(object, key, value) {
		buffer_add_text(out, gap);
		text_add_printable(out, cursor_of_text(key));
		buffer_add_text(out, "=");
		wording_add_text(out, object, key);
		gap = " ";
	}
}
