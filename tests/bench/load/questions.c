/*
 * DNS questions for A records, in batches, over the job's names in turn. The operand is an address
 * in whose /16 every answer must lie. The last answer is printed before the result.
 */
#include <arpa/inet.h>
#include <string.h>

#include "base/cleanup.h"
#include "tests/bench/load/load.h"

#define BATCH 16
#define HEADER_SIZE 12
#define QUESTION_SIZE (HEADER_SIZE + 1 + sizeof(NAME) + 4)
#define ANSWER_SIZE (QUESTION_SIZE + 16)

struct batch {
	struct mmsghdr headers[BATCH];
	struct iovec vectors[BATCH];
	uint8_t messages[BATCH][512];
};

/* For each ID in flight, 1 + the number of its name. */
static unsigned int asked[65536];

static void prepare(struct batch *batch, size_t size)
{
	for (size_t i = 0; i < BATCH; i++) {
		batch->vectors[i] = (struct iovec){ batch->messages[i], size };
		batch->headers[i].msg_hdr =
			(struct msghdr){ .msg_iov = &batch->vectors[i], .msg_iovlen = 1 };
	}
}

static void write_question(uint8_t *message, uint16_t id, unsigned int name)
{
	static const uint8_t model[QUESTION_SIZE] = "\0\0\1\0\0\1\0\0\0\0\0\0"
						    "\6n00000\5bench\4test\0\0\1\0\1";

	memcpy(message, model, sizeof(model));
	memcpy(message, &id, sizeof(id));
	for (uint8_t *digit = message + HEADER_SIZE + 6; name; name /= 10)
		*digit-- = (uint8_t)('0' + name % 10);
}

static unsigned int ask(int fd, struct meter *meter, struct batch *batch, unsigned int room)
{
	unsigned int count = 0;

	for (; count < room && count < BATCH && meter_next(meter); count++) {
		uint16_t id = (uint16_t)meter->started;
		unsigned int name = (meter->started - 1) % meter->job->names;

		asked[id] = name + 1;
		write_question(batch->messages[count], id, name);
	}
	if (count && sendmmsg(fd, batch->headers, count, 0) != (int)count)
		err(1, "cannot send questions");
	return count;
}

/* RFC 1035, 4.1: a response, NOERROR, our question, and one A record. */
static void check(const uint8_t *message, size_t size, struct in_addr *address)
{
	uint8_t question[QUESTION_SIZE];
	uint16_t id;

	memcpy(&id, message, sizeof(id));
	if (!asked[id])
		errx(1, "an answer to no question");
	write_question(question, id, asked[id] - 1);
	asked[id] = 0;
	if (size != ANSWER_SIZE || !(message[2] & 0x80) || (message[3] & 15) || message[7] != 1 ||
	    memcmp(message + HEADER_SIZE, question + HEADER_SIZE, QUESTION_SIZE - HEADER_SIZE) != 0)
		errx(1, "a wrong answer: %zu bytes, code %d", size, message[3] & 15);
	if (memcmp(message + size - 4, address, 2) != 0)
		errx(1, "an answer with the wrong address");
	memcpy(address, message + size - 4, 4);
}

void questions_run(const struct job *job)
{
	static struct batch out, in;
	int fd = wire_connect(job, SOCK_DGRAM);
	struct meter meter = meter_start(job);
	unsigned int waiting = 0, sent;
	struct in_addr address;

	if (!job->operands[0] || !inet_pton(AF_INET, job->operands[0], &address))
		errx(2, "which address is right?");
	prepare(&out, QUESTION_SIZE);
	prepare(&in, sizeof(in.messages[0]));
	for (;;) {
		long count;

		while ((sent = ask(fd, &meter, &out, job->parallel - waiting)))
			waiting += sent;
		if (!waiting)
			break;
		count = wire_must(recvmmsg(fd, in.headers, BATCH, MSG_WAITFORONE, NULL),
				  "no answer");
		for (long i = 0; i < count; i++, waiting--)
			check(in.messages[i], in.headers[i].msg_len, &address);
	}
	puts(inet_ntoa(address));
	meter_report(&meter);
}
