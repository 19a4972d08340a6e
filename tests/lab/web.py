"""The mock web server. The first segment of the path picks the `route_` method."""

import base64
import hashlib
import http.server
import json
import os
import subprocess
import threading
import urllib.parse

from . import net, pattern, record

WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"  # RFC 6455 section 1.3
released = threading.Event()


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def dispatch(self):
        self.url = urllib.parse.urlsplit(self.path)
        self.query = dict(urllib.parse.parse_qsl(self.url.query))
        self.summary = {"method": self.command, "path": self.path, "host": self.headers["Host"],
                        "headers": {name.lower(): ", ".join(self.headers.get_all(name))
                                    for name in self.headers}}
        record.note("http", self.connection.getsockname(), source_port=self.client_address[1],
                    **self.summary)
        route, _, self.rest = self.url.path[1:].partition("/")
        if route != "git" and ".git/" in self.rest:  # OWNER/NAME.git, as on a code host
            self.rest = self.url.path[1:]
            return self.route_git(private=True)
        getattr(self, "route_" + route, self.greet)()

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = dispatch

    def read_exactly(self, size):
        while size:
            if not (piece := self.rfile.read(min(size, 1 << 20))):
                raise ConnectionError("the body ended early")
            size -= len(piece)
            yield piece

    def body(self):
        if "chunked" not in self.headers.get("Transfer-Encoding", "").lower():
            yield from self.read_exactly(int(self.headers.get("Content-Length", 0)))
            return
        while size := int(self.rfile.readline().split(b";")[0] or "0", 16):
            yield from self.read_exactly(size)
            self.rfile.readline()
        while self.rfile.readline().strip():
            pass

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def reply(self, text, status=200, headers={}):
        data = text.encode() if isinstance(text, str) else text
        self.begin(status, {"Content-Type": "text/plain", **headers, "Content-Length": len(data)})
        if self.command != "HEAD" and status not in (204, 304):
            self.wfile.write(data)

    def chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def greet(self):
        for _ in self.body():
            pass
        self.reply(f"hello from {self.headers['Host']}\n")

    def route_echo(self):
        self.reply(json.dumps({**self.summary, "body": b"".join(self.body()).decode("latin-1"),
                               "address": self.connection.getsockname()[0]}) + "\n")

    def route_bytes(self):
        self.begin(200, {"Content-Length": self.rest})
        for block in pattern.blocks(0 if self.command == "HEAD" else int(self.rest)):
            self.wfile.write(block)

    def route_upload(self):
        digest, size = hashlib.sha256(), 0
        for piece in self.body():
            digest.update(piece)
            size += len(piece)
        self.reply(f"{size} {digest.hexdigest()}\n")

    def route_status(self):
        self.reply("", int(self.rest))

    def route_redirect(self):
        self.reply("", 302, {"Location": self.query["to"]})

    def route_chunked(self):
        self.begin(200, {"Transfer-Encoding": "chunked"})
        for piece in (b"one\n", b"two\n", b"three\n", b""):
            self.chunk(piece)

    def route_unframed(self):
        self.begin(200, {"Connection": "close"})
        self.wfile.write(b"until the end\n")

    def route_events(self):
        self.begin(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        self.chunk(b"data: first\n\n")
        released.wait()
        self.chunk(b"data: second\n\n")
        self.chunk(b"")

    def route_die(self):
        chunked = self.rest == "chunked"
        self.begin(200, {"Transfer-Encoding": "chunked"} if chunked else {"Content-Length": 1000})
        self.chunk(b"half")
        self.close_connection = True

    def route_websocket(self):
        """Sends each frame of up to 125 bytes back."""
        digest = hashlib.sha1((self.headers["Sec-WebSocket-Key"] + WEBSOCKET_GUID).encode())
        self.begin(101, {"Upgrade": "websocket", "Connection": "Upgrade",
                         "Sec-WebSocket-Accept": base64.b64encode(digest.digest()).decode()})
        self.close_connection = True
        while len(head := self.rfile.read(6)) == 6:
            masked = self.rfile.read(head[1] & 127)
            payload = bytes(byte ^ head[2 + n % 4] for n, byte in enumerate(masked))
            self.wfile.write(bytes([head[0], len(payload)]) + payload)

    def route_git(self, private=False):
        request = b"".join(self.body())
        if (private or self.rest.startswith("private")) and "Authorization" not in self.headers:
            return self.reply("", 401, {"WWW-Authenticate": 'Basic realm="lab"'})
        cgi = {"GIT_PROJECT_ROOT": net.REPOSITORIES, "GIT_HTTP_EXPORT_ALL": "1",
               "PATH_INFO": "/" + self.rest, "QUERY_STRING": self.url.query,
               "REQUEST_METHOD": self.command, "REMOTE_USER": "lab",
               "CONTENT_TYPE": self.headers.get("Content-Type", ""),
               "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
               "GIT_PROTOCOL": self.headers.get("Git-Protocol", "")}
        owner = os.stat(net.REPOSITORIES).st_uid
        output = subprocess.run(["git", "http-backend"], input=request, env={**os.environ, **cgi},
                                capture_output=True, user=owner).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        self.reply(body, int(headers.pop("Status", "200")[:3]), headers)


def serve(client):
    Handler(client, client.getpeername(), None)
