/* The ports of a rule. */
#pragma once

#include "base/buffer.h"

#define PORTS_RANGES_MAX 64
#define PORT_SSH 22
#define PORT_HTTP 80
#define PORT_HTTPS 443
/* One past the last port. */
#define PORT_END 65536U

struct port_range {
	uint16_t first, last;
};

enum ports_form {
	PORTS_IMPLIED, /* none were written */
	PORTS_NAMED,
	PORTS_EVERY, /* :* */
};

/* The ranges are sorted, and neither overlap nor touch. */
struct ports {
	enum ports_form form;
	size_t count;
	struct port_range ranges[PORTS_RANGES_MAX];
};

/* What follows the colon: "*", or "22,443,8000-8100". */
must_check int ports_parse(struct cursor text, struct ports *ports, struct error *err);

/* Adds a range in its place. False if there are too many. */
bool ports_add(struct ports *ports, uint16_t first, uint16_t last);

/* A range that this splits is lost if there is no room for it. */
void ports_remove(struct ports *ports, const struct ports *gone);
bool ports_meet(const struct ports *a, const struct ports *b);

/* Appends "22,443,8000-8100". */
void ports_format(const struct port_range *ranges, size_t count, struct buffer *out);
