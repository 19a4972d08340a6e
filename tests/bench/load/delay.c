/* A link with a delay, for kernels without netem: two tun devices, and a queue between them. */
#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <poll.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "tests/bench/load/load.h"

#define QUEUE_SIZE 32768 /* packets: more than TCP's buffers can have under way */

static struct packet {
	double due;
	int to;
	size_t size;
	uint8_t bytes[1500];
} queue[QUEUE_SIZE];
static size_t first, count;

static int open_device(const char *name)
{
	struct ifreq request = { .ifr_flags = IFF_TUN | IFF_NO_PI };
	int fd = (int)wire_must(open("/dev/net/tun", O_RDWR | O_NONBLOCK), "/dev/net/tun");

	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", name);
	wire_must(ioctl(fd, TUNSETIFF, &request), name);
	return fd;
}

static void take_packets(int from, int to, double delay)
{
	while (count < QUEUE_SIZE) {
		struct packet *packet = &queue[(first + count) % QUEUE_SIZE];
		ssize_t size = read(from, packet->bytes, sizeof(packet->bytes));

		if (size <= 0)
			return;
		packet->due = meter_now() + delay;
		packet->to = to;
		packet->size = (size_t)size;
		count++;
	}
}

/* Returns the seconds until the next packet is due. */
static double deliver_packets(void)
{
	for (; count; count--, first = (first + 1) % QUEUE_SIZE) {
		double left = queue[first].due - meter_now();

		if (left > 0)
			return left;
		if (write(queue[first].to, queue[first].bytes, queue[first].size) < 0)
			warn("a packet is lost");
	}
	first = 0; /* so that a quiet link touches few pages */
	return PATIENCE_S;
}

/* The operands name the devices, and the job's seconds are the round trip. */
void delay_serve(const struct job *job)
{
	struct pollfd ends[2];

	if (!job->operands[0] || !job->operands[1])
		errx(2, "which two devices?");
	wire_must(prctl(PR_SET_TIMERSLACK, 1), "prctl");
	for (int i = 0; i < 2; i++)
		ends[i] = (struct pollfd){ open_device(job->operands[i]), POLLIN };
	for (;;) {
		double left = deliver_packets();
		struct timespec wait = { (time_t)left, (long)(left * 1e9) % 1000000000 };

		wire_must(ppoll(ends, 2, &wait, NULL), "ppoll");
		for (int i = 0; i < 2; i++)
			if (ends[i].revents)
				take_packets(ends[i].fd, ends[!i].fd, job->seconds / 2);
	}
}
