/* RFC 6761, 6.3: localhost and the names below it are the asker's own loopback. */
#pragma once

#include "dns/server/server.h"

/*
 * Answers a question for such a name, or for the asker's `host_name`, which may be NULL. Neither is
 * an attempt to leave. False for any other.
 */
bool dns_localhost_reply(struct dns_question *question, const char *host_name);
