/*
 * The worker's seccomp filter. It can make no socket, and aim none anew: there is no connect(), no
 * MSG_FASTOPEN, and no option that routes. Since fcntl() can only size a pipe and nothing can seek
 * or truncate, the log can only be appended to.
 */
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "base/linux.h"
#include "gateway/shared/call_filter.h"
#include "gateway/shared/confine.h"
#include "gateway/shared/worker_plan.h"

static const int allowed[] = {
	SCMP_SYS(pread64),     SCMP_SYS(splice),      SCMP_SYS(accept4),  SCMP_SYS(shutdown),
	SCMP_SYS(getsockname), SCMP_SYS(getpeername), SCMP_SYS(recvmmsg), SCMP_SYS(pipe2),
};

#define OPTION(call, level, name)                           \
	{                                                   \
		SCMP_SYS(call), 2,                          \
		{                                           \
			CALL_IS(1, level), CALL_IS(2, name) \
		}                                           \
	}

/*
 * For the DNS listeners, which are among the first descriptors, but never for the monitor's
 * channel: a socket that is passed there and lingers in its close would stall the monitor. The
 * kernel ignores a descriptor's upper half, so this asks for a bit that the channel's number lacks.
 */
#define SENDMSG(bit)                                                        \
	{                                                                   \
		SCMP_SYS(sendmsg), 2,                                       \
		{                                                           \
			CALL_HAS(0, bit, bit), CALL_HAS(2, MSG_FASTOPEN, 0) \
		}                                                           \
	}
_Static_assert(WORKER_CHANNEL < 4, "it must have none of the bits below");

static const struct call_rule narrowed[] = {
	{ SCMP_SYS(sendto), 1, { CALL_HAS(3, MSG_FASTOPEN, 0) } },
	SENDMSG(4),
	SENDMSG(8),
	SENDMSG(16),
	SENDMSG(32),
	OPTION(setsockopt, SOL_SOCKET, SO_BUF_LOCK),
	OPTION(setsockopt, SOL_SOCKET, SO_KEEPALIVE),
	OPTION(setsockopt, SOL_SOCKET, SO_LINGER),
	OPTION(setsockopt, SOL_SOCKET, SO_RCVBUF),
	OPTION(setsockopt, SOL_SOCKET, SO_REUSEADDR),
	OPTION(setsockopt, SOL_SOCKET, SO_SNDBUF),
	OPTION(setsockopt, IPPROTO_TCP, TCP_KEEPIDLE),
	OPTION(setsockopt, IPPROTO_TCP, TCP_KEEPINTVL),
	OPTION(setsockopt, IPPROTO_TCP, TCP_NODELAY),
	OPTION(setsockopt, IPPROTO_TCP, TCP_WINDOW_CLAMP),
	OPTION(getsockopt, SOL_SOCKET, SO_ERROR),
	OPTION(getsockopt, SOL_SOCKET, SO_MEMINFO),
	OPTION(getsockopt, IPPROTO_TCP, TCP_INFO),
	{ SCMP_SYS(fcntl), 1, { CALL_IS(1, F_SETPIPE_SZ) } },
	{ SCMP_SYS(fcntl), 1, { CALL_IS(1, F_GETPIPE_SZ) } },
	/* To see that the log is still there. With an empty root there is no path to examine. */
	{ SCMP_SYS(statx), 1, { CALL_HAS(2, AT_EMPTY_PATH, AT_EMPTY_PATH) } },
};

int confine_system_calls(struct error *err)
{
	const struct call_filter filter = { allowed, ARRAY_SIZE(allowed), narrowed,
					    ARRAY_SIZE(narrowed) };

	return call_filter_load(&filter, err);
}
