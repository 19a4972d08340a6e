/* The syntax of git's configuration files (git-config(1), "Syntax"). No file is opened here. */
#pragma once

#include "base/buffer.h"

/* One `name = value`. Git joins the first three with dots, and knows a setting by that key. */
struct git_setting {
	char *key;
	char *section, *name; /* lower case */
	char *subsection; /* or NULL */
	char *value; /* NULL without a `=`, which means true */
	size_t start, end; /* its bytes in the text, to the end of its last line */
	size_t header; /* its index in `headers` */
};

/* One `[section "subsection"]`. */
struct git_header {
	char *stem; /* what the keys below it begin with, without the last dot */
	size_t start, end;
};

/* Zeroed is an empty file. */
struct git_config {
	struct buffer text;
	struct git_setting *settings;
	struct git_header *headers;
	size_t count, header_count;
};

#define auto_git_config auto_with(git_config_free)

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares `setting` */
#define git_config_each(setting, config)                             \
	for (const struct git_setting *setting = (config)->settings; \
	     setting && setting < (config)->settings + (config)->count; setting++)
/* NOLINTEND(bugprone-macro-parentheses) */

/*
 * Refuses what git refuses, and also a NUL, which would cut a key short, a setting above the first
 * header, a name of over 1 KiB and over 65,536 settings. Free `config` either way.
 */
must_check int git_config_parse(struct git_config *config, struct cursor text, struct error *err);
void git_config_free(struct git_config *config);

/* Of the last setting of a key, which is the one that git obeys, or NULL. */
const char *git_config_value(const struct git_config *config, const char *key);

bool git_same_value(const char *a, const char *b);

/* Each adds one line, which git reads back as the same section, or the same name and value. */
void git_config_write_header(struct buffer *out, const struct git_setting *setting);
void git_config_write_value(struct buffer *out, const char *name, const char *value);
/* Both lines. */
void git_config_write(struct buffer *out, const struct git_setting *setting, const char *value);
