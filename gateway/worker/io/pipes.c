#include "gateway/worker/io/pipes.h"

#include <fcntl.h>
#include <stdbool.h>

#include "base/cleanup.h"
#include "base/memory.h"

/* Below this, as past the user's quota, copying is faster. */
#define PIPE_SIZE_LEAST 65536

static struct pipe *idle;
static size_t count;
static bool unavailable; /* until the next trim */

static void destroy(struct pipe *pipe)
{
	close(pipe->read_end);
	close(pipe->write_end);
	free(pipe);
	count--;
}

static struct pipe *create(void)
{
	struct pipe *pipe;
	int ends[2];

	if (pipe2(ends, O_NONBLOCK | O_CLOEXEC) < 0)
		return NULL;
	pipe = mem_alloc(sizeof(*pipe));
	*pipe = (struct pipe){ ends[0], ends[1] };
	count++;
	if (fcntl(ends[0], F_SETPIPE_SZ, PIPE_SIZE) > 0 ||
	    fcntl(ends[0], F_GETPIPE_SZ) >= PIPE_SIZE_LEAST)
		return pipe;
	destroy(pipe);
	return NULL;
}

struct pipe *pipes_take(void)
{
	struct pipe *pipe = idle;

	if (pipe) {
		idle = pipe->next;
	} else if (count < PIPES_MAX && !unavailable) {
		pipe = create();
		unavailable = !pipe;
	}
	return pipe;
}

void pipes_give_back(struct pipe *pipe)
{
	if (pipe->held) {
		destroy(pipe);
		return;
	}
	pipe->next = idle;
	idle = pipe;
}

void pipes_trim(void)
{
	unavailable = false;
	while (idle)
		destroy(pipes_take());
}
