/* Secrets, and the placeholders that stand for them in the sandbox. */
#pragma once

#include "base/buffer.h"

#define SECRETS_MAX 32
#define SECRET_SIZE_MAX 16384

struct secret {
	char *name;
	char *placeholder;
	char *value;
};

struct secrets {
	struct secret items[SECRETS_MAX];
	size_t count;
};

/* Bit N stands for items[N]. */
typedef uint32_t secret_set;

/*
 * Gives it a random placeholder, in lower case, and as long as the value unless that is short. A
 * BOM, and space and line ends around the value, are dropped. A value that cannot stand in a header
 * is an error that does not show it.
 */
must_check int secret_add(struct secrets *secrets, const char *name, struct cursor value,
			  struct error *err);

/* Wipes and frees the values, but keeps names and placeholders. */
void secret_forget_values(struct secrets *secrets);
void secret_free_all(struct secrets *secrets);
