/* The store in which Chromium, and all that is built on it, finds the roots that a user added. */
#pragma once

#include "base/buffer.h"

/* A PEM bundle from its last certificate on. */
struct cursor nss_last_certificate(struct cursor bundle);

/* Appends a store that trusts the last certificate of a PEM bundle, if that fits in 60 KiB. */
void nss_add_store(struct buffer *out, struct cursor bundle);
