/*
 * A copy-on-write share is an overlay mount whose upper layer is the `after` of a record. Its
 * `before` is taken from the host when the task is over.
 */
#pragma once

#include "gateway/runtime/bwrap/held/store/store.h"
#include "gateway/runtime/bwrap/view/account.h"
#include "gateway/runtime/bwrap/view/view.h"

/* Makes the record, and returns its location for cow_mount(), or NULL and errno. */
must_check char *cow_prepare(const struct store *store, const char *path,
			     const struct account *account);

/* Opens the store before the stage can cover it, if the view has such a share. Otherwise -1. */
int cow_open(const struct view *view);
/* Returns a detached overlay of the attached folder `lower`, or -1 and errno. */
must_check int cow_mount(int lower, int store, const char *location);

/* Whether the record is still an upper layer. */
bool cow_is_open(const struct record *record);
/* Turns the upper layer into a plain `before` and `after`. Does nothing for another record. */
must_check int cow_settle(const struct record *record);
