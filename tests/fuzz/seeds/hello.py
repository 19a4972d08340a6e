"""ClientHellos of several shapes, each cut into records in several ways."""

RANDOM = bytes(range(32))


def vector(width, content):
    return len(content).to_bytes(width, "big") + content


def extension(number, content):
    return number.to_bytes(2, "big") + vector(2, content)


def server_name(name):
    return extension(0, vector(2, b"\0" + vector(2, name)))


MODERN = (extension(10, vector(2, b"\0\x1d")) + extension(13, vector(2, b"\4\3\x08\4")) +
          extension(16, vector(2, b"\2h2\x08http/1.1")) + extension(43, vector(1, b"\3\4\3\3")) +
          extension(51, vector(2, b"\0\x1d" + vector(2, RANDOM))))


def message(extensions):
    body = b"\3\3" + RANDOM + vector(1, RANDOM) + vector(2, b"\x13\1\xc0\x2b") + b"\1\0"
    return b"\1" + vector(3, body + (vector(2, extensions) if extensions else b""))


def records(content, size):
    return b"".join(b"\x16\3\1" + vector(2, content[at:at + size])
                    for at in range(0, len(content), size))


def seeds():
    name = server_name(b"ok.test")
    for extensions in (b"", name, MODERN, MODERN + name, server_name(b"OK.Test.") + MODERN,
                       server_name(b"ok.test\0.no.test"), server_name(b"a." * 140 + b"test"),
                       name + server_name(b"no.test"), extension(0xfe0d, RANDOM) + name):
        for size in (3, 50, 16384):
            yield records(message(extensions), size)
    yield records(message(extension(21, bytes(65000)) + name), 16384)
