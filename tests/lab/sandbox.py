"""Lets a test be the client: sockets in a sandbox's network namespace, and just enough HTTP."""

import collections
import contextlib
import http.client
import socket
import ssl
import struct

import dns.message

from . import net

WAYS_IN = ("connect", "absolute", "transparent")
Response = collections.namedtuple("Response", "status headers text")


def trusting_context():
    return ssl.create_default_context(cafile=net.CA)


def client_hello(sni):
    """The first flight of a real TLS client."""
    context, flight = trusting_context(), ssl.MemoryBIO()
    context.check_hostname = False
    with contextlib.suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), flight, server_hostname=sni).do_handshake()
    return flight.read()


def request(target="/", host="ok.test", *headers, method="GET"):
    return "\r\n".join([f"{method} {target} HTTP/1.1", f"Host: {host}", *headers, "", ""])


class Connection:
    """A stream that never reads ahead, so that one protocol can follow another."""

    def __init__(self, connected):
        self.socket = connected

    def send(self, data):
        self.socket.sendall(data.encode("latin-1") if isinstance(data, str) else data)
        return self

    def offer(self, data):
        """Sends to a peer that may have stopped waiting."""
        with contextlib.suppress(ConnectionError):
            self.send(data)
        return self

    def read(self, size):
        data = bytearray()
        while len(data) < size and (piece := self.socket.recv(size - len(data))):
            data += piece
        return bytes(data)

    def readline(self, limit=None):
        line = b""
        while not line.endswith(b"\n") and (byte := self.socket.recv(1)):
            line += byte
        return line

    def rest(self):
        """All that comes until the peer closes or resets."""
        data = b""
        with contextlib.suppress(ConnectionResetError):
            while piece := self.socket.recv(1 << 16):
                data += piece
        return data

    def response(self, body=True):
        line = self.readline()
        assert line.startswith(b"HTTP/1."), f"not a response: {line}"
        status, headers = int(line.split()[1]), http.client.parse_headers(self)
        has_body = body and status >= 200 and status not in (204, 304)
        return Response(status, headers, self.body(headers).decode("latin-1") if has_body else "")

    def body(self, headers):
        if "Content-Length" in headers:
            return self.read(int(headers["Content-Length"]))
        if "Transfer-Encoding" not in headers:
            return self.rest()
        data = b""
        while size := int(self.readline(), 16):
            data += self.read(size + 2)[:-2]
        self.readline()
        return data

    def tunnel(self, authority):
        """Sends CONNECT and returns the response."""
        head = self.send(request(authority, authority, method="CONNECT")).response(body=False)
        return head if head.status == 200 else head._replace(text=self.body(head.headers).decode())

    def tls(self, name):
        self.socket = trusting_context().wrap_socket(self.socket, server_hostname=name)
        return self

    def abort(self):
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.socket.close()


def is_address(host):
    return ":" in host or host.replace(".", "").isdigit()


class Sandbox:
    def __init__(self, lab, pid, task=None):
        self.lab, self.pid, self.task, self.connections = lab, pid, task, []

    def socket(self, address, kind=socket.SOCK_STREAM, protocol=0):
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        return self.lab.socket_of(self.pid, family, kind, protocol)

    def lookup(self, name, kind="A", server=net.GATEWAY4, tcp=False):
        query = dns.message.make_query(name, kind)
        wire = query.to_wire()
        with self.socket(server, socket.SOCK_STREAM if tcp else socket.SOCK_DGRAM) as asker:
            asker.connect((server, 53))
            stream = Connection(asker).send(struct.pack(">H", len(wire)) * tcp + wire)
            wire = stream.read(int.from_bytes(stream.read(2), "big")) if tcp else asker.recv(65535)
        reply = dns.message.from_wire(wire)
        assert query.is_response(reply), reply
        return reply

    def standin(self, name):
        reply = self.lookup(name)
        assert reply.answer, reply
        return reply.answer[0][0].address

    def connect(self, host, port):
        address = host if is_address(host) else self.standin(host)
        connecting = self.socket(address)
        connecting.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connecting.connect((address, port))
        self.connections.append(Connection(connecting))
        return self.connections[-1]

    def proxy(self):
        return self.connect(net.GATEWAY4, net.PROXY)

    def open(self, via, host, port):
        if via == "transparent":
            return self.connect(host, port)
        connection = self.proxy()
        if via == "connect":
            response = connection.tunnel(f"{net.bracket(host)}:{port}")
            assert response.status == 200, response
        return connection

    def get(self, via, host, port=80, path="/"):
        """One request. A refused CONNECT gives the proxy's response."""
        authority = net.bracket(host) + f":{port}" * (port != 80)
        connection = self.connect(host, port) if via == "transparent" else self.proxy()
        with connection.socket:
            if via == "connect":
                if (refusal := connection.tunnel(f"{net.bracket(host)}:{port}")).status != 200:
                    return refusal
            target = f"http://{authority}{path}" if via == "absolute" else path
            return connection.send(request(target, authority)).response()

    def is_cut(self, host, port):
        """Whether a transparent connection ends without a byte, at `connect` or right after."""
        try:
            return self.connect(host, port).rest() == b""
        except ConnectionError:
            return True

    def hang_up(self):
        """Closes every connection, as the exit of a workload would."""
        for connection in self.connections:
            connection.socket.close()

    def finish(self):
        self.hang_up()
        self.task.wait().ok()
        log = self.task.log
        assert log[-1]["event"] == "end", log
        return log
