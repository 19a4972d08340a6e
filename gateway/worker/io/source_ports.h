/*
 * The host's source ports, of which a task gets at most half.
 *
 * Whoever closes a connection first keeps its port in TIME-WAIT for a minute. A reset would avoid
 * that, but can destroy data and looks like a failure. So connections close in order, and a task
 * that has left many ports waiting dials from those again. The kernel allows it where timestamps
 * tell the old connection's segments from the new one's (RFC 7323 section 5).
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* How many source ports the host has; 0 for Linux's default. */
void ports_init(size_t range_size);

/* Whether a task that has so many sockets open may have another. */
bool ports_have_room(size_t open);

/* A waiting port to dial from, which the kernel may yet refuse; or 0. */
uint16_t ports_take_waiting(void);

/* Before we send the first FIN of a dialled connection. */
void ports_expect_wait(int fd);

enum port_fate {
	PORT_FREE,
	PORT_WAITS, /* after ports_expect_wait() */
	PORT_REFUSED, /* by the kernel, after ports_take_waiting() */
};

/* Closes a dialled socket. */
void ports_close(int fd, enum port_fate fate);
/* The same for a port, or 0, whose dial brought no socket. */
void ports_release(uint16_t port, enum port_fate fate);
