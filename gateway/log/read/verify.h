/* Checks each task's hash chain and, given keys, its signatures. */
#pragma once

#include "gateway/log/read/map.h"
#include "gateway/log/read/read.h"
#include "gateway/log/signature.h"

/* Those after VERIFY_RUNNING fail. */
enum verify_status {
	VERIFY_INTACT,
	VERIFY_RUNNING,
	VERIFY_CUT,
	VERIFY_EDITED,
	VERIFY_BAD_SIGNATURE,
	VERIFY_UNSIGNED,
	VERIFY_DAMAGED,
	VERIFY_STATUS_COUNT,
};

extern const char *const verify_status_names[VERIFY_STATUS_COUNT];

/* One task in one file or, with no task, a fault of the file itself. */
struct verify_chain {
	const char *key;
	const char *path;
	char *task, *task_id;
	enum verify_status status;
	uint64_t bad_line; /* the first that cannot be trusted; 0 if none */
	char *detail; /* why, unless it is intact */
	uint64_t records, first_line, last_line;
	uint64_t signed_line; /* of the last good signature before any fault */
	uint64_t junk_line; /* after last_line */
	bool claims_signed, ended;
	uint8_t digest[SIGNATURE_DIGEST_SIZE]; /* of the last line */
};

/* Zeroed is ready. */
struct verifier {
	EVP_PKEY **keys;
	size_t key_count;
	struct map chains, files;
	uint64_t counts[VERIFY_STATUS_COUNT]; /* of chains whose file has ended */
	uint64_t tasks, unchecked; /* the second: signed tasks, when there is no key */
};

must_check int verify_add_key(struct verifier *verifier, const char *path, struct error *err);

/* A struct log_reader's callbacks, with the verifier as their context. Any order will do. */
void verify_entry(void *verifier, const struct entry *entry);
void verify_damage(void *verifier, const char *path, uint64_t line, enum source_item item);
void verify_file_end(void *verifier, const char *path);

uint64_t verify_count_failures(const struct verifier *verifier);

/* A sentence or two on the whole, which says what has not been shown too. */
must_check char *verify_conclusion(const struct verifier *verifier);

must_check json_t *verify_chain_json(const struct verify_chain *chain);

void verify_free(struct verifier *verifier);
