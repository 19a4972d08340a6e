"""The mocks' TCP and UDP services, by port. Each TCP one gets a connected socket and a thread."""

import hashlib
import socket
import ssl
import struct
import subprocess

from . import net, pki, record, resolver, web


def await_data(client):
    data = client.recv(1, socket.MSG_PEEK)
    record.hear(client)
    return bool(data)


def echo(client):
    await_data(client)
    while data := client.recv(1 << 16):
        client.sendall(data)


def banner(client):
    client.sendall(b"220 lab\r\n")
    echo(client)


def digest(client):
    """Replies only after the client's half-close."""
    await_data(client)
    total, size = hashlib.sha256(), 0
    while data := client.recv(1 << 20):
        total.update(data)
        size += len(data)
    client.sendall(f"{size} {total.hexdigest()}\n".encode())


def reset(client):
    await_data(client)
    client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def hold(client):
    """Neither reads nor closes until the test releases it."""
    web.released.wait()
    digest(client)


def http(client):
    if await_data(client):
        web.serve(client)


def choose_certificate(connection, sni, _):
    record.note("tls", connection.getsockname(), sni=sni)
    connection.context = pki.server_context(sni or connection.getsockname()[0])


TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
TLS.sni_callback = choose_certificate


def https(client):
    if await_data(client):
        with TLS.wrap_socket(client, server_side=True) as connection:
            web.serve(connection)
            connection.unwrap()


def ssh(client):
    subprocess.run(["/usr/sbin/sshd", "-i", "-f", "/etc/lab/sshd_config", "-E", "/var/log/sshd"],
                   stdin=client, stdout=client)


def udp_echo(listener, data, peer):
    record.note("udp", listener.getsockname(), data=data.decode("latin-1"))
    return lambda: listener.sendto(data, peer)


TCP = {net.DIGEST: digest, net.SSH: ssh, net.BANNER: banner, net.RESET: reset, net.HOLD: hold,
       53: resolver.serve_tcp, **dict.fromkeys(net.ECHO_PORTS, echo),
       **dict.fromkeys(net.HTTP_PORTS, http), **dict.fromkeys(net.HTTPS_PORTS, https)}
UDP = {53: resolver.serve_udp, **dict.fromkeys(net.UDP_ECHO_PORTS, udp_echo)}
