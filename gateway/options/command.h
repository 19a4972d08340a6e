/*
 * Commands and their options are tables. Parsing, help, the man page and completion all follow
 * from them.
 */
#pragma once

#include <stdbool.h>

#include "base/json.h"
#include "base/memory.h"

enum {
	STATUS_OK = 0,
	STATUS_NO = 1, /* a negative answer */
	STATUS_USAGE = 2, /* wrong usage, or unreadable input */
};

struct option_spec {
	const char *name; /* without the dashes */
	const char *value; /* "FILE"; NULL for a flag */
	const char *help; /* one phrase, with no final full stop */
	bool repeats; /* otherwise a second one is an error */
	bool has_password; /* a URL, whose user and password are blanked in the list of processes */
};

/* Options that belong together. */
struct option_set {
	const char *title;
	const struct option_spec *options; /* ends with a zeroed entry */
};

struct args;

#define COMMAND_ANY_NUMBER (~0U)
#define COMMAND_SETS_MAX 6

struct command {
	const char *name; /* "run", "policy check" */
	const char *operands; /* for the usage line: "FILE..."; may be NULL */
	const char *summary; /* one line, with no final full stop */
	const char *details; /* paragraphs for --help and the man page; may be NULL */
	const struct option_set *sets[COMMAND_SETS_MAX];
	unsigned int least_operands, most_operands;
	bool wraps_command; /* the first operand ends the options */
	int usage_status; /* the exit status for wrong usage, if not STATUS_USAGE */
	int (*run)(const struct args *args);
};

/* NULL past the last. */
static inline const struct option_set *command_set(const struct command *command, size_t index)
{
	return index < COMMAND_SETS_MAX ? command->sets[index] : NULL;
}

/* Ends with NULL. */
extern const struct command *const command_table[];

/* --json */
extern const struct option_set options_json;

/* A parsed command line. */
struct args {
	const struct command *command;
	struct given_option *given;
	size_t given_count;
	struct strings operands;
	struct strings statements, origins; /* of policy, from a profile */
};

/* `words` follow the command's name, and end with NULL. args must be freed either way. */
must_check int args_parse(const struct command *command, char *const *words, struct args *args,
			  struct error *err);
/* A password moves: it is blanked in `from`, so that there is only one to wipe. */
void args_copy(const struct args *from, struct args *to);
void args_free(struct args *args);

/* The command's option of that name, or NULL. */
const struct option_spec *args_spec(const struct args *args, const char *name);
/* As if it had been given. */
void args_add(struct args *args, const struct option_spec *spec, const char *value);

bool args_flag(const struct args *args, const char *name);
/* NULL if it was not given. */
const char *args_value(const struct args *args, const char *name);
/* Every value, in order. */
const struct strings *args_values(const struct args *args, const char *name);

/* Prints "outgate: " and one line to standard error. Whatever it holds stays text. */
printf_like(1, 2) void cli_message(const char *format, ...);

/* Prints the error as cli_message() does, and returns `status`. */
int cli_fail(const struct error *err, int status);

/* Prints one line of JSON to standard output, with all that could steer a terminal escaped. */
void cli_print_json(const json_t *value);
