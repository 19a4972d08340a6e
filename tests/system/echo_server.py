"""A server that repeats the Authorization header in every way. Usage: ADDRESS PEM.

The query's `as` names a spelling of the header, and the path says where that stands.
"""

import base64
import gzip
import html
import http.server
import json
import re
import ssl
import struct
import sys
import threading
import time
import urllib.parse
import zlib

SPELLINGS = {
    "raw": lambda text: text,
    "decoded": lambda text: base64.b64decode(text.split()[1]).decode(),
    "password": lambda text: base64.b64decode(text.split()[1]).decode().split(":")[1],
    "json": lambda text: json.dumps(text).replace("/", "\\/"),
    "percent": urllib.parse.quote_plus,
    "html": html.escape,
}
CODINGS = {"gzip": gzip.compress, "deflate": zlib.compress,
           "raw": lambda data: zlib.compress(data)[2:-4]}
last = {}


def filler(size):
    return (b"0123456789 filler\n" * (size // 18 + 1))[:size]


def chunk(data, extension=b""):
    return b"%x%s\r\n%s\r\n" % (len(data), extension, data)


def frame(kind, payload):
    size = len(payload)
    return (struct.pack(">BB", kind, size) if size < 126 else struct.pack(">BBQ", kind, 127, size)
            if size > 65535 else struct.pack(">BBH", kind, 126, size)) + payload


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        url = urllib.parse.urlsplit(self.path)
        self.query = dict(urllib.parse.parse_qsl(url.query))
        if "Authorization" in self.headers:
            last["header"] = self.headers["Authorization"]
        self.echo = SPELLINGS[self.query.get("as", "raw")](last.get("header", "")).encode("latin-1")
        padding = filler(int(self.query.get("pad", 0)))
        self.page = padding + b"<" + self.echo + b">" + padding
        getattr(self, "route_" + url.path[1:])()

    do_HEAD = do_GET

    def begin(self, *lines, status=b"200 OK"):
        self.wfile.write(b"\r\n".join([b"HTTP/1.1 " + status, *lines, b"", b""]))

    def reply(self, body, *lines, status=b"200 OK"):
        self.begin(*lines, b"Content-Length: %d" % len(body), status=status)
        if self.command != "HEAD":
            self.wfile.write(body)

    def route_sized(self):
        self.reply(self.page)

    def route_charset(self):
        name = self.query["name"]
        self.reply(self.page.decode().encode(name),
                   b"Content-Type: text/plain; charset=" + name.encode())

    def route_headers(self):
        self.reply(json.dumps(dict(self.headers)).encode())

    def route_heads(self):
        self.begin(b"Link: " + self.echo, status=b"103 " + self.echo)
        self.begin(b"X-Got: " + self.echo, b"Transfer-Encoding: chunked",
                   status=b"401 " + self.echo)
        self.wfile.write(chunk(b"a", b';got="%s"' % self.echo))
        self.wfile.write(b"0\r\nGot: %s\r\n\r\n" % self.echo)

    def route_unchanged(self):
        self.begin(b"Content-Length: 99", b"ETag: " + self.echo, status=b"304 Not Modified")

    def route_trickle(self):
        """Each byte is a chunk, a TLS record and a packet."""
        self.begin(b"Transfer-Encoding: chunked")
        for byte in self.page:
            self.wfile.write(chunk(bytes([byte])))
            time.sleep(0.001)
        self.wfile.write(chunk(b""))

    def route_unframed(self):
        self.begin(b"Connection: close")
        self.wfile.write(self.page)
        self.close_connection = True

    def route_cut(self):
        self.begin(b"Transfer-Encoding: chunked")
        self.wfile.write(chunk(self.echo[:-1]))
        self.close_connection = True

    def route_coded(self):
        body, names = self.page, self.query["in"].split(",")
        for name in names:
            body = CODINGS.get(name, lambda data: data[::-1])(body)
        listed = ", ".join(names).replace("raw", "deflate").encode()
        if "transfer" in self.query:
            self.begin(b"Transfer-Encoding: %s, chunked" % listed)
            self.wfile.write(chunk(body) + chunk(b""))
        else:
            self.reply(body[:-6] if "cut" in self.query else body, b"Content-Encoding: " + listed)

    def route_bomb(self):
        member = gzip.compress(bytes(1 << 20))
        self.reply(gzip.compress(member * 1000), b"Content-Encoding: gzip, gzip")

    def route_say(self):
        """Sends the query's text, and ends at the client's next byte."""
        self.begin(b"Transfer-Encoding: chunked")
        self.wfile.write(chunk(self.query["text"].encode()))
        self.rfile.read(1)
        self.wfile.write(chunk(b""))

    def route_file(self):
        page, lines = self.page, [b"Accept-Ranges: bytes"]
        wanted = re.fullmatch(r"bytes=(\d*)-(\d*)", self.headers["Range"] or
                              self.headers["Request-Range"] or "")
        if not wanted:
            return self.reply(page, *lines)
        first, end = (int(wanted[1]), int(wanted[2] or len(page)) + 1) if wanted[1] else (
            max(0, len(page) - int(wanted[2])), len(page))
        part = page[first:end]
        self.reply(part, *lines, b"Content-MD5: of the part", b"Content-Range: bytes %d-%d/%d" % (
            first, first + len(part) - 1, len(page)), status=b"206 Partial Content")

    def route_websocket(self):
        offer = self.headers["Sec-WebSocket-Extensions"] or self.query.get("extension")
        self.begin(b"Upgrade: websocket", b"Connection: Upgrade",
                   *[b"Sec-WebSocket-Extensions: permessage-deflate"] * bool(offer),
                   status=b"101 Switching Protocols")
        self.wfile.write(frame(0x01, self.echo[:15]) + frame(0x89, self.echo) +
                         frame(0x80, self.echo[15:]) + frame(0x82, self.page))
        self.rfile.read(1)
        self.wfile.write(frame(0xc1, zlib.compress(self.echo)[2:-4]))
        self.close_connection = True


def main(address, pem):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    plain = http.server.ThreadingHTTPServer((address, 80), Handler)
    threading.Thread(target=plain.serve_forever).start()
    secure = http.server.ThreadingHTTPServer((address, 443), Handler)
    secure.socket = context.wrap_socket(secure.socket, server_side=True,
                                        do_handshake_on_connect=False)
    secure.serve_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
