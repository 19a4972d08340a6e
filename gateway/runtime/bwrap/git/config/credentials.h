/* What the sandbox is shown of the host's settings: all but credentials, and what needs one. */
#pragma once

#include "gateway/runtime/bwrap/git/config/config.h"

/* Adds the text, less the password, the token and the query of each URL in it. */
void git_add_without_credentials(struct buffer *out, struct cursor text);
/* The same for a value, which may be NULL. */
must_check char *git_without_credentials(const char *value);
bool git_has_url_credentials(struct cursor text);

bool git_asks_to_sign(const struct git_setting *setting);
/* Whether the setting is left out altogether. */
bool git_is_withheld(const struct git_setting *setting);

/* Adds one setting as the sandbox sees it, if it does. `last` is what this returned before. */
const struct git_setting *git_show_setting(struct buffer *out, const struct git_setting *setting,
					   const struct git_setting *last);
/* Adds all of them. Comments stay outside, since a retired token often lives on in one. */
void git_show_config(struct buffer *out, const struct git_config *config);

/* In a setting or in a comment. */
bool git_has_credentials(const struct git_config *config);

/* The file of credentials that a setting names, as it is written there, or NULL. */
must_check char *git_credential_file(const struct git_setting *setting);
