"""A server that checks AWS signatures, and the signing that tests do. Usage: ADDRESS PEM JOURNAL.

It appends each request to JOURNAL. The path `/complain` repeats all that AWS's error pages do.
"""

import hashlib
import hmac
import http.server
import json
import posixpath
import re
import ssl
import sys
import threading
import urllib.parse

ALGORITHM = "AWS4-HMAC-SHA256"
KEY_ID = "MADEUPKEYID7Q2M4X9ZB"
SECRET_KEY = "made/up+secret/3f9a1c7e5b2d4086KqWzXyTt0"
TOKEN = "MadeUp//token+" + "Zm9yIHRlc3Rz" * 30 + "=="
KEYS = {KEY_ID: (SECRET_KEY, TOKEN), "MADEUPKEYID2ND5T8W3C": ("the-second-secret-key", None)}
CHUNKS = f"STREAMING-{ALGORITHM}-PAYLOAD"
objects = {}


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def canonical(method, target, headers, payload, service):
    """`headers` has those that are signed, by their names in lower case."""
    path, _, query = target.partition("?")
    if service != "s3":
        plain = posixpath.normpath("/" + path.lstrip("/"))
        path = urllib.parse.quote(plain + "/" * (path.endswith("/") and plain != "/"))
    pairs = sorted([urllib.parse.quote(part, safe="") for part in pair]
                   for pair in urllib.parse.parse_qsl(query, keep_blank_values=True))
    names = sorted(headers)
    return "\n".join([method, path, "&".join(map("=".join, pairs)),
                      *(f"{name}:{' '.join(headers[name].split())}" for name in names), "",
                      ";".join(names), payload])


class Signer:
    def __init__(self, secret_key, time, scope):
        self.time, self.scope, self.key = time, scope, f"AWS4{secret_key}".encode()
        for part in scope.split("/"):
            self.key = hmac.digest(self.key, part.encode(), "sha256")

    def sign(self, kind, *lines):
        text = "\n".join([ALGORITHM + kind, self.time, self.scope, *lines])
        self.last = hmac.digest(self.key, text.encode(), "sha256").hex()
        return self.last

    def encode(self, chunks, trailer=""):
        """A body in signed chunks, which follows the head that was signed last."""
        body = b""
        for data in [*chunks, b""]:
            self.sign("-PAYLOAD", self.last, sha256(b""), sha256(data))
            body += f"{len(data):x};chunk-signature={self.last}\r\n".encode()
            body += data + b"\r\n" * bool(data)
        if trailer:
            self.sign("-TRAILER", self.last, sha256(f"{trailer}\n".encode()))
            body += f"{trailer}\r\nx-amz-trailer-signature:{self.last}\r\n".encode()
        return body + b"\r\n"


def chunks_of(body):
    while size := int(body[:body.index(b";")], 16):
        start = body.index(b"\n") + 1
        yield body[start:start + size]
        body = body[start + size + 2:]


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def read_body(self):
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def check(self, body):
        """Returns the body without its signatures."""
        key_id, scope, names, signature = re.fullmatch(
            rf"{ALGORITHM} Credential=(\w+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)",
            self.headers["Authorization"]).groups()
        signed = {name: ",".join(self.headers.get_all(name)) for name in names.split(";")}
        assert all(name.lower() in signed for name in self.headers
                   if re.match("host|x-amz-", name, re.I))
        assert self.headers["X-Amz-Security-Token"] == KEYS[key_id][1]
        payload = self.headers.get("X-Amz-Content-SHA256", sha256(body))
        self.canonical = canonical(self.command, self.target, signed, payload, scope.split("/")[2])
        signer = Signer(KEYS[key_id][0], self.headers["X-Amz-Date"], scope)
        assert signer.sign("", sha256(self.canonical.encode())) == signature
        if not payload.startswith(CHUNKS):
            return body
        trailer = re.search(rb"\n(x-amz-checksum.*)\r", body)
        assert body == signer.encode(chunks_of(body), trailer[1].decode() if trailer else "")
        return b"".join(chunks_of(body))

    def reply(self, status, body, **headers):
        self.send_response(status)
        for name, value in {**headers, "Content_Length": len(body)}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def serve_object(self):
        data, coding = objects[self.target]
        headers = {"ETag": '"1"', "Last_Modified": self.date_time_string(),
                   "Content_Encoding": coding}
        if "Range" not in self.headers:
            return self.reply(200, data, **headers)
        first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
        self.reply(206, data[first:last + 1], **headers,
                   Content_Range=f"bytes {first}-{last}/{len(data)}")

    def do_GET(self):
        self.target = self.requestline.split()[1]
        with open(self.server.journal, "a") as journal:
            print(json.dumps({"path": self.target, **self.headers}), file=journal)
        try:
            body = self.check(self.read_body())
        except (AssertionError, AttributeError, LookupError, TypeError, ValueError) as error:
            return self.reply(403, f"SignatureDoesNotMatch {error!r}".encode())
        if self.command == "PUT":
            objects[self.target] = body, self.headers.get("Content-Encoding", "identity")
        if self.target == "/complain":
            said = self.headers["Authorization"]
            self.reply(400, "\n".join([said, self.canonical, self.canonical.encode().hex(" "),
                                       urllib.parse.quote(TOKEN, safe="")]).encode(), X_Got=said)
        elif self.command == "GET" and self.target in objects:
            self.serve_object()
        else:
            self.reply(200, f"{len(body)} {sha256(body)}".encode())

    do_PUT = do_POST = do_GET


def main(address, pem, journal):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    plain = http.server.ThreadingHTTPServer((address, 80), Handler)
    secure = http.server.ThreadingHTTPServer((address, 443), Handler)
    plain.journal = secure.journal = journal
    threading.Thread(target=plain.serve_forever).start()
    secure.socket = context.wrap_socket(secure.socket, server_side=True,
                                        do_handshake_on_connect=False)
    secure.serve_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
