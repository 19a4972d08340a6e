/* What repositories.c does with each git folder that it finds. */
#pragma once

#include "gateway/runtime/bwrap/git/config/config.h"
#include "gateway/runtime/bwrap/git/repositories.h"

#define GIT_NESTING_MAX 32 /* of the folders in modules/ and logs/ */

struct git_visit {
	struct git *git;
	const char *top; /* what a relative path in a setting starts from, or NULL */
	bool signs; /* by a file that the sandbox sees as it is */
};

/* survey_settings.c: holds the programs that a file and its includes name. */
void git_survey_settings(struct git_visit *visit, const char *path);
void git_hold_link_targets(struct git *git, const char *folder);

/* survey_credentials.c */
bool git_has_setting(const struct git_config *config, bool (*test)(const struct git_setting *));
bool git_folder_has_credentials(const char *folder);
/* Shows the settings without their credentials, and `more` after them. */
void git_cover_config(struct git *git, const char *real, const struct git_config *config,
		      const char *more);
/* Shows a store of credentials as empty. `path` may be NULL. */
void git_cover_file(struct git *git, const char *path);
void git_cover_folder(const struct git_visit *visit, const char *folder, bool is_first);
