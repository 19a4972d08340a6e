/*
 * The hook of pre-commit runs `python -m pre_commit` at the top of the checkout. So a module there
 * takes the place of pre-commit itself, or of any that it imports.
 */
#pragma once

#include "gateway/runtime/bwrap/git/role.h"

/* GIT_PROGRAM for such a module, and GIT_ON_THE_WAY for the folder of such a package. */
enum git_role git_role_of_import(const char *path, mode_t type);
