/* The credentials in the URLs of a file of settings. */
#pragma once

#include "base/buffer.h"

/*
 * Adds the text, less each URL's user and password, and the tokens in its path and query. The rest
 * of a query stays, as a mirror list needs it, and so do the quotes and tags around the URL.
 */
void scrub_urls(struct buffer *out, struct cursor text);
