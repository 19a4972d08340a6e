/* The upstream proxy, as --upstream-proxy names it. */
#pragma once

#include "base/buffer.h"
#include "policy/terms/name.h"

struct upstream_proxy_plan {
	struct destination proxy;
	char *credentials; /* in base64, for Basic authentication; or NULL */
	bool resolves; /* --upstream-resolves */
};

/* http://[USER:PASSWORD@]HOST[:PORT]. No message repeats the URL. */
must_check int upstream_proxy_parse_url(struct cursor url, struct upstream_proxy_plan *plan,
					struct error *err);
/* Wipes the credentials. */
void upstream_proxy_forget(struct upstream_proxy_plan *plan);
