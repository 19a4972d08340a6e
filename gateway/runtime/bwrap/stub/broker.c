#include "gateway/runtime/bwrap/stub/broker.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <pthread.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/queue.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>

#include "gateway/runtime/bwrap/stub/packet.h"
#include "gateway/runtime/bwrap/stub/sends.h"
#include "gateway/runtime/bwrap/stub/sockets.h"

#define JOBS_MAX 4096
#define STACK_SIZE (256 * 1024)
#define TEND_MS 50
#define INTERRUPTION SIGURG

/* 32-bit programs get no socket. On i386 and on ARM, their clone() has this number. */
#if defined(__x86_64__)
#define COMPAT_ARCH AUDIT_ARCH_I386
#elif defined(__aarch64__)
#define COMPAT_ARCH AUDIT_ARCH_ARM
#else
#define COMPAT_ARCH 0
#endif
#define COMPAT_CLONE 120
#define NONE (-1)

static const struct {
	int native, compat;
	long (*handle)(struct call *call);
} handlers[] = {
	{ SYS_clone, COMPAT_CLONE, call_note_shared_descriptors },
	{ SYS_bind, NONE, sockets_bind },
	{ SYS_connect, NONE, sockets_connect },
	{ SYS_sendto, NONE, sends_sendto },
	{ SYS_sendmsg, NONE, sends_sendmsg },
	{ SYS_sendmmsg, NONE, sends_sendmmsg },
};

struct job {
	LIST_ENTRY(job) link;
	struct seccomp_notif request;
	pthread_t thread;
	bool overdue; /* it was there at the last round too */
	int interruption; /* the error with which its caller is to leave the call */
};

static struct {
	int listener, keeper;
	pthread_attr_t threads;
	int64_t tended_ms;
	pthread_mutex_t lock; /* of what follows */
	LIST_HEAD(, job) jobs;
	unsigned int count;
} broker = { .listener = -1, .lock = PTHREAD_MUTEX_INITIALIZER };

static void on_interruption(int number)
{
	(void)number;
}

/* Returns the keeper's end of a socket, on which the listener and our mount namespace wait. */
static int connect_keeper(void)
{
	auto_close int mounts = open("/proc/self/ns/mnt", O_RDONLY);
	int ends[2];

	if (mounts < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) < 0 ||
	    packet_send(ends[0], "", 1, broker.listener, 0) < 0 ||
	    packet_send(ends[0], "", 1, mounts, 0) < 0)
		return -1;
	broker.keeper = ends[0];
	return ends[1];
}

int broker_start(int listener)
{
	struct rlimit files;

	broker.listener = listener;
	if (listener < 0 || getrlimit(RLIMIT_NOFILE, &files) < 0)
		return -1;
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);
	pthread_attr_init(&broker.threads);
	pthread_attr_setdetachstate(&broker.threads, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&broker.threads, STACK_SIZE);
	sigaction(INTERRUPTION, &(struct sigaction){ .sa_handler = on_interruption }, NULL);
	return connect_keeper();
}

int broker_calls(void)
{
	return broker.keeper;
}

static void reply(const struct seccomp_notif *request, long result)
{
	struct seccomp_notif_resp response = { .id = request->id };

	if (result == CALL_CONTINUE)
		response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
	else if (result < 0)
		response.error = (int)result;
	else
		response.val = result;
	TEMP_FAILURE_RETRY(ioctl(broker.listener, SECCOMP_IOCTL_NOTIF_SEND, &response));
}

static long dispatch(const struct seccomp_notif *request, bool may_block)
{
	auto_with(call_close) struct call call = { .pidfd = -1 };
	bool compat = request->data.arch == COMPAT_ARCH;

	for (size_t i = 0; i < ARRAY_SIZE(handlers); i++) {
		if (request->data.nr != (compat ? handlers[i].compat : handlers[i].native))
			continue;
		if (call_open(&call, broker.listener, request) < 0)
			return -errno;
		call.may_block = may_block;
		return handlers[i].handle(&call);
	}
	return -ENOSYS;
}

static void *work(void *context)
{
	auto_free struct job *job = context;
	long result = dispatch(&job->request, true);

	pthread_mutex_lock(&broker.lock);
	LIST_REMOVE(job, link);
	broker.count--;
	pthread_mutex_unlock(&broker.lock);
	reply(&job->request, result == -EINTR && job->interruption ? -job->interruption : result);
	return NULL;
}

static void start_job(const struct seccomp_notif *request)
{
	struct job *job;

	pthread_mutex_lock(&broker.lock);
	job = broker.count < JOBS_MAX ? calloc(1, sizeof(*job)) : NULL;
	if (job)
		job->request = *request;
	if (job && pthread_create(&job->thread, &broker.threads, work, job) == 0) {
		LIST_INSERT_HEAD(&broker.jobs, job, link);
		broker.count++;
	} else {
		free(job);
		reply(request, -ENOMEM);
	}
	pthread_mutex_unlock(&broker.lock);
}

void broker_take(void)
{
	struct seccomp_notif request = { 0 };
	long result;

	if (recv(broker.keeper, &request, sizeof(request), 0) != sizeof(request))
		return;
	result = dispatch(&request, false);
	if (result == CALL_DEFER)
		start_job(&request);
	else
		reply(&request, result);
}

static void interrupt_overdue(void)
{
	struct job *job;

	LIST_FOREACH(job, &broker.jobs, link) {
		if (job->overdue && !job->interruption)
			job->interruption = call_interruption(broker.listener, &job->request);
		if (job->interruption)
			pthread_kill(job->thread, INTERRUPTION);
		job->overdue = true;
	}
}

int broker_tend(void)
{
	struct timespec now;
	int64_t now_ms;
	bool busy;

	clock_gettime(CLOCK_MONOTONIC, &now);
	now_ms = (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
	pthread_mutex_lock(&broker.lock);
	if (now_ms - broker.tended_ms >= TEND_MS) {
		broker.tended_ms = now_ms;
		interrupt_overdue();
	}
	busy = broker.count;
	pthread_mutex_unlock(&broker.lock);
	return busy ? TEND_MS : -1;
}
