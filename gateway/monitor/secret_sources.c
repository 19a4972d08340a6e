#include "gateway/monitor/secret_sources.h"

#include <ctype.h>
#include <sys/param.h>

#include "base/ascii.h"
#include "base/file.h"
#include "base/units.h"
#include "gateway/monitor/host_program.h"
#include "gateway/monitor/secret_file.h"
#include "gateway/monitor/supervise.h"
#include "gateway/shared/aws_keys.h"
#include "policy/sigv4.h"

/* A command that failed is tried again after this long, then twice as long, up to its usual time.
 */
#define RETRY_MS 1000
/* A word of a command's standard error is not shown from this size on, if it may be a credential.
 */
#define TOKEN_SIZE_MIN 8
/* Has the form of AWS keys too. */
#define NO_VALUE "no value"

struct source {
	struct secret_sources *all;
	char *name;
	bool is_sigv4;
	struct secret_file *file;
	struct host_program *command;
	struct host_run *run;
	struct event *due;
	unsigned int failures; /* in a row */
	char *fault; /* the last of those */
};

struct secret_sources {
	struct task_options *options;
	struct supervisor *worker;
	struct source items[SECRETS_MAX]; /* numbered as the secrets are */
	size_t count;
	struct source *failed; /* at its first run */
	struct error failure; /* the same, for the user */
};

/* All that a source gives, first and later, passes here. `value` is from secret_buffer(). */
static int to_value(const struct source *source, struct cursor text, struct buffer *value,
		    struct error *err)
{
	auto_secret struct buffer keys = secret_buffer();

	if (source->is_sigv4 && aws_keys_normalize(text, &keys, err) < 0)
		return error_prefix(err, "the secret %s", source->name);
	if (source->is_sigv4)
		text = buffer_view(&keys);
	if (secret_check_value(source->name, &text, err) < 0)
		return -1;
	buffer_add_cursor(value, text);
	return 0;
}

static bool is_in_token(uint8_t byte)
{
	return isalnum(byte) || (byte && strchr("+=_-~", byte));
}

static bool may_be_token(struct cursor word, const struct host_result *result)
{
	size_t digits = 0, capitals = 0;

	for (size_t i = 0; i < word.size; i++) {
		digits += isdigit(word.data[i]) != 0;
		capitals += isupper(word.data[i]) != 0;
	}
	return word.size >= TOKEN_SIZE_MIN &&
	       (digits || (capitals > word.size / 4 && capitals < word.size * 3 / 4) ||
		memmem(result->output, result->size, word.data, word.size));
}

/* A failing command may print a credential that we have never seen, as under `set -x`. */
static void add_complaint(struct buffer *out, const struct host_result *result)
{
	struct cursor rest = cursor_trim(cursor_of_text(result->complaint), ascii_is_space);
	bool is_cut = strlen(result->complaint) == sizeof(result->complaint) - 1;

	buffer_add_text(out, rest.size ? ": " : "");
	for (uint8_t byte; rest.size; is_cut = false) {
		struct cursor word = cursor_span(&rest, is_in_token);

		buffer_add_cursor(out, is_cut || may_be_token(word, result) ? cursor_of_text("...")
									    : word);
		if (cursor_u8(&rest, &byte))
			buffer_add(out, byte == '\n' ? &(uint8_t){ ' ' } : &byte, 1);
	}
}

static int add_first(const struct source *source, struct cursor value, struct secrets *secrets,
		     struct error *err)
{
	return (source->is_sigv4 ? secret_add_sigv4 : secret_add)(secrets, source->name, value,
								  err);
}

/* `rest` follows the NAME of --secret. */
static int read_given(struct source *source, const char *rest, struct secrets *secrets,
		      struct error *err)
{
	auto_secret struct buffer content = secret_buffer(), value = secret_buffer();
	const char *name = source->name, *variable = getenv(name);

	if (*rest && rest[1] != '@')
		return error_set(
			err,
			"--secret %s takes no value, which anyone could read in the list of "
			"processes; set the variable, or write %s=@FILE",
			name, name);
	if (*rest && file_read(rest + 2, SECRET_SIZE_MAX, &content, err) < 0)
		return error_prefix(err, "--secret %s", name);
	if (!*rest && !variable && source->is_sigv4)
		return aws_keys_from_environment(&content, err) < 0
			       ? error_prefix(err, "--secret %s", name)
			       : secret_add_sigv4(secrets, name, buffer_view(&content), err);
	if (!*rest && !variable)
		return error_set(
			err, "--secret %s: that variable is not set; export it, or write %s=@FILE",
			name, name);
	if (to_value(source, *rest ? buffer_view(&content) : cursor_of_text(variable), &value,
		     err) < 0)
		return -1;
	if (*rest)
		source->file = secret_file_follow(rest + 2, source->all->options);
	return add_first(source, buffer_view(&value), secrets, err);
}

static void fail_first(struct source *source, const char *why, const struct host_result *result)
{
	struct secret_sources *all = source->all;
	auto_buffer struct buffer complaint = { 0 };

	all->failed = source;
	source->fault = mem_printf("its command failed: %s", why);
	if (result->status)
		add_complaint(&complaint, result);
	error_format(&all->failure, "--secret-command %s: %s%s%s", source->name, why,
		     buffer_text(&complaint),
		     all->options->writable.count && result->status > 0
			     ? " (it runs in /, and sees nothing that the sandbox can write)"
			     : "");
}

static int run_first(struct source *source, struct secrets *secrets, struct error *err)
{
	auto_secret struct buffer value = secret_buffer();
	struct host_result result;
	struct error unusable;

	if (!source->all->failed) {
		host_program_run(source->command, SECRET_COMMAND_TIMEOUT_MS, &result);
		if (result.status)
			fail_first(source, result.failure, &result);
		else if (to_value(source, cursor_of(result.output, result.size), &value,
				  &unusable) < 0)
			fail_first(source, unusable.text, &result);
		explicit_bzero(&result, sizeof(result));
	}
	return add_first(source, value.size ? buffer_view(&value) : cursor_of_text(NO_VALUE),
			 secrets, err);
}

/* The text is not shown, since a command without NAME= may hold anything. */
static int open_command(struct source *source, const char *rest, struct error *err)
{
	struct cursor name = cursor_of_text(source->name);

	if (!cursor_span(&name, ascii_is_variable_byte).size || name.size || !*rest || !rest[1])
		return error_set(err, "write --secret-command 'NAME=COMMAND', where NAME is the "
				      "variable that the sandbox gets");
	source->command = host_program_open(rest + 1, source->all->options, err);
	return source->command ? 0 : error_prefix(err, "--secret-command %s", source->name);
}

void secret_sources_list_variables(const struct strings *given, const struct policy *policy,
				   struct strings *names)
{
	for (size_t i = 0; i < given->count; i++) {
		const char *text = given->items[i];
		auto_free char *name = mem_strndup(text, strcspn(text, "="));

		strings_add(names, name);
		if (policy ? sigv4_is_secret(policy, name) : !strchr(text, '=') && !getenv(name))
			aws_keys_list_variables(names);
	}
}

/* One that is only unset would still show in /proc/PID/environ. */
void secret_sources_forget_variables(const struct strings *given, const struct policy *policy)
{
	auto_with(strings_free) struct strings names = { 0 };

	secret_sources_list_variables(given, policy, &names);
	for (size_t i = 0; i < names.count; i++) {
		char *value = getenv(names.items[i]);

		if (value)
			explicit_bzero(value, strlen(value));
		unsetenv(names.items[i]);
	}
}

static void warn_if_unused(const struct task_options *options, const char *name)
{
	if (options->warn && !strings_have(policy_secret_names(options->judge.policy), name))
		options->warn("no rule uses the secret %s, so it is sent nowhere; add secret=%s to "
			      "the rule for its host",
			      name, name);
}

int secret_sources_read(struct secret_sources **sources, struct task_options *options,
			struct secrets *secrets, struct error *err)
{
	const struct strings *given = &options->secrets, *commands = &options->secret_commands;
	struct secret_sources *all = *sources = mem_alloc(sizeof(*all));

	all->options = options;
	if (given->count + commands->count > SECRETS_MAX)
		return error_set(err, "a task can have at most %d secrets", SECRETS_MAX);
	for (size_t i = 0; i < given->count + commands->count; i++) {
		const char *text =
			i < given->count ? given->items[i] : commands->items[i - given->count];
		struct source *source = &all->items[all->count++];

		*source = (struct source){ all, mem_strndup(text, strcspn(text, "=")) };
		source->is_sigv4 = sigv4_is_secret(options->judge.policy, source->name);
		if (i >= given->count && open_command(source, strchrnul(text, '='), err) < 0)
			return -1;
	}
	for (size_t i = 0; i < all->count; i++) {
		struct source *source = &all->items[i];

		if ((source->command ? run_first(source, secrets, err)
				     : read_given(source, strchrnul(given->items[i], '='), secrets,
						  err)) < 0)
			return -1;
	}
	secret_sources_forget_variables(given, options->judge.policy);
	secret_sources_forget_variables(commands, options->judge.policy);
	for (size_t i = 0; i < all->count; i++)
		warn_if_unused(options, all->items[i].name);
	return 0;
}

static void add_number(struct buffer *message, const struct source *source)
{
	buffer_add(message, &(uint8_t){ (uint8_t)(source - source->all->items) }, 1);
}

/* The worker masks the complaint. */
static int log_failure(const struct source *source, const char *why, struct cursor complaint,
		       struct buffer *masked)
{
	auto_buffer struct buffer message = { 0 };
	struct error lost;

	add_number(&message, source);
	buffer_add(&message, why, strlen(why) + 1);
	buffer_add_cursor(&message, complaint);
	return supervise_ask(source->all->worker, MESSAGE_SECRET_FAILED, buffer_view(&message),
			     masked, &lost);
}

/* The log gets each failure, and the user the first in a row. */
static void fail(struct source *source, const char *why, struct cursor complaint)
{
	auto_buffer struct buffer masked = { 0 };

	if (log_failure(source, why, complaint, &masked) < 0)
		return;
	free(source->fault);
	source->fault = mem_printf("%s%.2048s", why, buffer_text(&masked));
	if (!source->failures++ && source->all->options->warn)
		source->all->options->warn(
			"cannot renew the secret %s, so its last value stays: %s", source->name,
			source->fault);
}

static void renew(struct source *source, struct cursor text)
{
	auto_secret struct buffer message = secret_buffer(), value = secret_buffer();
	struct error err;

	if (to_value(source, text, &value, &err) < 0) {
		fail(source, err.text, cursor_of_text(""));
		return;
	}
	add_number(&message, source);
	buffer_add_cursor(&message, buffer_view(&value));
	supervise_tell(source->all->worker, MESSAGE_SECRET, buffer_view(&message));
	source->failures = 0;
	free(take_pointer(&source->fault));
}

static void schedule(struct source *source)
{
	uint64_t refresh_ms = source->all->options->secret_refresh_ms;
	uint64_t ms = source->file ? SECRET_FILE_LOOK_MS
		      : refresh_ms ? refresh_ms
				   : SECRET_REFRESH_DEFAULT_MS;

	if (source->failures)
		ms = MIN(ms, (uint64_t)RETRY_MS << MIN(source->failures - 1, 16));
	evtimer_add(source->due, units_timeval(ms));
}

static void on_command_done(void *context, const struct host_result *result)
{
	struct source *source = context;

	source->run = NULL;
	if (result->status == 0) {
		renew(source, cursor_of(result->output, result->size));
	} else {
		auto_free char *why = mem_printf("its command failed: %s", result->failure);
		auto_secret struct buffer complaint = secret_buffer();

		add_complaint(&complaint, result);
		fail(source, why, buffer_view(&complaint));
	}
	schedule(source);
}

static void on_command_due(evutil_socket_t fd, short what, void *context)
{
	struct source *source = context;

	source->run =
		host_program_start(source->command, event_get_base(source->due), cursor_of_text(""),
				   SECRET_COMMAND_TIMEOUT_MS, on_command_done, source);
}

static void on_look_due(evutil_socket_t fd, short what, void *context)
{
	struct source *source = context;
	struct buffer content = secret_buffer();
	struct error err;
	int news = secret_file_look(source->file, &content, &err);

	/* With keys of its own choice, the workload could sign for a stranger's account. */
	if (news > 0 && source->is_sigv4 && secret_file_may_be_forged(source->file))
		news = error_set(&err,
				 "%s has changed in a folder that the sandbox can write; keep AWS "
				 "keys outside, or in a folder of their own",
				 source->file->path);
	if (news > 0)
		renew(source, buffer_view(&content));
	else if (news < 0)
		fail(source, err.text, cursor_of_text(""));
	secret_wipe(&content);
	schedule(source);
}

int secret_sources_watch(struct secret_sources *sources, struct event_base *base,
			 struct supervisor *worker, struct error *err)
{
	sources->worker = worker;
	if (sources->failed) {
		log_failure(sources->failed, sources->failed->fault, cursor_of_text(""), NULL);
		*err = sources->failure;
		return -1;
	}
	for (struct source *source = sources->items; source < sources->items + sources->count;
	     source++) {
		if (!source->file && !source->command)
			continue;
		source->due = mem_check(
			evtimer_new(base, source->file ? on_look_due : on_command_due, source));
		schedule(source);
	}
	return 0;
}

json_t *secret_sources_faults(const struct secret_sources *sources)
{
	json_t *faults = mem_check(json_object());

	for (size_t i = 0; sources && i < sources->count; i++)
		if (sources->items[i].fault)
			json_object_set_new(faults, sources->items[i].name,
					    json_of_text(sources->items[i].fault));
	return faults;
}

void secret_sources_free(struct secret_sources *sources)
{
	for (size_t i = 0; sources && i < sources->count; i++) {
		struct source *source = &sources->items[i];

		host_program_cancel(source->run);
		host_program_free(source->command);
		secret_file_free(source->file);
		if (source->due)
			event_free(source->due);
		free(source->name);
		free(source->fault);
	}
	free(sources);
}
