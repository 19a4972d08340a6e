/*
 * Where held changes wait, out of every workload's sight. A task that holds something has a folder:
 *
 *	ID/folder	its working folder
 *	ID/task		its name
 *	ID/N/path	a record: the held path,
 *	ID/N/before	what the workload first saw there, if anything,
 *	ID/N/after	and its own version, if any, which it writes directly
 *
 * So the store is whole at every moment, and needs no last step that a SIGKILL could prevent. The
 * task locks its folder while it runs.
 */
#pragma once

#include "gateway/runtime/bwrap/held/store/tree.h"

#define STORE_RECORD "%06u" /* so that they sort by age */
#define STORE_BEFORE "before"
#define STORE_AFTER "after"

struct store {
	char *path;
	int fd; /* -1 until it is made or opened */
};

/* The folder of all stores. The caller frees it. */
must_check char *store_home(struct error *err);

/* A name for a new store, which sorts after the earlier ones. */
must_check char *store_path(const char *home);

must_check int store_create(struct store *store, const char *folder, const char *task);
/* Returns whether the store is now locked, which it cannot be while its task runs. */
bool store_open(struct store *store);
void store_free(struct store *store);

/* The text of `folder`, `task` or `path`, or NULL. The caller frees it. */
must_check char *store_text(int folder, const char *name);
must_check int store_set_text(int folder, const char *name, const char *text);

/* Makes a record, and returns its folder. Its name is `*number`. */
must_check int store_add(const struct store *store, const char *path, unsigned int *number);

struct record {
	int folder;
	const char *location; /* of that folder */
	const char *path;
};

/* Returns -1 if any visit did, but goes on. */
typedef int record_visitor(void *context, const struct record *record);
int store_each(const struct store *store, record_visitor *visit, void *context);

/*
 * For a store whose task is over: clears the placeholders, forgets what did not change, and removes
 * the store if that was all.
 */
void store_tidy(const struct store *store);
/* The same, after its keeper has died. */
void store_recover(const char *path);
