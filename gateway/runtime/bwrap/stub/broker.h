/*
 * A seccomp filter cannot see a path or an address, so it hands the calls that depend on one to the
 * broker (seccomp_unotify(2)). The broker is the stub: it has the workload's uid, namespaces and
 * lack of privilege, and differs only in that no filter binds it.
 *
 * The caller can change its memory and its descriptors after we have looked. So a handler copies
 * what the call refers to, judges the copy, and makes the call itself. It may leave the call to the
 * kernel only where no such change could matter.
 *
 * A call that may block gets a thread. The others are answered at once.
 */
#pragma once

/*
 * Takes the filter's listener, and fails if that is negative. A filter has only one, and the keeper
 * (held/held.h) reads it. It serves the calls that change files, and passes the rest on to us, on a
 * socket whose other end this returns.
 */
int broker_start(int listener);
/* Our end. */
int broker_calls(void);

/* Answers, or starts to answer, the call that waits there. */
void broker_take(void);

/* Interrupts the calls whose caller has a signal or is gone. Returns the ms until it is due, or -1.
 */
int broker_tend(void);
