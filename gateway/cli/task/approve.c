/* `approve` and `refuse`. */
#include <fcntl.h>
#include <sys/file.h>

#include "base/file.h"
#include "gateway/cli/commands.h"
#include "gateway/cli/task/running.h"
#include "gateway/monitor/task/control_client.h"
#include "gateway/shared/approvals.h"
#include "gateway/tools/watch/wording.h"
#include "policy/target.h"
#include "policy/terms/until.h"

static const struct option_set options_answer = {
	"Answer",
	(const struct option_spec[]){
		{ "for", "TIME",
		  "let the answer hold this long, such as 10m (default: to the end)" },
		{ "why", "TEXT", "give a reason, for the log" },
		{ 0 },
	},
};

static const struct option_set options_approve = {
	"Approval",
	(const struct option_spec[]){
		{ "once", NULL, "let only what waits go on, or else the next attempt" },
		{ "save", "FILE", "also add a rule to this policy file, which --for lets end too" },
		{ 0 },
	},
};

struct answering {
	const struct args *args;
	bool approves;
	struct destination to; /* with port 0 if none was given */
	json_t *request;
	struct strings targets;
	int saved; /* the file of --save */
};

static int read_target(const char *word, struct destination *to, struct error *err)
{
	struct pattern pattern;
	struct ports ports = { 0 };

	if (target_parse_rule(cursor_of_text(word), &pattern, &ports, err) < 0)
		return -1;
	if (!target_as_destination(&pattern, &ports, to))
		return error_set(err, "an answer is for one host and one port, like "
				      "example.com:443; for more, use `outgate reload --add`");
	return 0;
}

static int make_request(struct answering *self, struct error *err)
{
	const struct args *args = self->args;
	const char *span = args_value(args, "for"), *why = args_value(args, "why");
	bool once = self->approves && args_flag(args, "once");
	bool save = self->approves && args_flag(args, "save");
	uint64_t ms = 0;

	if (span && once)
		return error_set(err, "--for and --once each say how long; give only one");
	if (span && approval_parse_time(span, &ms, err) < 0)
		return error_prefix(err, "--for %s", span);
	if (why && strlen(why) > APPROVAL_TEXT_MAX)
		return error_set(err, "--why takes up to %d bytes", APPROVAL_TEXT_MAX);
	self->request = wording_answer(args->command->name, ms, once);
	json_object_set_new(self->request, "save", json_boolean(save));
	if (why)
		json_object_set_new(self->request, "why", json_of_text(why));
	return read_target(args->operands.items[1], &self->to, err);
}

static void add_target(struct answering *self, uint16_t port)
{
	struct destination to = self->to;

	to.port = port;
	strings_add(&self->targets, destination_format(&to).text);
}

/* A host alone means the ports on which it waits; or else, as in a rule, 443 and 80. */
static void choose_targets(struct answering *self, const json_t *questions)
{
	const json_t *question;
	struct destination to;
	size_t i;

	if (self->to.port) {
		add_target(self, self->to.port);
		return;
	}
	json_array_foreach(questions, i, question)
		if (destination_parse(cursor_of_text(json_get_text(question, "target")), 0, &to) &&
		    destination_same_host(&to, &self->to))
			add_target(self, to.port);
	if (self->targets.count)
		return;
	add_target(self, PORT_HTTPS);
	add_target(self, PORT_HTTP);
}

/* Only the task knows what waits, and what its workload can write. */
static int survey(struct answering *self, struct error *err)
{
	const char *file = self->approves ? args_value(self->args, "save") : NULL;
	auto_free char *path = file ? file_absolute(file, err) : NULL;
	auto_json json_t *request = json_pack("{ss ss*}", "command", "pending", "save", path);
	auto_json json_t *reply = NULL;

	if (file && (!path || !request)) {
		errno = EINVAL;
		return error_set(err, "--save: cannot use the path %s", file);
	}
	if ((file || !self->to.port) &&
	    !(reply = client_ask(self->args->operands.items[0], request, err)))
		return -1;
	choose_targets(self, json_object_get(reply, "questions"));
	if (!file)
		return 0;
	self->saved = open(json_get_text(reply, "save"),
			   O_RDWR | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0644);
	if (self->saved >= 0 && flock(self->saved, LOCK_EX) == 0)
		return 0;
	error_errno(err, "--save: cannot write %s", file);
	errno = EINVAL;
	return -1;
}

/* In the file's own line ends, after a last line that may lack one. */
static int save_rule(const struct answering *self, const char *target, struct error *err)
{
	int64_t span = json_get_integer(self->request, "for_ms") * (TIMESTAMP_SECOND / 1000);
	int fd = self->saved;
	auto_buffer struct buffer old = { 0 }, line = { 0 };
	auto_free char *rule = span ? mem_printf("allow %s until=%s", target,
						 until_format_moment(timestamp_now() + span).text)
				    : mem_printf("allow %s", target);
	struct cursor text, rest, each;
	const char *end;

	if (lseek(fd, 0, SEEK_SET) < 0 ||
	    file_read_fd(fd, "the file", POLICY_FILE_MAX, &old, err) < 0)
		return error_errno(err, "cannot read the file");
	text = buffer_view(&old);
	if (memchr(text.data, '\0', text.size))
		return error_set(err, "the file is not UTF-8");
	cursor_skip_bom(&text);
	for (rest = text; cursor_split(&rest, '\n', &each);)
		if (cursor_accept(&each, rule) && (!each.size || cursor_is(each, "\r")))
			return 0;
	end = cursor_find(text, "\r\n") ? "\r\n" : "\n";
	buffer_printf(&line, "%s%s%s", !text.size || cursor_ends_with(text, "\n") ? "" : end, rule,
		      end);
	return file_write_all(fd, buffer_view(&line)) < 0
		       ? error_errno(err, "cannot write the file")
		       : 0;
}

static int answer(struct answering *self, const char *target)
{
	auto_buffer struct buffer words = { 0 };
	auto_json json_t *reply = NULL;
	struct error err;

	json_object_set_new(self->request, "target", json_string(target));
	reply = client_ask(self->args->operands.items[0], self->request, &err);
	if (!reply)
		return running_fail(&err);
	wording_add_outcome(&words, target, reply);
	if (args_flag(self->args, "json"))
		cli_print_json(reply);
	else
		puts(buffer_text(&words));
	if (self->saved < 0 || json_object_get(reply, "note") || save_rule(self, target, &err) == 0)
		return STATUS_OK;
	error_prefix(&err, "it is approved, but not saved");
	return cli_fail(&err, STATUS_USAGE);
}

static int run_answer(const struct args *args)
{
	struct answering self = { args, args->command == &command_approve, .saved = -1 };
	int status = STATUS_OK;
	struct error err;

	if (make_request(&self, &err) < 0)
		status = cli_fail(&err, STATUS_USAGE);
	else if (survey(&self, &err) < 0)
		status = running_fail(&err);
	for (size_t i = 0; status == STATUS_OK && i < self.targets.count; i++)
		status = answer(&self, self.targets.items[i]);
	json_decref(self.request);
	strings_free(&self.targets);
	cleanup_close(&self.saved);
	return status;
}

const struct command command_approve = {
	.name = "approve",
	.operands = "TASK HOST[:PORT]",
	.summary = "Let the attempts that wait for a host go on",
	.details =
		"Without a port it approves those on which the host waits, or else 443 and 80. "
		"When the time of --for is up, the flows that the approval opened are closed.\n\n"
		"Exits with 0, 1 if no such task is running, and 2 if no approval can open the "
		"host, as with a deny, a ceiling or a private address.",
	.sets = { &options_answer, &options_approve, &options_json },
	.least_operands = 2,
	.most_operands = 2,
	.run = run_answer,
};

const struct command command_refuse = {
	.name = "refuse",
	.operands = "TASK HOST[:PORT]",
	.summary = "Deny the attempts that wait for a host, and ask about it no more",
	.details = "It also takes back an approval, and closes the flows that this opened.\n\n"
		   "Exits with 0, 1 if no such task is running, and 2 if a rule allows the host.",
	.sets = { &options_answer, &options_json },
	.least_operands = 2,
	.most_operands = 2,
	.run = run_answer,
};
