"""What reached the mocks, in order. Each event is a dict with a `kind`, `address` and `port`."""

import collections
import contextlib
import socket
import threading

events = collections.deque(maxlen=500_000)
unheard = set()  # connections whose first bytes are still to be recorded
lock = threading.RLock()


def note(kind, local, **fields):
    events.append({"kind": kind, "address": local[0], "port": local[1], **fields})


def hear(client):
    """Records a connection's first bytes, if they are there, and leaves them to be read."""
    with lock, contextlib.suppress(OSError):
        if client in unheard and (data := client.recv(256, socket.MSG_PEEK | socket.MSG_DONTWAIT)):
            unheard.remove(client)
            note("data", client.getsockname(), data=data.decode("latin-1"))


def matching(wanted):
    for client in unheard.copy():
        hear(client)
    return [event for event in events.copy() if wanted.items() <= event.items()]
