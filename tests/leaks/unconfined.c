/*
 * LeakSanitizer needs /proc and ptrace, which the worker gives up, and an exit(), which the
 * worker never calls. Linked with --wrap, these make a test build whose worker is NOT CONFINED,
 * and looks for leaks once it has written `end`.
 */
#include <sanitizer/lsan_interface.h>

#include "gateway/shared/confine.h"
#include "gateway/worker/lifecycle_records.h"

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): the linker's names */
typeof(confine_drop_network_and_privilege) __wrap_confine_drop_network_and_privilege;
typeof(confine_system_calls) __wrap_confine_system_calls;
typeof(lifecycle_record_end) __wrap_lifecycle_record_end, __real_lifecycle_record_end;

int __wrap_confine_drop_network_and_privilege(pid_t monitor, struct error *err)
{
	return 0;
}

int __wrap_confine_system_calls(struct error *err)
{
	return 0;
}

void __wrap_lifecycle_record_end(struct proxy *proxy, const struct message_end *end,
				 struct buffer *copy)
{
	__real_lifecycle_record_end(proxy, end, copy);
	__lsan_do_recoverable_leak_check();
}
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */
