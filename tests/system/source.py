"""A server for thousands of connections, with no thread for any. `source.py ADDRESS PORT`

A client's first line is a number, and it is sent that many zeroes and then the end. One whose line
is `hold` is never read again. The server's own buffers are small, so that they hide nothing.
"""

import resource
import selectors
import socket
import sys

ZEROES = memoryview(bytes(1 << 18))


def step(selector, key, held):
    client, left = key.fileobj, key.data
    if left is None:
        line = client.recv(32, socket.MSG_PEEK).partition(b"\n")[0]
        if line == b"hold":
            held.append(selector.unregister(client).fileobj)
            return True
        left = int(client.recv(len(line) + 1) or 0)
    if left:
        left -= client.send(ZEROES[:left])
        selector.modify(client, selectors.EVENT_WRITE, left)
    return left


def serve(address, port):
    resource.setrlimit(resource.RLIMIT_NOFILE, resource.getrlimit(resource.RLIMIT_NOFILE)[1:] * 2)
    selector, held = selectors.DefaultSelector(), []
    listener = socket.create_server((address, int(port)), backlog=4096)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, 1 << 16)
    selector.register(listener, selectors.EVENT_READ)
    while True:
        for key, _ in selector.select():
            if key.fileobj is listener:
                client = listener.accept()[0]
                client.setblocking(False)
                selector.register(client, selectors.EVENT_READ)
                continue
            try:
                if step(selector, key, held):
                    continue
            except ConnectionError:
                pass
            selector.unregister(key.fileobj).fileobj.close()


if __name__ == "__main__":
    serve(*sys.argv[1:])
