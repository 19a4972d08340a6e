"""A byte that picks the request, the secrets and the split; then a response."""

import base64
import gzip
import zlib

EVEN, ODD = b"tok-3f9a1c7e5b2d4086", b"p/w&%\\x+"
TEXTS = [EVEN, ODD, b"p\\/w\\u0026%\\\\x+", b"p%2Fw%26%25%5Cx%2B", b"p&#x2F;w&amp;%\\x&plus;",
         base64.b64encode(b"me:" + EVEN), base64.b64encode(b"a:" + ODD)]


def responses(text):
    def sized(body, *lines, status=b"200 " + text):
        head = [b"HTTP/1.1 " + status, *lines, b"Content-Length: %d" % len(body)]
        return b"\r\n".join([*head, b"", body])

    yield sized(b"<" + text + b">", b"Got: " + text)
    yield sized(gzip.compress(zlib.compress(text), mtime=0), b"Content-Encoding: deflate, gzip")
    yield sized(text, b"Content-Range: bytes 0-%d/%d" % (len(text) - 1, len(text)), status=b"206")
    packed = gzip.compress(text, mtime=0)
    yield sized(b"\0\0\0\0%c%s\1\0\0\0%c%s" % (len(text), text, len(packed), packed),
                b"Content-Type: application/grpc", b"grpc-encoding: gzip")
    yield b"HTTP/1.1 200 OK\r\nContent-Type: application/grpc\r\n\r\n\0\0\0\0%s\n" % text
    yield b"HTTP/1.0 200 OK\r\n\r\n" + text
    yield (b"HTTP/1.1 200\r\nTransfer-Encoding: chunked\r\n\r\n2;a=b\r\n%s\r\n%x\r\n%s\r\n"
           b"0\r\nGot: %s\r\n\r\n" % (text[:2], len(text) - 2, text[2:], text))
    yield (b"HTTP/1.1 101 \r\nUpgrade: websocket\r\n\r\n\x01\x02%s\x89\x00\x80%c%s"
           % (text[:2], len(text) - 2, text[2:]))


def seeds():
    for number, text in enumerate(TEXTS):
        for response in responses(text):
            yield from (bytes([choice]) + response for choice in (number, 6))
