#include "gateway/runtime/oci/invocation.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/text.h"
#include "base/timestamp.h"

/*
 * Were a runtime to read its command line otherwise than we do, it might start a container that we
 * never saw. So an option before the verb must be known or have its value after "=", and an option
 * of `create` must be known.
 */
#define HELP " help h "
#define GLOBAL_FLAGS HELP "version v V debug systemd-cgroup "
#define GLOBAL_VALUES " root log log-format log-level criu cgroup-manager platform network "
#define CREATE_FLAGS HELP "detach d keep no-new-keyring no-pivot no-subreaper "
#define CREATE_VALUES " bundle b console-socket pid-file pidfd-socket preserve-fds user-log "
#define EXEC_VALUES                                                                           \
	" process p console-socket pid-file pidfd-socket preserve-fds internal-pid-file cwd " \
	"env e user u additional-gids g process-label apparmor cap c cgroup "

static const struct verb_spec {
	const char *names;
	enum verb verb;
	const char *values, *input;
} verbs[] = {
	{ " create run ", VERB_CREATE, CREATE_VALUES, " bundle b " },
	{ " exec ", VERB_EXEC, EXEC_VALUES, " process p " },
	{ " start ", VERB_START, "", "" },
	{ " delete ", VERB_DELETE, "", "" },
	{ " checkpoint debug events features flags h help kill list pause ps resume spec state "
	  "update wait ",
	  VERB_OTHER },
};

struct runtime_option {
	struct cursor name;
	const char *value;
	size_t words;
};

/* A list has a space before and after each entry. */
static bool is_among(struct cursor word, const char *list)
{
	auto_free char *entry = mem_printf(" %.*s ", (int)word.size, word.data);

	return !strchr(entry + 1, ' ')[1] && strstr(list, entry);
}

/* As in Go, one dash does as well as two. */
static bool read_option(char *const *words, const char *values, struct runtime_option *option)
{
	const char *name, *equals;

	if (!words[0] || words[0][0] != '-' || !words[0][1] || strcmp(words[0], "--") == 0)
		return false;
	name = words[0] + strspn(words[0], "-");
	equals = strchrnul(name, '=');
	*option = (struct runtime_option){ cursor_of(name, (size_t)(equals - name)),
					   *equals ? equals + 1 : NULL, 1 };
	if (!*equals && words[1] && is_among(option->name, values))
		option->value = words[option->words++];
	return true;
}

static char *const *keep(struct strings *list, char *const *words, size_t count)
{
	for (; *words && count; count--)
		strings_add(list, *words++);
	return words;
}

static char *const *parse_globals(char *const *words, struct invocation *call, struct error *err)
{
	struct runtime_option option;

	while (read_option(words, GLOBAL_VALUES, &option)) {
		if (!option.value && !is_among(option.name, GLOBAL_FLAGS)) {
			error_set(err, "write the runtime's option %s as %s=VALUE, or %s=true",
				  *words, *words, *words);
			return NULL;
		}
		if (cursor_is(option.name, "log"))
			call->log = option.value;
		if (cursor_is(option.name, "log-format"))
			call->log_format = option.value;
		words = keep(&call->options, words, option.words);
	}
	return words;
}

/* Options may follow the ID, except where that is followed by a command. */
static int parse_verb(char *const *words, const struct verb_spec *spec, struct invocation *call,
		      struct error *err)
{
	struct runtime_option option;
	bool wants_help = false;

	while (*words) {
		if (!read_option(words, spec->values, &option)) {
			bool is_last = spec->verb == VERB_EXEC || strcmp(*words, "--") == 0;

			call->id = call->id ? call->id : words[strcmp(*words, "--") == 0];
			words = keep(&call->operands, words, is_last ? SIZE_MAX : 1);
		} else if (spec->verb == VERB_CREATE && !is_among(option.name, CREATE_FLAGS) &&
			   !is_among(option.name, CREATE_VALUES)) {
			return error_set(err, "the runtime's option %s is not supported", *words);
		} else if (option.value && is_among(option.name, spec->input)) {
			call->input = option.value;
			words += option.words;
		} else {
			wants_help |= !option.value && is_among(option.name, HELP);
			words = keep(&call->options, words, option.words);
		}
	}
	if (spec->verb != VERB_OTHER && !call->id && !wants_help)
		return error_set(err, "the runtime's command needs a container's ID");
	return 0;
}

int invocation_parse(char *const *words, struct invocation *call, struct error *err)
{
	words = parse_globals(keep(&call->options, words, 1), call, err);
	if (!words || !*words)
		return words ? 0 : -1;
	for (const struct verb_spec *spec = verbs; spec < verbs + ARRAY_SIZE(verbs); spec++) {
		if (!is_among(cursor_of_text(*words), spec->names))
			continue;
		call->verb = spec->verb;
		words = keep(&call->options, words, spec->values ? 1 : SIZE_MAX);
		return parse_verb(words, spec, call, err);
	}
	return error_set(err,
			 "the runtime's command '%s' is not supported, as it might start a "
			 "container without a fence",
			 *words);
}

void invocation_free(struct invocation *call)
{
	strings_free(&call->options);
	strings_free(&call->operands);
}

int invocation_exec(const struct invocation *call, const char *input, struct error *err)
{
	auto_with(strings_free) struct strings words = { 0 };

	input = input ? input : call->input;
	strings_add_all(&words, &call->options);
	if (input) {
		strings_add(&words, call->verb == VERB_CREATE ? "--bundle" : "--process");
		strings_add(&words, input);
	}
	strings_add_all(&words, &call->operands);
	execvp(words.items[0], words.items);
	return error_errno(err, "cannot run the runtime %s", words.items[0]);
}

void invocation_report(const struct invocation *call, const char *message)
{
	auto_close int fd =
		call->log ? open(call->log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644) : -1;
	bool is_json = call->log_format && strcmp(call->log_format, "json") == 0;
	auto_free char *text = mem_printf("outgate: %s", message);
	auto_buffer struct buffer line = { 0 };
	struct timestamp_text now = timestamp_format(timestamp_now());

	if (is_json)
		buffer_printf(&line, "{\"time\":\"%.19sZ\",\"level\":\"error\",\"msg\":", now.text);
	else
		buffer_printf(&line, "time=\"%.19sZ\" level=error msg=", now.text);
	text_add_json(&line, cursor_of_text(text));
	buffer_add_text(&line, is_json ? "}\n" : "\n");
	/* The message also goes to standard error. */
	if (fd >= 0 && file_write_all(fd, buffer_view(&line)) < 0)
		return;
}
