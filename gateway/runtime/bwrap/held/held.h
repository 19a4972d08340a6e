/*
 * Held files: the workload sees its own changes to them, and the host does not.
 *
 * A seccomp filter stops each call by which the workload opens a file to write, or makes, moves or
 * removes a name. A process of ours, the keeper, makes that call in its place, one at a time, so
 * nothing can change between the check and the deed. Before the first change to a held path it
 * copies what is there into the store (store.h), and mounts the copy over it. A rename over such a
 * file, as of git's config.lock, works as usual. Under a held name that the host lacks, the host
 * has an empty placeholder until the task ends.
 *
 * So nothing is walked or mounted at the start, a rule holds for a path whatever the host renames,
 * and without a keeper the workload can write nothing.
 *
 *	held_new()
 *	held_add_path(), held_add_file(), held_hide(), held_set_hooks()
 *	held_plan()		before the view is mounted
 *	held_take_view()	once the view is complete
 *	held_watch()		once the command is under its filter
 *	held_end()		once the sandbox is gone
 *
 * Every path is a real, absolute one, which is the same inside and outside.
 */
#pragma once

#include <sys/types.h>

#include "gateway/runtime/bwrap/held/keeper/hooks.h"
#include "gateway/runtime/bwrap/view/view.h"

struct held;

/* Reads the lists of held names. The view has its shares, and is borrowed until the start. */
must_check struct held *held_new(struct view *view, struct error *err);
/* Takes NULL. */
void held_free(struct held *held);

/*
 * Holds a file or a folder, which need not exist, and what symbolic links on the way to it or in it
 * lead to. Costs nothing at the start. Does nothing for a path that the workload cannot change.
 */
void held_add_path(struct held *held, const char *path);

/*
 * Shows `content` in place of a file that the host has, in any share, also after the host has
 * replaced it. In a writable share the file is held. This costs a mount and an early keeper.
 */
void held_add_file(struct held *held, const char *path, struct cursor content);

/* For the closing lines. */
void held_add_note(struct held *held, const char *line);

void held_set_hooks(struct held *held, const struct held_hooks *hooks);

/* For --hide, and for a credential of the task's. The path is as the user gave it. */
must_check int held_hide(struct held *held, const char *given, bool is_credential,
			 struct error *err);

/* After held_take_view(): whether the keeper must also get each open() that only reads. */
bool held_screens(const struct held *held);

struct account;
struct task;

/* Hides the store, and gives each copy-on-write share its upper layer there. */
must_check int held_plan(struct held *held, const struct account *account, const struct task *task,
			 struct error *err);

/* Turns the view's guards into rules. */
void held_take_view(struct held *held);

/*
 * Takes the socket to the stub's broker, on which the filter's listener and the sandbox's mount
 * namespace wait. The keeper starts when it is first needed. If it fails, the task is stopped.
 */
void held_watch(struct held *held, struct task *task, int stub);

/* Before the monitor stops listening, as while a command is given time to end. */
void held_hurry(struct held *held);

/* Adds the closing lines. `fault` says why the keeper failed, or is empty. */
void held_end(struct held *held, struct strings *lines, struct error *fault);
