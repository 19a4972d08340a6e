/*
 * The parts of a request's head that belong to our connection with the server: its first line, and
 * the fields for framing, upgrades and the connection itself. Most heads leave as they came.
 */
#pragma once

#include "base/buffer.h"
#include "gateway/http/syntax.h"
#include "policy/terms/name.h"

struct forward {
	const struct http_request *request;
	struct http_controls controls;
	bool for_proxy, drop_upgrade, drop_close;
	bool respell; /* its framing is valid, but not in the spelling that every server knows */
	bool compressed; /* it has a transfer coding besides chunked */
	bool dropped[HTTP_FIELDS_MAX]; /* the caller writes the other fields */
};

void forward_plan(struct forward *forward, const struct http_request *request, bool for_proxy,
		  bool drop_upgrade, bool drop_close);

/* Sets named[i] for each field that Connection names. */
void forward_mark_named(const struct http_head *head, bool *named);

/* The first line, and a Host if there was none. */
void forward_write_start(const struct forward *forward, const struct destination *to,
			 struct buffer *out);

/* A response's head, changed to say that it is the last on its connection (RFC 9112 9.6). */
void forward_write_last_response(const struct http_head *head, struct buffer *out);

/* What stands in for the fields that were dropped, and the empty line. */
void forward_write_end(const struct forward *forward, struct buffer *out);
