/* The dialler's seccomp filter. It can dial, but not listen. */
#include "gateway/dialler/dialler.h"
#include "gateway/shared/call_filter.h"

static const int allowed[] = {
	SCMP_SYS(connect), SCMP_SYS(setsockopt), SCMP_SYS(bind),  SCMP_SYS(sendmsg),
	SCMP_SYS(sendto),  SCMP_SYS(poll),	 SCMP_SYS(ppoll),
};

/* Only TCP and UDP: asking for another protocol would have the kernel load its module. */
static const struct call_rule narrowed[] = {
	{ SCMP_SYS(socket), 3, { CALL_IS(0, AF_INET), CALL_IS_TYPE(SOCK_STREAM), CALL_IS(2, 0) } },
	{ SCMP_SYS(socket), 3, { CALL_IS(0, AF_INET), CALL_IS_TYPE(SOCK_DGRAM), CALL_IS(2, 0) } },
	{ SCMP_SYS(socket), 3, { CALL_IS(0, AF_INET6), CALL_IS_TYPE(SOCK_STREAM), CALL_IS(2, 0) } },
	{ SCMP_SYS(socket), 3, { CALL_IS(0, AF_INET6), CALL_IS_TYPE(SOCK_DGRAM), CALL_IS(2, 0) } },
};

int dialler_confine_calls(struct error *err)
{
	const struct call_filter filter = { allowed, ARRAY_SIZE(allowed), narrowed,
					    ARRAY_SIZE(narrowed) };

	return call_filter_load(&filter, err);
}
