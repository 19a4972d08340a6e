"""HTTP messages. test_nginx.py draws its requests from here too."""

import base64
import random

METHODS = [b"GET", b"POST", b"PUT", b"DELETE", b"OPTIONS", b"M-SEARCH"]
TARGETS = [b"/", b"/a/b?c=d", b"/%41/./b", b"/\xc3\xa9?x[]=1", b"//a", b"http://ok.test/a?b",
           b"HTTP://ok.test:81", b"https://ok.test?q"]
FIELDS = [b"Accept: */*", b"Empty:", b"X-Length:\t5 ", b"Connection: keep-alive",
          b"Connection: accept, content-length", b"Proxy-Connection: close", b"TE: trailers",
          b"Expect: 100-continue", b"Connection: Upgrade\r\nUpgrade: websocket",
          b"Authorization: Bearer placeholder",
          b"Authorization: Basic " + base64.b64encode(b"user:placeholder")]
# Each of these has made some server frame a request in a way of its own.
TRAPS = [b"Content-Length: 3", b"Content-Length: 0", b"Content-Length : 3", b"Content_Length: 3",
         b"Transfer-Encoding: chunked", b"Transfer-Encoding: identity", b" Content-Length: 3",
         b"Transfer-Encoding:\x0bchunked", b"A: b\nContent-Length: 3", b"A: b\rContent-Length: 3",
         b"Host: no.test", b"Connection: close", b"\n"]
DATA = [b"a", b"\r\n", b"0\r\n\r\n", b"\0\xff", b"GET /hidden HTTP/1.1\r\nHost: no.test\r\n\r\n"]


def chunks(chance):
    for data in chance.choices(DATA, k=chance.randrange(3)):
        size = chance.choice([b"%x", b"%X", b"%04x"]) % len(data)
        yield size + chance.choice([b"", b"", b";a=b", b';a="\\";"']) + b"\r\n" + data + b"\r\n"
    yield b"0\r\n" + chance.choice([b"", b"Digest: a\r\n"]) + b"\r\n"


def request(chance):
    fields = [b"Host: ok.test", *chance.sample(FIELDS, chance.randrange(3))]
    body = chance.choice([b"", b"", *DATA])
    if chance.random() < 0.4:
        fields.append(chance.choice([b"Transfer-Encoding: chunked", b"transfer-encoding:CHUNKED "]))
        body = b"".join(chunks(chance))
    elif body:
        fields.append(b"Content-Length: %d" % len(body))
    if chance.random() < 0.2:
        fields.append(chance.choice(TRAPS))
    chance.shuffle(fields)
    version = b"HTTP/1.0" if chance.random() < 0.1 else b"HTTP/1.1"
    line = b" ".join([chance.choice(METHODS), chance.choice(TARGETS), version])
    return b"\r\n".join([line, *fields, b"", body])


def seeds():
    chance = random.Random(1)
    for _ in range(60):
        yield b"".join(request(chance) for _ in range(chance.randint(1, 2)))
    yield b"CONNECT ok.test:443 HTTP/1.0\nProxy-Authorization: Basic eDp5\r\n\r\n"
    yield b"TRACE /%70laceholder HTTP/1.0\r\nA: placeholder\r\n\r\n"
    yield b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200\nContent-Length: 1, 1\nA: b\n c\n\nx"
    yield b"HTTP/1.1 101 \r\nUpgrade: websocket\r\n\r\nHTTP/1.0 200 OK\r\n\r\nto the end"
    yield b"HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip, chunked\r\n\r\n1 \r\na\r\n0\r\nA: b\r\n\r\n"
    yield b"GET https://ok.test?a&key=placeholder&b=c HTTP/1.1\r\nHost: ok.test\r\n\r\n"
