/* What the monitor says of a secret's source while the task runs, and the `secret` record. */
#pragma once

#include "gateway/worker/verdict/proxy_state.h"

/* MESSAGE_SECRET. The next request gets the new value, and responses under way are masked for it.
 */
void secret_news_value(struct proxy *proxy, struct secrets *secrets, struct cursor message);

/* MESSAGE_SECRET_FAILED. Appends the command's complaint, masked. That is never logged. */
void secret_news_failure(struct proxy *proxy, struct cursor message, struct buffer *masked);
