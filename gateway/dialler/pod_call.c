/*
 * Calls a pod in a client's name. This dialler is in the fence's namespace, where every address but
 * the pod's is local, so the pod's answers come back to it and nothing else can be reached.
 */
#include <netinet/tcp.h>

#include "base/cleanup.h"
#include "gateway/dialler/dialler.h"
#include "netns/family.h"
#include "policy/terms/address_class.h"

/* Answers to these would be refused, or stay in the pod. Some networks probe from link-local. */
static bool can_be_answered(const struct dialler_inward *inward, const struct ip *client,
			    const struct ip *pod)
{
	return address_classify(client, NULL) > ADDRESS_HOST && !ip_equal(client, pod) &&
	       !ip_in_range(client, &inward->pool);
}

int dialler_call_pod(const struct dialler_inward *inward, const struct dialler_order *order,
		     int *out)
{
	static const int on = 1;
	const struct family *family = family_of(&order->address);
	struct ip pod = family_sandbox(family, inward->pod), client = order->address;
	auto_close int fd = socket(family->id, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	union ip_socket from, to;

	if (!can_be_answered(inward, &client, &pod))
		client = family_address(family->gateway);
	if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) < 0 ||
	    setsockopt(fd, IPPROTO_IP, IP_FREEBIND, &on, sizeof(on)) < 0 ||
	    setsockopt(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &on, sizeof(on)) < 0 ||
	    bind(fd, &from.any, ip_to_socket(&client, 0, &from)) < 0 ||
	    (connect(fd, &to.any, ip_to_socket(&pod, order->port, &to)) < 0 &&
	     errno != EINPROGRESS))
		return errno;
	*out = take_fd(&fd);
	return EINPROGRESS;
}
