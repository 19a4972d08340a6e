/*
 * Lets git work in the sandbox as it does on the host, and keeps from the host all by which git
 * runs a program. docs/git.md has the user's side; held.h is the mechanism.
 *
 *	search.c	at the start, finds the host's repositories
 *	repositories.c	walks them; survey.h reads their settings and hides their credentials
 *	hidden.c	keeps git from committing a hidden file as empty
 *	role.c		meanwhile, says of each path what git would do with it
 *	offers.c	and what the host's git could now write from the index or HEAD
 *	settle.c	at the end, lets through what is inert
 *	objects.c	sets forged objects aside
 *	staged.c	and keeps held files from coming back through the index
 */
#pragma once

#include "gateway/runtime/bwrap/git/search.h"
#include "gateway/runtime/bwrap/held/held.h"

struct git;

/*
 * If the working folder is a linked worktree or a submodule, and its repository names it in turn,
 * shares that repository's git folder. Call it with the other shares.
 */
void git_share_linked(struct view *view);

/* Call it once all shares and hidden paths are in the view. `home` is the sandbox's. */
must_check struct git *git_guard(struct view *view, struct held *held, const char *home);
/* Waits for the search, and guards what it found. Call it before held_plan(). */
must_check int git_guard_finds(struct git *git, struct git_search *search, struct error *err);
/* After held_free(). Takes NULL. */
void git_free(struct git *git);
