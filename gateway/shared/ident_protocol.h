/*
 * Between the worker and the ident process, one packet each way. As in RFC 1413, the question is a
 * connection's two ends, and the answer is who has it. The asker is not trusted.
 */
#pragma once

#include "gateway/shared/log/process_record.h"

/* How long the worker waits for one answer. */
#define IDENT_PATIENCE_MS 500

struct ident_question {
	uint16_t client_port, server_port;
	struct ip client, server; /* the client is in the sandbox */
	uint8_t protocol; /* IPPROTO_TCP or IPPROTO_UDP */
	uint8_t refused; /* by the fence; then TCP has the `sequence` of its SYN */
	uint32_t sequence;
};

/* The answer is a struct process. */
