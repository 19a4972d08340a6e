#include <grp.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/bench/load/load.h"

static double read_clock(clockid_t clock)
{
	struct timespec time;

	wire_must(clock_gettime(clock, &time), "a process has ended");
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double read_clocks(const struct clocks *clocks)
{
	double sum = 0;

	for (size_t i = 0; i < clocks->count; i++)
		sum += read_clock(clocks->items[i]);
	return sum;
}

double meter_now(void)
{
	return read_clock(CLOCK_MONOTONIC);
}

struct meter meter_start(const struct job *job)
{
	return (struct meter){ job, meter_now(), read_clocks(&job->contender),
			       read_clocks(&job->load) };
}

bool meter_next(struct meter *meter)
{
	if (meter->started == meter->job->most || meter_now() - meter->began > meter->job->seconds)
		return false;
	meter->started++;
	return true;
}

static void report(unsigned int count, double seconds, double cpu, double load_cpu)
{
	printf("{\"count\":%u,\"seconds\":%.6f,\"cpu\":%.6f,\"load_cpu\":%.6f}\n", count, seconds,
	       cpu, load_cpu);
	fflush(stdout);
}

void meter_report(const struct meter *meter)
{
	report(meter->started, meter_now() - meter->began,
	       read_clocks(&meter->job->contender) - meter->cpu,
	       read_clocks(&meter->job->load) - meter->load_cpu);
}

static double seconds_of(struct timeval time)
{
	return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

/* Times one command from its start to its exit. Its output comes before the result. */
void meter_command(const struct job *job)
{
	struct rusage usage;
	double began, seconds;
	int status;
	pid_t pid;

	if (!job->operands[0])
		errx(2, "which command?");
	if (job->user && (setgroups(0, NULL) < 0 || setgid(job->user) < 0 || setuid(job->user) < 0))
		err(1, "cannot become user %u", job->user);
	wire_must(prctl(PR_SET_CHILD_SUBREAPER, job->orphans), "prctl");
	began = meter_now();
	if (posix_spawnp(&pid, job->operands[0], NULL, NULL, job->operands, environ))
		errx(1, "cannot run %s", job->operands[0]);
	if (waitpid(pid, &status, 0) < 0 || status)
		errx(1, "%s failed", job->operands[0]);
	seconds = meter_now() - began;
	while (wait(NULL) > 0)
		continue;
	getrusage(RUSAGE_CHILDREN, &usage);
	putchar('\n');
	report(1, seconds, seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime), 0);
}
