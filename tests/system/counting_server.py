"""A server of HTTP/1.1 that answers with its connection's number, and prints all that happens.

On a connection that was used before, /drop and /408 play a server that had just given it up.
One that is "intolerant" hangs up on a hello that offers a session.
"""

import contextlib
import http.client
import itertools
import json
import os
import socket
import ssl
import sys
import threading

hello_sizes = []


def tell(**event):
    os.write(1, json.dumps(event).encode() + b"\n")


def converse(tls, number):
    stream = tls.makefile("rb")
    for count in itertools.count():
        if not (line := stream.readline().decode()):
            return
        method, path, _ = line.split()
        headers = http.client.parse_headers(stream)
        tell(connection=number, method=method, path=path, headers=dict(headers),
             resumed=tls.session_reused)
        if path != "/early":
            stream.read(int(headers.get("Content-Length", 0)))
        if path.startswith("/drop") and count:
            return
        status, body = 408 if path == "/408" and count else 200, str(number)
        tls.sendall(f"HTTP/1.1 {status} OK\r\nConnection: keep-alive\r\nKeep-Alive: timeout=99\r\n"
                    f"Content-Length: {len(body) + (path == '/endless')}\r\n\r\n{body}"
                    f"{'HTTP/1.1 200 Forged' * (path == '/surplus')}".encode())
        if path == "/last":
            return


def serve(plain, context, numbers):
    with contextlib.suppress(OSError), context.wrap_socket(plain, server_side=True) as tls:
        number = next(numbers)
        with contextlib.suppress(OSError):
            converse(tls, number)
        tls.shutdown(socket.SHUT_RDWR)


def offers_session(plain):
    """Its ticket makes a hello far longer than the first."""
    size = len(plain.recv(4096, socket.MSG_PEEK))
    hello_sizes.extend([size] if size else [])
    return size and size > hello_sizes[0] + 64


def main(address, pem, version="TLSv1_3", temper=""):
    context, numbers = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), itertools.count(1)
    context.load_cert_chain(pem)
    context.maximum_version = ssl.TLSVersion[version]
    listener = socket.create_server((address, 443))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    while True:
        plain = listener.accept()[0]
        if temper == "intolerant" and offers_session(plain):
            tell(refused=True)
            plain.close()
        else:
            threading.Thread(target=serve, args=(plain, context, numbers)).start()


main(*sys.argv[1:])
