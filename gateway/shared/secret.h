/* Secrets, and the placeholders that stand for them in the sandbox. */
#pragma once

#include "base/buffer.h"
#include "base/memory.h"

#define SECRETS_MAX 32
#define SECRET_SIZE_MAX 16384
/* How many of the values that a secret has had before stay masked, and their bytes together. */
#define SECRET_EARLIER_MAX 256
#define SECRET_EARLIER_SIZE_MAX (256 << 10)

struct secret {
	char *name;
	char *placeholder;
	char *value;
	bool is_sigv4; /* its values are as aws_keys.h has them */
	struct strings earlier; /* oldest first */
};

struct secrets {
	struct secret items[SECRETS_MAX];
	size_t count;
	const char *seed; /* if set, the same text gives the same placeholders; borrowed */
};

/* Bit N stands for items[N]. */
typedef uint32_t secret_set;

/*
 * Drops a BOM, and space and line ends around the value. A value that cannot stand in a header is
 * an error that does not show it.
 */
must_check int secret_check_value(const char *name, struct cursor *given, struct error *err);

/* Checks it, and gives it a random placeholder: in lower case, and as long unless it is short. */
must_check int secret_add(struct secrets *secrets, const char *name, struct cursor value,
			  struct error *err);

/* The same for AWS keys. The placeholder stands for their id. */
must_check int secret_add_sigv4(struct secrets *secrets, const char *name, struct cursor value,
				struct error *err);

/*
 * For a workload whose variables are set before its task starts: makes each placeholder
 * outgate_secret_NAME_TAG, in lower case. Does nothing if `tag` is NULL.
 */
must_check int secret_tag_placeholders(struct secrets *secrets, const char *tag, struct error *err);

/* For a value that was checked. The placeholder stays. False if it is the value already. */
bool secret_replace(struct secret *secret, struct cursor value);

/* NULL if there is none. */
const struct secret *secret_find(const struct secrets *secrets, const char *name);

/* Has room for all that a source can give, since growing would leave copies behind. */
struct buffer secret_buffer(void);
void secret_wipe(struct buffer *buffer);
#define auto_secret auto_with(secret_wipe)

/* Wipes and frees the values, but keeps names and placeholders. */
void secret_forget_values(struct secrets *secrets);
void secret_free_all(struct secrets *secrets);
