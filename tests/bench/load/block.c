#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/bench/load/load.h"

/* A prime number of pages, so that no buffer's worth of lost or repeated bytes goes unseen. */
#define PATTERN_SIZE ((size_t)251 * 4096)
#define SAMPLE_SIZE 256

static uint8_t pattern[PATTERN_SIZE];
/* The first holds the pattern for good. tee() lends its pages to the second, for each piece. */
static int store[2], outgoing[2];

static void open_pipe(int ends[2])
{
	wire_must(pipe(ends), "pipe");
	wire_must(fcntl(ends[0], F_SETPIPE_SZ, (int)PATTERN_SIZE), "cannot widen a pipe");
}

void block_init(void)
{
	uint64_t state = 1;

	for (size_t i = 0; i < PATTERN_SIZE; i++) {
		state = state * 6364136223846793005 + 1442695040888963407;
		pattern[i] = (uint8_t)(state >> 56);
	}
	open_pipe(store);
	open_pipe(outgoing);
	wire_must(write(store[1], pattern, PATTERN_SIZE), "write");
}

static size_t piece_at(size_t done)
{
	return MIN(BLOCK_SIZE - done, PATTERN_SIZE - done % PATTERN_SIZE);
}

bool block_send(int fd)
{
	static uint8_t unsent[PATTERN_SIZE];

	for (size_t done = 0; done < BLOCK_SIZE; done += piece_at(done)) {
		size_t size =
			(size_t)wire_must(tee(store[0], outgoing[1], piece_at(done), 0), "tee");
		unsigned int more = done + size < BLOCK_SIZE ? SPLICE_F_MORE : 0;

		if (splice(outgoing[0], NULL, fd, NULL, size, more) != (ssize_t)size) {
			/* The origin lives on, and its next transfer must start clean. */
			wire_must(read(outgoing[0], unsent, sizeof(unsent)), "read");
			return false;
		}
	}
	return true;
}

bool block_receive(int fd)
{
	static uint8_t unused[PATTERN_SIZE];

	for (size_t done = 0; done < BLOCK_SIZE; done += piece_at(done)) {
		size_t rest = piece_at(done) - SAMPLE_SIZE;
		uint8_t sample[SAMPLE_SIZE];

		if (recv(fd, unused, rest, MSG_TRUNC | MSG_WAITALL) != (ssize_t)rest ||
		    !wire_receive(fd, sample, SAMPLE_SIZE) ||
		    memcmp(sample, pattern + rest, SAMPLE_SIZE) != 0)
			return false;
	}
	return true;
}
