#include "gateway/runtime/bwrap/socket_file.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>

#include "base/cleanup.h"
#include "gateway/runtime/bwrap/stub/packet.h"

/* From <linux/un.h>, which clashes with libc's headers. It takes CAP_NET_ADMIN. */
#define SIOCUNIXFILE (SIOCPROTOPRIVATE + 0)

void socket_file_answer(int channel, int socket)
{
	socklen_t size = sizeof(int);
	auto_close int file = -1;
	int family;

	/* To other families the number means other things. */
	if (getsockopt(socket, SOL_SOCKET, SO_DOMAIN, &family, &size) == 0 && family == AF_UNIX)
		file = ioctl(socket, SIOCUNIXFILE);
	packet_send(channel, "", 1, file, MSG_DONTWAIT);
}
