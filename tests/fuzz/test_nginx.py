"""Whatever the HTTP framer accepts, nginx reads the same way or refuses."""

import contextlib
import json
import os
import random
import socket
import subprocess
from collections import Counter
from urllib.parse import unquote

from seeds.http import request
from system.conftest import lab, pytest_sessionstart  # noqa: F401

CONNECTIONS = int(os.environ.get("OUTGATE_FUZZ_CONNECTIONS", 5000))
# It is read only by someone who found the end of every message before it.
LAST = b"GET /last HTTP/1.1\r\nHost: last.test\r\nConnection: close\r\n\r\n"
# nginx reads a body, and so can log it, only for a request that it passes on.
CONFIG = """
daemon off; master_process off; pid {folder}/pid; error_log {folder}/errors; events {{}}
http {{
    client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
    uwsgi_temp_path {folder}; scgi_temp_path {folder}; access_log off; lingering_close off;
    log_format read escape=json '["$status", "$request", "$request_method", "$request_uri",'
                                '"$host", "$request_body", "$sent_http_connection"]';
    upstream behind {{ server {address}:81; keepalive 1; }}
    server {{ listen {address}:81; return 204; }}
    server {{
        listen {address}:80; access_log {folder}/read read;
        proxy_pass_request_headers off; proxy_pass_request_body off; proxy_http_version 1.1;
        proxy_set_header Content-Length ""; proxy_set_header Connection ""; proxy_method GET;
        location / {{ proxy_pass http://behind/fixed/$pid; }}
    }}
}}
"""


def generate(chance):
    """A few requests, often with a byte or two changed, dropped or added."""
    stream = bytearray(b"".join(request(chance) for _ in range(chance.randint(1, 3))))
    for _ in range(chance.choice([0, 1, 1, 2])):
        at = chance.randrange(len(stream))
        byte = chance.choice([*b"\r\n\t :;,01\0", chance.randrange(256)])
        stream[at:at + chance.randrange(2)] = [byte] * chance.randrange(2)
    return bytes(stream) + LAST


def our_readings(streams, folder):
    """For each stream the requests that the framer accepts whole, before any that it does not."""
    for number, stream in enumerate(streams):
        (folder / str(number)).write_bytes(stream)
    stories = subprocess.run([os.path.abspath(os.environ["OUTGATE_HTTP_STORY"]),
                              *map(str, range(len(streams)))],
                             cwd=folder, check=True, capture_output=True, text=True).stdout
    return [[[unquote(word, "latin-1") for word in line.split(" ")]
             for line in story.split("\n")[:-1]] for story in stories.split("\0")[:-1]]


def accepted_parts(streams, folder):
    """Cuts each stream behind its last accepted request, by bisection. That much is relayed."""
    readings = our_readings(streams, folder)
    for power in reversed(range(max(map(len, streams)).bit_length())):
        cuts = [stream[:-2 ** power] for stream in streams]
        streams = [cut if now == before else stream for stream, cut, before, now
                   in zip(streams, cuts, readings, our_readings(cuts, folder), strict=True)]
    return streams


def accepted(streams, folder):
    """The streams that the framer accepts up to LAST, and of the others what it does accept."""
    whole, others = [], []
    for stream, ours in zip(streams, our_readings(streams, folder), strict=True):
        if ours:
            (whole if ours[-1] == ["GET", "/last", "last.test", "<>"] else others).append(stream)
    return whole, [part + LAST for part in accepted_parts(others, folder)]


def nginx_reading(stream, address, log):
    """nginx logs each request before it closes the connection."""
    with socket.create_connection((address, 80), timeout=60) as connection:
        connection.sendall(stream)
        with contextlib.suppress(ConnectionResetError):
            while connection.recv(65536):
                pass
    return [json.loads(line.decode("latin-1")) for line in log.readlines()]


def compare(ours, theirs):
    """Returns how nginx's reading ended."""
    for (method, target, host, body), (status, line, *read, connection) in zip(ours, theirs):
        if status != "204":
            assert line.startswith(method + " "), "nginx took other bytes for the request"
            return "refused"
        # nginx's form: no port, case or final dot in a host, and no "/" added before a query.
        host = host.partition(":")[0].removesuffix(".").encode("latin-1").lower().decode("latin-1")
        read[1] = "/" * read[1].startswith("?") + read[1]
        # OPTIONS of a URL without a path is sent on as "*", so nginx never sees this spelling.
        target = "/" if target == "*" and "://" in line else target
        assert read == [method, target, host, body[1:-1]]
    if len(theirs) == len(ours):
        return "same"
    assert len(theirs) < len(ours) and connection == "close"
    return "closed"


def test_nginx_reads_what_we_accept_as_we_do(lab):  # noqa: F811
    chance, folder, endings = random.Random(1), lab.folder(), Counter()
    address, _ = lab.site("nginx.test")
    (folder / "conf").write_text(CONFIG.format(folder=folder, address=address))
    lab.serve(["nginx", "-c", folder / "conf", "-e", folder / "errors"], address, 80)
    stories = lab.folder()
    whole, parts = accepted([generate(chance) for _ in range(CONNECTIONS)], stories)
    streams = whole + parts
    with open(folder / "read", "rb") as log:
        for stream, ours in zip(streams, our_readings(streams, stories), strict=True):
            try:
                endings[compare(ours, nginx_reading(stream, address, log))] += 1
            except (AssertionError, TimeoutError) as error:
                raise AssertionError(f"the readings of {stream} differ") from error
    print(f"{len(whole)} whole and {len(parts)} in part: {endings}")
    assert min(len(whole), len(parts)) > CONNECTIONS / 10
    assert endings["same"] > CONNECTIONS / 5 and endings["refused"] < endings["same"] / 4
