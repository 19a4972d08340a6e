/* The parts of the fence, one at a time, so that a kernel that lacks two is told of both. */
#include <linux/netlink.h>
#include <sys/utsname.h>

#include "base/cleanup.h"
#include "gateway/shared/confine.h"
#include "gateway/tools/doctor/checks.h"
#include "netns/link.h"
#include "netns/namespace.h"
#include "netns/netlink.h"
#include "netns/nft/ruleset.h"
#include "netns/sockets.h"

#define OLDEST_SUPPORTED "5.14"

int doctor_check_kernel(struct error *note)
{
	struct utsname system;

	if (uname(&system) < 0)
		return error_errno(note, "cannot learn the kernel's version");
	if (confine_check_kernel(note) < 0)
		return -1;
	if (strverscmp(system.release, OLDEST_SUPPORTED) < 0) {
		error_format(note,
			     "Linux %s is older than " OLDEST_SUPPORTED
			     ", so --pids is refused, and "
			     "before 5.12 root can share no writable folder",
			     system.release);
		return DOCTOR_ONLY_WARN;
	}
	error_format(note, "Linux %s", system.release);
	return 0;
}

static int open_netlink(int protocol, const char *what, struct error *err)
{
	int fd = netlink_open(protocol, 0);

	return fd < 0 ? error_errno(err, "cannot open a netlink socket for %s", what) : fd;
}

int doctor_seal(struct error *err)
{
	auto_close int route = -1;
	bool entered;

	if (namespace_gain_privilege(&(struct fence_link){ FENCE_NEW }, &entered, err) < 0 ||
	    namespace_enter_new(err) < 0)
		return -1;
	route = open_netlink(NETLINK_ROUTE, "links", err);
	if (route < 0 || link_check_none(route, err) < 0)
		return -1;
	if (link_set_up((struct link){ route, LINK_LOOPBACK }) < 0)
		return error_errno(err, "cannot bring loopback up");
	return 0;
}

int doctor_check_namespaces(struct error *note)
{
	if (doctor_seal(note) < 0)
		return -1;
	error_format(note, "you can make %s namespaces",
		     geteuid() ? "user and network" : "network");
	return 0;
}

/* Both ends stay in a sealed namespace. Returns the index of the gateway's. */
static int add_sealed_veth(struct error *err)
{
	auto_close int netns = -1, route = -1;
	struct link link;

	if (doctor_seal(err) < 0 || (netns = namespace_open(err)) < 0 ||
	    (route = open_netlink(NETLINK_ROUTE, "links", err)) < 0 ||
	    link_add_veth(route, netns, "eth0", err) < 0)
		return -1;
	link.route = route;
	if (link_find(&link, LINK_GATEWAY_NAME) < 0)
		return error_errno(err, "cannot find the new link");
	return link.index;
}

int doctor_check_veth(struct error *note)
{
	if (add_sealed_veth(note) < 0)
		return -1;
	error_format(note, "a link can be made");
	return 0;
}

int doctor_check_nftables(struct error *note)
{
	struct fence_plan plan = { .pool = { { AF_INET, { 198, 19 } }, 16 } };
	auto_close int netfilter = -1;
	int link = add_sealed_veth(note);

	if (link < 0 || (netfilter = open_netlink(NETLINK_NETFILTER, "nftables", note)) < 0 ||
	    ruleset_install(netfilter, &plan, link, note) < 0)
		return -1;
	error_format(note, "the rules load, with TPROXY");
	return 0;
}

int doctor_check_nflog(struct error *note)
{
	int sockets[FENCE_SOCKET_COUNT];

	if (doctor_seal(note) < 0 || sockets_open(sockets, note) < 0)
		return -1;
	error_format(note, "refused packets can be logged");
	return 0;
}
