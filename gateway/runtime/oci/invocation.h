/* The command line of runc, crun and runsc: RUNTIME [OPTION...] VERB [OPTION...] [ID [...]]. */
#pragma once

#include "base/memory.h"

enum verb {
	VERB_OTHER, /* starts no process in a container */
	VERB_CREATE, /* also `run` */
	VERB_START,
	VERB_EXEC,
	VERB_DELETE,
};

/* Zeroed is empty. The single strings point into the words that were parsed, and may be NULL. */
struct invocation {
	enum verb verb;
	const char *id;
	const char *input; /* the bundle of VERB_CREATE; the process file of VERB_EXEC */
	const char *log, *log_format;
	/* The command line, less `input`, in two halves. An option may go between them. */
	struct strings options, operands;
};

/* `words` ends with NULL. A verb that is not known, and so might start a container, is an error. */
must_check int invocation_parse(char *const *words, struct invocation *call, struct error *err);
void invocation_free(struct invocation *call);

/* Becomes the runtime. `input`, unless it is NULL, takes the place of the one that was parsed. */
must_check int invocation_exec(const struct invocation *call, const char *input, struct error *err);

/* Appends to the runtime's --log, which is where an engine looks for the cause of a failure. */
void invocation_report(const struct invocation *call, const char *message);
