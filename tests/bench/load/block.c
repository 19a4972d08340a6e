#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/bench/load/load.h"

/* A prime number of pages, so that no buffer's worth of lost or repeated bytes goes unseen. */
#define PATTERN_SIZE ((size_t)257 * 4096)
#define SAMPLE_SIZE 256

static uint8_t pattern[PATTERN_SIZE];
static int pattern_file;

void block_init(void)
{
	uint64_t state = 1;

	for (size_t i = 0; i < PATTERN_SIZE; i++) {
		state = state * 6364136223846793005 + 1442695040888963407;
		pattern[i] = (uint8_t)(state >> 56);
	}
	pattern_file = (int)wire_must(memfd_create("pattern", 0), "memfd_create");
	wire_must(write(pattern_file, pattern, PATTERN_SIZE), "write");
}

static size_t piece_at(size_t done)
{
	return MIN(BLOCK_SIZE - done, PATTERN_SIZE - done % PATTERN_SIZE);
}

bool block_send(int fd)
{
	for (size_t done = 0; done < BLOCK_SIZE;) {
		off_t offset = (off_t)(done % PATTERN_SIZE);
		ssize_t sent = sendfile(fd, pattern_file, &offset, piece_at(done));

		if (sent <= 0)
			return false;
		done += (size_t)sent;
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
