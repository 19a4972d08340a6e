/*
 * Turns another tool's allowlist, or a package manager's configuration, into statements.
 *
 * The result never allows more than the input did. An allow whose meaning cannot be kept is left
 * out, with a remark; so is any that a denial which cannot be kept would narrow.
 * The input may hold credentials, so
 * nothing of it is repeated but hosts, ports and the names of files and services.
 */
#pragma once

#include "base/map.h"
#include "policy/policy.h"

#define IMPORT_FILE_SIZE_MAX (16 << 20)
#define IMPORT_FILES_MAX 1024
#define IMPORT_CHOICES_MAX 1024 /* jobs or workloads in one file */
#define IMPORT_SIZE_MAX (64 << 20) /* of all files, each as often as it is read */
#define IMPORT_RULES_MAX 200000 /* and as many remarks */

struct import_place {
	const char *file;
	unsigned int line; /* 0 for the file as a whole */
};

struct import_rule {
	struct import_place place;
	bool deny;
	struct pattern pattern;
	char *statement; /* NULL once the rule has been dropped */
};

struct import_remark {
	struct import_place place;
	bool lost; /* something that the input allows is not in the result */
	char *text;
};

/* Zeroed is empty. */
struct import {
	const char *client; /* whose rules to take, of several in a file; may be NULL */
	const char *root; /* where absolute paths start; may be NULL */
	bool private; /* each name that is allowed may resolve to a private address */
	bool understood; /* the input is surely of its format, so it may allow nothing */
	const char *preset; /* one that the result must use; may be NULL */
	struct import_rule *rules;
	size_t rule_count;
	struct import_remark *remarks;
	size_t remark_count;
	struct map remarked; /* so that none is made twice */
	struct strings files;
	size_t size; /* of those */
};

struct import_format {
	const char *name;
	int (*read)(struct import *import, struct import_place place, struct cursor text,
		    struct error *err);
	bool first_match_wins, has_clients;
};

/* Ends with a zeroed entry. */
extern const struct import_format import_formats[];

/* Adds the rules of each file; "-" is standard input. Finding none may be an error. */
must_check int import_files(struct import *import, const struct import_format *format,
			    const struct strings *paths, struct error *err);
void import_free(struct import *import);
