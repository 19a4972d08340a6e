/*
 * An organisation's presets, in /etc/outgate/presets, and a user's, in outgate/presets of their
 * folder of settings. The organisation's may replace one that is built in. A user's replaces none,
 * so that a name means the same to a policy's reviewer and to whoever runs it.
 */
#pragma once

#include "base/buffer.h"
#include "base/memory.h"

#define OWN_PRESETS_MACHINE "/etc/outgate/"

/* Until this is called there are only the organisation's. Takes the string, or NULL. */
void own_presets_set_user(char *config_folder);

/* Adds each folder from which this task or a later one could read a preset. */
void own_presets_folders(const struct strings *homes, struct strings *folders);

/* Adds the names of all presets, built-in ones too, in order and each once. */
void own_presets_list(struct strings *names);

struct preset {
	char *name; /* in lower case */
	char *path; /* NULL if it is built in */
	bool is_users;
	struct buffer text;
};

/* NAME or NAME:read, of any kind. Free `preset` even if this fails. */
must_check int preset_read(struct cursor name, bool with_users, struct preset *preset,
			   struct error *err);
void preset_free(struct preset *preset);

/* Where a new one would go; the caller frees it. NULL if it could not be used under that name. */
must_check char *own_presets_path(const char *name, bool for_machine, struct error *err);
