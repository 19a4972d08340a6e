/*
 * What keeps a covered file unread while the host replaces it. The kernel takes the cover away with
 * the old file (covers.h), and the new one has first stood beside it as a draft. So while a cover
 * is `screened`, the keeper makes every open() of the workload's, also for reading, and looks at
 * the file that it got:
 *
 * - A file under a cover that has gone is covered again, and the call is made anew.
 * - One that is named like a draft or a backup of a hidden file is refused.
 * - Any other that the host has just made in that folder may be a draft too. The call waits until
 *   the file or its name has stood for SCREEN_SETTLE_MS. A name that was there before the task is
 *   no draft's: it is a source that an editor saves, or git's index.
 *
 * A draft can still lie elsewhere, or longer. So the keeper remembers which files it handed over,
 * and knows if one of them later takes a covered name.
 */
#pragma once

#include "gateway/runtime/bwrap/held/keeper/place.h"

#define SCREEN_SETTLE_MS 2000

/* Before the first call is served. */
void screen_start(const struct keeper *keeper);

/* The host has replaced a covered file. An old name that has gone may have been its draft's. */
void screen_forget_gone_names(void);

/*
 * Before a change, or with the `file` that has been opened there; otherwise that is -1. Fails with
 * errno, or with caller->postponed.
 */
must_check int screen_admit(struct caller *caller, const struct place *place, int file);

/* The workload has made what is at the place, so it is no draft of the host's. Keeps errno. */
void screen_note_own(struct keeper *keeper, const struct place *place);

/* Whether a path in a cover's folder begins with the name of a draft, or of a log's piece. */
bool screen_is_copy_name(const struct cover *cover, const char *rest);

/* Whether the workload has had a file open. Errs towards yes, after about a million files. */
void screen_note_opened(const struct keeper *keeper, int fd);
bool screen_was_opened(struct node node);
