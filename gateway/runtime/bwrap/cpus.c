#include "gateway/runtime/bwrap/cpus.h"

#include <seccomp.h>

#define ONE 1000
#define LEAST 10 /* the kernel's smallest quota, 1 ms in each 100 */
/* sysconf(_SC_NPROCESSORS_ONLN) counts these. */
#define ONLINE "/sys/devices/system/cpu/online"

int cpus_parse(struct cursor text, uint64_t *thousandths, struct error *err)
{
	uint64_t whole = 0, worth = ONE;
	bool valid = cursor_decimal(&text, CPUS_MAX, &whole);
	uint8_t digit;

	*thousandths = whole * ONE;
	if (cursor_accept(&text, "."))
		for (valid = text.size; valid && cursor_u8(&text, &digit);) {
			valid = digit >= '0' && digit <= '9';
			worth /= 10;
			*thousandths += worth * (digit & 0xf);
		}
	if (!valid || text.size || *thousandths < LEAST)
		return error_set(err, "expected a number from 0.01 to %d, such as 2 or 0.5",
				 CPUS_MAX);
	return 0;
}

/* From the processor that the scheduler gave us, so that tasks spread over the machine. */
static void choose(struct cpus *cpus, const cpu_set_t *allowed, uint64_t count)
{
	size_t first = (size_t)sched_getcpu();

	for (size_t i = 0; count && i < CPUS_MAX; i++) {
		size_t cpu = (first + i) % CPUS_MAX;

		if (CPU_ISSET_S(cpu, sizeof(cpus->chosen), allowed)) {
			CPU_SET_S(cpu, sizeof(cpus->chosen), cpus->chosen);
			count--;
		}
	}
}

static void show_online(const struct cpus *cpus, struct view *view)
{
	auto_buffer struct buffer list = { 0 };

	for (size_t cpu = 0; cpu < CPUS_MAX; cpu++)
		if (CPU_ISSET_S(cpu, sizeof(cpus->chosen), cpus->chosen))
			buffer_printf(&list, "%s%zu", list.size ? "," : "", cpu);
	buffer_add_text(&list, "\n");
	if (view_shows(view, ONLINE) && access(ONLINE, F_OK) == 0)
		view_add_file(view, ONLINE, buffer_view(&list));
}

int cpus_plan(struct cpus *cpus, uint64_t thousandths, struct cgroup **cgroup, struct view *view,
	      struct error *err)
{
	cpu_set_t allowed[ARRAY_SIZE(cpus->chosen)];
	uint64_t most;

	if (!thousandths)
		return 0;
	if (sched_getaffinity(0, sizeof(allowed), allowed) < 0)
		return error_errno(err, "--cpus cannot be enforced");
	most = (uint64_t)CPU_COUNT_S(sizeof(allowed), allowed) * ONE;
	if (thousandths > most)
		thousandths = most;
	cpus->limited = true;
	cpus->has_quota = cgroup_limit_cpu(cgroup, thousandths, err) == 0;
	if (!cpus->has_quota && thousandths % ONE)
		return error_prefix(err, "--cpus cannot be enforced unless it is a whole number");
	choose(cpus, allowed, (thousandths + ONE - 1) / ONE);
	show_online(cpus, view);
	return 0;
}

/* The call succeeds and does nothing, since programs that place their threads die of an error. */
static int freeze_affinity(void)
{
	scmp_filter_ctx filter = mem_check(seccomp_init(SCMP_ACT_ALLOW));
	int result;

	/* A program of an architecture that is not added cannot run at all. */
	seccomp_arch_add(filter, SCMP_ARCH_X86);
	seccomp_arch_add(filter, SCMP_ARCH_ARM);
	result = seccomp_rule_add(filter, SCMP_ACT_ERRNO(0), SCMP_SYS(sched_setaffinity), 0);
	if (result == 0)
		result = seccomp_load(filter);
	seccomp_release(filter);
	errno = -result;
	return result;
}

int cpus_enter(const struct cpus *cpus, struct error *err)
{
	if (cpus->limited && (sched_setaffinity(0, sizeof(cpus->chosen), cpus->chosen) < 0 ||
			      (!cpus->has_quota && freeze_affinity() < 0)))
		return error_errno(err, "--cpus cannot be enforced");
	return 0;
}
