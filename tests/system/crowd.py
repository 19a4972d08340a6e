"""A workload that makes load on request, and the server for it. Needs only the standard library.

`crowd.py` reads lines of JSON, each a function below and its arguments, and prints each result.
`crowd.py ADDRESS PORT` is an echo server that holds a connection without a thread.
"""

import contextlib
import json
import resource
import select
import selectors
import socket
import struct
import sys
import time

GATEWAY, PATIENCE, SCAN_MAX = "198.18.0.1", 120, 10_000_000
held = []


def question(name):
    labels = b"".join(bytes([len(label)]) + label for label in name.encode().split(b"."))
    return struct.pack(">6H", 0, 0x100, 1, 0, 0, 0) + labels + b"\0\0\1\0\1"


def connect(host, port):
    connection = socket.socket()
    connection.settimeout(PATIENCE)
    connection.connect((host, port))
    return connection


def echoes(connection, data):
    with contextlib.suppress(ConnectionError):
        connection.sendall(data)
        return connection.recv(len(data)) == data
    return False


def open_flows(host, port, count):
    """Opens flows to an echo server and keeps those that work. Returns how many are held."""
    address = socket.gethostbyname(host)
    for _ in range(count):
        with contextlib.suppress(ConnectionError):
            if echoes(connection := connect(address, port), b"\0"):
                held.append(connection)
    return len(held)


def use_flows():
    """Returns how many of the held flows carry their own bytes, and no other's."""
    return sum(echoes(connection, b"%d" % n) for n, connection in enumerate(held))


def stall(host, port, opening, padding, count):
    """Opens connections that send an opening and so many more bytes, and then nothing."""
    address = socket.gethostbyname(host)
    for _ in range(count):
        with contextlib.suppress(ConnectionError):
            held.append(connect(address, port))
            held[-1].sendall(opening.encode("latin-1") + b"a" * padding)


def is_waiting(connection):
    """Whether nothing has come: no byte, no close and no reset."""
    poll = select.poll()
    poll.register(connection, select.POLLIN)
    return not poll.poll(0)


def waiting_ports():
    """The ports at which a held connection still waits."""
    return sorted({connection.getpeername()[1] for connection in held if is_waiting(connection)})


def churn(host, port, count):
    """Connects and resets at once."""
    address = socket.gethostbyname(host)
    for _ in range(count):
        with contextlib.suppress(ConnectionError), connect(address, port) as connection:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def hang_up():
    while held:
        held.pop().close()


def ask(pattern, first, count):
    """Sends questions for numbered names, and waits for no reply."""
    with socket.socket(type=socket.SOCK_DGRAM) as asker:
        for n in range(first, first + count):
            asker.sendto(question(pattern % n), (GATEWAY, 53))


def scan(address, first, count):
    """Sends datagrams to changing ports."""
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        for n in range(first, first + count):
            sender.sendto(b"x", (address, 1024 + n % 64000))


def scan_beside_echoes(address, first, least, round_trips):
    """Scans on, past `least`, until a held flow has made its round trips. Returns the count."""
    flow, count, end = held[0], 0, time.monotonic() + PATIENCE
    for n in range(round_trips):
        flow.sendall(data := b"%d" % n)
        while is_waiting(flow) or count < least * (n + 1) / round_trips:
            assert time.monotonic() < end and count < SCAN_MAX, f"only {n} round trips"
            scan(address, first + count, 50)
            count += 50
        assert flow.recv(len(data)) == data
    return count


def work(seconds, refused_address):
    """Rounds of all that a task does, at most 20 a second. Returns how many."""
    import urllib.request
    openers = [urllib.request.build_opener(urllib.request.ProxyHandler(proxies),
                                           urllib.request.HTTPSHandler(context=trust()))
               for proxies in (None, {})]
    rounds, end = 0, time.monotonic() + seconds
    while time.monotonic() < end:
        opener, unique = openers[rounds % 2], time.monotonic_ns()
        for site in (f"http://n{rounds % 50}.ok.test", "https://ok.test", "https://example.com"):
            with opener.open(f"{site}/bytes/100000", timeout=PATIENCE) as response:
                assert len(response.read()) == 100000
        for url in (f"https://n{unique}.no.test/", "https://example.com/other",
                    "http://ok.test/die"):
            with contextlib.suppress(OSError), opener.open(url, timeout=PATIENCE) as response:
                response.read(1 << 20)
        churn("ok.test", 7, 1)
        scan(refused_address, unique, 1)
        rounds += 1
        time.sleep(0.05)  # the pace of the load
    return rounds


def trust():
    import ssl
    return ssl.create_default_context()


def serve(address, port):
    selector = selectors.DefaultSelector()
    listener = socket.create_server((address, int(port)), backlog=4096)
    selector.register(listener, selectors.EVENT_READ)
    while True:
        for key, _ in selector.select():
            if key.fileobj is listener:
                selector.register(listener.accept()[0], selectors.EVENT_READ)
                continue
            with contextlib.suppress(ConnectionError):
                if data := key.fileobj.recv(1 << 16):
                    key.fileobj.sendall(data)
                    continue
            selector.unregister(key.fileobj).fileobj.close()


def main():
    resource.setrlimit(resource.RLIMIT_NOFILE, resource.getrlimit(resource.RLIMIT_NOFILE)[1:] * 2)
    if sys.argv[1:]:
        serve(*sys.argv[1:])
    print("ready", flush=True)
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        print(json.dumps(globals()[name](*arguments)), flush=True)


if __name__ == "__main__":
    main()
