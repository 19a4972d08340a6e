/* Checks each task's hash chain and, given keys, its signatures, across all the files read. */
#pragma once

#include "gateway/tools/log/read/digests.h"
#include "gateway/tools/log/read/read.h"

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

struct verify_task {
	const char *key; /* its task_id */
	char *name;
	struct verify_piece **pieces;
	size_t piece_count;
	enum verify_status status; /* the worst of theirs */
	bool claims_signed;
};

/* What one file holds of one task or, with no task, a fault of the file itself. */
struct verify_piece {
	const char *key;
	const char *path;
	struct verify_task *task;
	enum verify_status status;
	uint64_t bad_line; /* the first that cannot be trusted; 0 if none */
	char *detail; /* why, unless it is intact */
	bool whole; /* it has every record from `start` to `end` */
	bool listed; /* it is whole, has a fault, or stands for a task that is intact in pieces */

	uint64_t records, first_line, last_line;
	uint64_t highest, length; /* the highest `seq`; that of `end` plus one, or 0 */
	uint64_t signed_line; /* of the last good signature before any fault */
	uint64_t junk_line; /* after last_line */
	bool torn; /* that junk is a last line without its newline */
	bool written_to; /* by a task that runs */
	struct digests digests;
	uint8_t last_digest[SIGNATURE_DIGEST_SIZE];
};

struct verify_file {
	const char *key; /* its path */
	size_t piece_count;
	struct verify_piece *current; /* of its last record */
	uint64_t junk_line; /* the first since that record */
	bool torn, live;
};

/* Zeroed is ready. */
struct verifier {
	EVP_PKEY **keys;
	size_t key_count;
	struct map tasks, pieces, files;
	uint64_t counts[VERIFY_STATUS_COUNT]; /* of tasks, and of files' own faults */
	uint64_t unchecked; /* signed tasks, when there is no key */
};

must_check int verify_add_key(struct verifier *verifier, const char *path, struct error *err);

/* A struct log_reader's callbacks, with the verifier as their context. Any order will do. */
void verify_entry(void *verifier, const struct parsed_record *record);
void verify_damage(void *verifier, const char *path, uint64_t line, enum source_item item);
void verify_file_end(void *verifier, const char *path);

/* Once all is read, and before what follows. */
void verify_finish(struct verifier *verifier);

uint64_t verify_count_failures(const struct verifier *verifier);

/* A sentence or two on the whole, which says what has not been shown too. */
must_check char *verify_conclusion(const struct verifier *verifier);

must_check json_t *verify_piece_json(const struct verify_piece *piece);

void verify_free(struct verifier *verifier);
