/*
 * Most of outgate's libraries are loaded at the first call of one of their functions. Loading them
 * all takes longer than any other step of a task's start, and the monitor seldom calls them.
 *
 * Callers see no difference, but a process that gives up the host's files must first load what it
 * will call. GNUmakefile says which libraries are delayed; in some builds none is.
 *
 * An optional library serves one command that runs no task. That command loads it first, so that it
 * can say what to install.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/error.h"

/* Loads those whose names begin with one of `names`, such as "libssl.". The list ends in NULL. */
must_check int delayed_load(const char *const *names, struct error *err);

/* For a process that sees files of the workload's: a call that needs a library then ends it. */
void delayed_forbid(bool forbid);

/* Prints the file names of all but the optional ones on one line. ldd does not show them. */
void delayed_print(FILE *out);
