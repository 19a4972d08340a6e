/* The process that makes the workload's changes to files (see held.h), and what its parts share. */
#pragma once

#include "base/set.h"
#include "gateway/runtime/bwrap/held/keeper/links.h"
#include "gateway/runtime/bwrap/held/keeper/rules.h"
#include "gateway/runtime/bwrap/held/keeper/undo.h"
#include "gateway/runtime/bwrap/held/store/store.h"
#include "gateway/runtime/bwrap/view/account.h"

/* A file or a folder of the host's that the workload must not see. */
struct cover {
	char *path;
	struct buffer content; /* shown in place of a file */
	bool held; /* a write makes a copy; otherwise it is refused */
	bool screened; /* not even for a moment (screen.h) */
	bool in_snapshot; /* the files beside it are copies, and so are young but no drafts */
	bool is_credential; /* the task ends if the workload has read it */
	bool may_have_pieces; /* its folder has changed since covers_search() */
	bool has_refused; /* a file that is named like its draft */
	int parent; /* watched */
	unsigned int record; /* in the store, once it has been needed */
};

struct keeper {
	/* From the monitor. */
	struct rules rules;
	struct store store;
	struct strings paths; /* of held_add_path() */
	struct strings lists; /* where lists of held names are, or would be */
	struct strings overlays; /* the copy-on-write shares */
	struct cover *covers;
	size_t cover_count;
	bool screens; /* one of them is screened, so every open() comes here */
	struct timespec begun;
	const struct account *account;
	char *working_folder, *task;
	int listener; /* of the seccomp filter */
	int stub; /* takes the calls that are not about files */
	int inside; /* the sandbox's mount namespace */

	/* Its own. */
	int outside; /* a copy of the host's mount namespace */
	int proc; /* the host's /proc */
	int descriptors; /* self/fd there, which is not that of a child */
	int report;
	struct statx input; /* a file that is standard input, for reading only; or zeroed */
	struct links links;
	struct undo undo;
	struct set copies; /* by path */
	struct copy **copy_list;
	size_t copy_count;
	uint64_t copies_due_ms; /* for copies_resume(), or 0 */
	uint64_t search_due_ms; /* for covers_search() */
	struct caller *postponed; /* calls to serve again shortly */
	size_t postponed_count;
	uint64_t postponed_due_ms;
	unsigned int waiters; /* children that answer a call */
	uint32_t last_thread; /* the last caller whose status was read, */
	int last_status; /* and that file, or -1 */
	char *last_folder; /* of the last path that keeper_is_held() was asked about, */
	bool last_is_live; /* and whether that folder is not held */
	struct strings notes; /* for the closing lines */
};

/* Serves until the sandbox is gone, settles, writes each note and a NUL to `report`, and exits. */
__attribute__((noreturn)) void keeper_main(struct keeper *keeper, int report);

/* As in struct held_outcome. Free `last_folder` before the workload goes on. */
bool keeper_is_held(void *keeper, const char *path, mode_t type);
must_check char *keeper_find_record(void *keeper, const char *path);

/* Adds a closing line, once. If there are too many, only a warning is added. Keeps errno. */
printf_like(2, 3) void keeper_note(struct keeper *keeper, const char *format, ...);

/* Hands the notes over. A failure ends the task, and the last note says why. */
__attribute__((noreturn)) void keeper_leave(const struct keeper *keeper, int status);

/* Notes the text and errno's, and exits, which ends the task. */
printf_like(2, 3)
	__attribute__((noreturn)) void keeper_fail(struct keeper *keeper, const char *format, ...);
