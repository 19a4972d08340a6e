/*
 * What a runtime asks of the plugin: the CNI_* variables and the JSON on standard input, checked as
 * the CNI specification 1.1.0 says. Nothing here opens a file.
 */
#pragma once

#include "base/cursor.h"
#include "base/json.h"
#include "base/memory.h"

#define CNI_INPUT_MAX (4 << 20)

/* Section 5, "Error". A function that returns one of these has filled err unless it is CNI_OK. */
enum cni_code {
	CNI_OK = 0,
	CNI_BAD_VERSION = 1,
	CNI_UNSUPPORTED_FIELD = 2,
	CNI_UNKNOWN_CONTAINER = 3,
	CNI_BAD_VARIABLE = 4,
	CNI_IO_FAILURE = 5,
	CNI_UNDECODABLE = 6,
	CNI_BAD_CONFIGURATION = 7,
	CNI_NOT_AVAILABLE = 50,
	/* Ours: */
	CNI_POLICY_REFUSED = 100,
	CNI_TASK_FAILED = 101,
	CNI_LINK_CHANGED = 102,
	CNI_DELEGATE_FAILED = 103,
};

#define cni_fail(code, ...) (error_format(__VA_ARGS__), (code))

enum cni_version {
	CNI_0_3_0,
	CNI_0_3_1,
	CNI_0_4_0,
	CNI_1_0_0,
	CNI_1_1_0,
	CNI_VERSION_COUNT,
};

extern const char *const cni_version_names[CNI_VERSION_COUNT];

enum cni_operation {
	CNI_ADD,
	CNI_DEL,
	CNI_CHECK,
	CNI_STATUS,
	CNI_GC,
	CNI_VERSION
};

struct cni_request {
	/* The caller's, from CNI_COMMAND, _CONTAINERID, _NETNS, _IFNAME and _ARGS. May be NULL. */
	const char *command, *container_id, *netns, *interface, *args;
	const char *path; /* CNI_PATH, likewise */

	enum cni_operation operation;
	json_t *config; /* an object, once it is decoded */
	/* These two are not set for VERSION. */
	enum cni_version version;
	const char *network;
};

/* Checks the variables that the operation needs, the version and the network's name. */
must_check enum cni_code cni_request_read(struct cni_request *request, struct cursor input,
					  struct error *err);
void cni_request_free(struct cni_request *request);

/* Whether an object has this string as a member. */
bool cni_member_is(const json_t *object, const char *key, const char *text);

/* The first object in a list that has both members, or NULL. `second_key` may be NULL. */
const json_t *cni_find_item(const json_t *list, const char *key, const char *text,
			    const char *second_key, const char *second_text);
