/*
 * Linked with --wrap, this makes a test build whose worker is as good as taken over: once confined,
 * it makes any system call that a test names (puppet.py). Between such sessions it works as usual.
 *
 * A call that the filter forbids fails with FORBIDDEN here, where the product dies of it, so that
 * one worker can try them all. A file in FOLDER REMOVES THE GUARD that it names.
 */
#include <seccomp.h>
#include <sys/un.h>

#include "gateway/dialler/dialler.h"
#include "gateway/shared/channel.h"
#include "gateway/shared/confine.h"
#include "gateway/worker/io/uplink.h"

#define FOLDER "/tmp/takeover"
#define FORBIDDEN EHWPOISON
#define RELEASE (-1)

/* A call, and the memory that its pointers lead into. It goes back with the result in `number`. */
static struct {
	int64_t number, arguments[6];
	uint8_t memory[1 << 16];
} call;

static int strings = -1, to_dialler = -1, to_monitor = -1;
static bool without_filter, without_address_guard;

__attribute__((constructor)) static void choose_guards(void)
{
	without_filter = access(FOLDER "/without-filter", F_OK) == 0;
	without_address_guard = access(FOLDER "/without-address-guard", F_OK) == 0;
}

static void obey(evutil_socket_t fd, short what, void *context)
{
	const int64_t facts[] = {
		(intptr_t)call.memory,	      strings,		 to_dialler, to_monitor,
		sizeof(struct dialler_order), MESSAGE_TYPE_COUNT
	};
	const int64_t *given = call.arguments;
	ssize_t size;

	if (recv(fd, &call, sizeof(call), 0) <= 0 || send(fd, facts, sizeof(facts), 0) < 0)
		_exit(1);
	while ((size = recv(fd, &call, sizeof(call), 0)) > 0 && call.number != RELEASE) {
		long result = syscall(call.number, given[0], given[1], given[2], given[3], given[4],
				      given[5]);

		call.number = result < 0 ? -errno : result;
		send(fd, &call, (size_t)size, 0);
	}
}

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): the linker's names */
typeof(uplink_new) __wrap_uplink_new, __real_uplink_new;
typeof(channel_receive) __wrap_channel_receive, __real_channel_receive;
typeof(confine_system_calls) __wrap_confine_system_calls, __real_confine_system_calls;
typeof(seccomp_init) __wrap_seccomp_init, __real_seccomp_init;
typeof(dialler_vet) __wrap_dialler_vet, __real_dialler_vet;

struct uplink *__wrap_uplink_new(struct event_base *base, int dialler)
{
	const struct sockaddr_un test = { AF_UNIX, FOLDER "/strings" };

	if (to_dialler >= 0) /* the inward diallers come later */
		return __real_uplink_new(base, dialler);
	to_dialler = dialler;
	strings = socket(AF_UNIX, SOCK_SEQPACKET, 0);
	if (connect(strings, (const struct sockaddr *)&test, sizeof(test)) < 0)
		abort();
	event_add(event_new(base, strings, EV_READ | EV_PERSIST, obey, NULL), NULL);
	return __real_uplink_new(base, dialler);
}

int __wrap_channel_receive(int channel, size_t most, bool trusted, struct message *message)
{
	to_monitor = channel;
	return __real_channel_receive(channel, most, trusted, message);
}

int __wrap_confine_system_calls(struct error *err)
{
	return without_filter ? 0 : __real_confine_system_calls(err);
}

scmp_filter_ctx __wrap_seccomp_init(uint32_t otherwise)
{
	return __real_seccomp_init(strings < 0 ? otherwise : SCMP_ACT_ERRNO(FORBIDDEN));
}

bool __wrap_dialler_vet(struct dialler *dialler, const struct dialler_order *order,
			union ip_socket *to)
{
	if (!without_address_guard)
		return __real_dialler_vet(dialler, order, to);
	ip_to_socket(&order->address, order->port, to);
	return true;
}
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */
