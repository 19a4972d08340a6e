#include "gateway/monitor/spawn/tap.h"

#include <fcntl.h>
#include <linux/if_ether.h>
#include <linux/if_tun.h>
#include <sys/ioctl.h>

#include "base/memory.h"
#include "netns/link.h"

int tap_release(const struct fence *fence, uid_t owner, int *passed, struct error *err)
{
	auto_close int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
	int tap = fence_sandbox_fd(fence);

	if (null < 0 || ioctl(tap, TUNSETOWNER, (unsigned long)owner) < 0 ||
	    ioctl(tap, TUNSETPERSIST, 1) < 0 ||
	    (passed && (*passed = fcntl(tap, F_DUPFD_CLOEXEC, 0)) < 0))
		return error_errno(err, "cannot keep the tap");
	/* The number stays the fence's to close. */
	return dup3(null, tap, O_CLOEXEC) < 0 ? error_errno(err, "cannot release the tap") : 0;
}

/* The prefixes hold the gateway, so that a guest needs no on-link route. */
json_t *tap_describe(void)
{
	return mem_check(json_pack("{ss ss si ss s{ssss} s{ssss}}", "name", LINK_GATEWAY_NAME,
				   "mac", FENCE_SANDBOX_MAC, "mtu", ETH_DATA_LEN, "dns",
				   FENCE_GATEWAY_V4, "ipv4", "address", FENCE_SANDBOX_V4 "/30",
				   "gateway", FENCE_GATEWAY_V4, "ipv6", "address",
				   FENCE_SANDBOX_V6 "/126", "gateway", FENCE_GATEWAY_V6));
}
