"""What reached the mocks, in order. Each event is a dict with a `kind`, `address` and `port`."""

import collections

events = collections.deque(maxlen=500_000)


def note(kind, local, **fields):
    events.append({"kind": kind, "address": local[0], "port": local[1], **fields})


def matching(wanted):
    return [event for event in events.copy() if wanted.items() <= event.items()]
