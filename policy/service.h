/*
 * Service names (RFC 8552), such as _http._tcp.example.com. Clients ask for them before they
 * connect to the host, so a rule for the host covers them. The labels could carry data, so only
 * those on a fixed list count.
 */
#pragma once

#include "policy/judge.h"

enum service {
	SERVICE_NONE,
	SERVICE_KNOWN, /* its labels are on the list, and may go upstream */
	SERVICE_PORT, /* they hold a port, as in _8443._https, and never go upstream */
};

/* Sets `host` to the name without its service labels, or to all of it for SERVICE_NONE. */
enum service service_split(const struct name *name, struct name *host);

/*
 * A DNS question. *service is SERVICE_NONE unless the verdict is that of `host`, as a service name
 * has it where no rule speaks of the name itself.
 */
struct verdict service_judge(const struct judge *judge, const struct name *name, struct name *host,
			     enum service *service);
