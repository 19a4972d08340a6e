/*
 * What `status`, `wait` and the summary of `run` make of a hostile worker's replies. The
 * worker_exec() and client_command() here replace the real ones; all between them is real.
 */
#include "gateway/cli/commands.h"
#include "gateway/monitor/task/control_client.h"
#include "gateway/monitor/task/monitor.h"
#include "gateway/monitor/worker_exec.h"
#include "gateway/options/task_options.h"
#include "tests/unit/unit.h"

#define MALFORMED "outgate: the worker sent a malformed reply\n"
/* ESC, BEL, CR, a forged line, DEL, the one-character CSI, a change of direction, a format. */
#define STEERING "\\u001b[2J\\u0007\\r\\nforged\\u007f\\u009b\\u202e%s%n"

static struct task_options options;
static struct task task = { .plan.options = &options };
static const char *reply;
static enum message_type reply_type = MESSAGE_REPLY;
static FILE *real_out, *real_errors;

pid_t worker_exec(int channel)
{
	struct message heard = { 0 };
	pid_t pid = fork();

	if (pid)
		return pid;
	while (channel_receive(channel, UINT32_MAX, false, &heard) == 0 &&
	       channel_send(channel, reply_type, cursor_of_text(reply)) == 0)
		message_free(&heard);
	_exit(0);
}

static json_t *ask_to_end(struct error *err)
{
	return monitor_ask_json(&task, MESSAGE_END, cursor_of(NULL, 0), err);
}

json_t *client_command(const char *name, const char *command, struct error *err)
{
	return strcmp(command, "status") == 0 ? task_status(&task, err) : ask_to_end(err);
}

static void run_command(const struct command *command, const char *option)
{
	auto_with(args_free) struct args args = { 0 };
	struct error err;

	if (args_parse(command, (char *[]){ (char *)"task", (char *)option, NULL }, &args, &err) <
	    0)
		abort();
	command->run(&args);
}

static void show_status(void)
{
	run_command(&command_status, NULL);
}

static void show_status_as_json(void)
{
	run_command(&command_status, "--json");
}

static void show_end(void)
{
	run_command(&command_wait, NULL);
}

static void show_summary(void)
{
	struct error err;
	auto_json json_t *outcome = ask_to_end(&err);

	if (outcome)
		cli_print_outcome(outcome, "log");
	else
		cli_fail(&err, STATUS_USAGE);
}

static void (*const shows[])(void) = { show_status, show_status_as_json, show_end, show_summary };

static void on_stopped(void *context, enum task_cause cause, const char *why)
{
}

/* Also a test's teardown, or cmocka's report of a crash would be captured too. */
static int restore_streams(void **state)
{
	stdout = real_out;
	stderr = real_errors;
	return 0;
}

/* Swaps the streams and not their descriptors, so that a sanitizer's report is still seen. */
static char *output_of(void (*show)(void))
{
	static const struct supervisor_events events = { on_stopped };
	struct error err;
	char *text;
	size_t size;

	task.worker = supervise_start(task.plan.id, &events, &err);
	assert_non_null(task.worker);
	stdout = stderr = mem_check(open_memstream(&text, &size));
	show();
	fclose(stdout);
	restore_streams(NULL);
	supervise_free(task.worker);
	return text;
}

/* Each way to show the reply prints `expected`, and nothing but lines of printable ASCII. */
static void expect_shown(const char *given, const char *expected)
{
	reply = given;
	for (size_t i = 0; i < ARRAY_SIZE(shows); i++) {
		auto_free char *text = output_of(shows[i]);

		for (const char *at = text; *at; at++)
			if (*at != '\n')
				assert_in_range((uint8_t)*at, ' ', '~');
		assert_null(strstr(text, "\nforged"));
		assert_non_null(strstr(text, expected));
	}
}

/* Appends the pattern with each @ replaced. */
static void fill(struct buffer *out, const char *pattern, const char *value)
{
	for (; *pattern; pattern++)
		buffer_add_cursor(out,
				  *pattern == '@' ? cursor_of_text(value) : cursor_of(pattern, 1));
}

/* The value in place of each list, of each entry of one, and of each member of an entry. */
static void expect_shown_anywhere(const char *value, const char *expected)
{
	static const char entries[] =
		"[@, {\"address\":@}, {\"target\":@, \"error\":@}, {\"host\":@, \"address\":@, "
		"\"port\":@, \"flow\":@, \"flows\":@, \"sent\":@, \"received\":@, \"target\":@, "
		"\"reason\":@, \"count\":@, \"missing\":@}]";
	static const char whole[] = "{\"totals\":@, \"open_count\":@, \"open\":@, \"reached\":@, "
				    "\"denied\":@, \"end\":{\"cause\":@}}";
	auto_buffer struct buffer list = { 0 }, flat = { 0 }, deep = { 0 };

	fill(&flat, whole, value);
	expect_shown(buffer_text(&flat), "\n");
	fill(&list, entries, value);
	fill(&deep, whole, buffer_text(&list));
	expect_shown(buffer_text(&deep), expected);
}

TEST(a_reply_that_is_no_json_object_is_an_error)
{
	static const char *const replies[] = {
		"", "\x1b[2J", "{", "{}{}", "[]", "null", "{\"a\":\"\xff\"}", "{\"a\":\"\\u0000\"}",
	};
	static char nested[SUPERVISE_REPLY_MAX];

	for (size_t i = 0; i < ARRAY_SIZE(replies); i++)
		expect_shown(replies[i], MALFORMED);
	memset(nested, '[', sizeof(nested) - 1);
	expect_shown(nested, MALFORMED);
}

TEST(members_may_be_missing_or_of_any_type)
{
	static const char *const values[] = {
		"null",
		"true",
		"1.5",
		"-9223372036854775808",
		"9223372036854775807",
		"\"\"",
		"[]",
		"{}",
		"[[null]]",
		"{\"sent\":[], \"allowed\":\"x\"}",
	};

	expect_shown("{}", "\n");
	for (size_t i = 0; i < ARRAY_SIZE(values); i++)
		expect_shown_anywhere(values[i], "\n");
}

TEST(no_text_steers_the_terminal)
{
	auto_free char *lengthy = mem_printf("\"%s%5000s\"", STEERING, STEERING);

	expect_shown_anywhere("\"" STEERING "\"", "%s%n");
	expect_shown_anywhere("{\"" STEERING "\":0}", "\n");
	expect_shown_anywhere(lengthy, "%s%n");
}

TEST(nor_does_a_refusal)
{
	reply_type = MESSAGE_REFUSAL;
	expect_shown("\x1b[2J\r\nforged\x7f\x9b\xc2\x9b%s%n", "%s%n");
	reply_type = MESSAGE_REPLY;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(a_reply_that_is_no_json_object_is_an_error,
					  restore_streams),
		cmocka_unit_test_teardown(members_may_be_missing_or_of_any_type, restore_streams),
		cmocka_unit_test_teardown(no_text_steers_the_terminal, restore_streams),
		cmocka_unit_test_teardown(nor_does_a_refusal, restore_streams),
	};

	real_out = stdout;
	real_errors = stderr;
	options.labels = json_object();
	task.log.path = (char *)"log";
	return cmocka_run_group_tests(tests, NULL, NULL);
}
