/* The `response` record: a server's refusal, which would otherwise look like success. */
#pragma once

#include "gateway/worker/client/conn.h"

/* For each head. Those of 400 and above are logged, within the bounds that denials have. */
void response_record_add(struct conn *conn, unsigned int status);
