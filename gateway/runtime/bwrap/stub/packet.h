/* Packets that may carry one descriptor. The monitor uses these too. */
#pragma once

#include "base/descriptors.h"

/* `fd` is -1 for none. */
static inline ssize_t packet_send(int channel, const void *data, size_t size, int fd, int flags)
{
	return descriptors_send(channel, &(struct iovec){ (void *)data, size }, 1, &fd, fd >= 0,
				flags);
}

/* Sets *fd to the descriptor that came, or to -1. */
static inline ssize_t packet_receive(int channel, void *data, size_t size, int *fd, int flags)
{
	size_t count;

	*fd = -1;
	return descriptors_receive(channel, (struct iovec){ data, size }, fd, 1, &count, flags);
}
