"""Peers that speak HTTP/2: nginx, a scripted server, and a client that sends what it is told."""

import dataclasses
import json
import socket
import struct
from pathlib import Path

import h2.config
import h2.connection
import h2.events
import hpack

HOST = "two.test"
NGINX = """
MODULES
daemon off;
master_process off;
pid @/pid;
events { worker_connections 1000; }
http {
    client_body_temp_path @/body; proxy_temp_path @/proxy; fastcgi_temp_path @/fastcgi;
    uwsgi_temp_path @/uwsgi; scgi_temp_path @/scgi;
    log_format seen escape=json '{"line": "$request", "connection": $connection, '
                                '"authorization": "$http_authorization"}';
    access_log @/seen seen;
    client_max_body_size 0;
    server { listen unix:@/unlogged; access_log off; return 204; }
    server {
        listen LISTEN;
        ssl_certificate PEM;
        ssl_certificate_key PEM;
        ssl_protocols TLSv1.3;
        SETTINGS
        root @;
        types { text/html html; }
        location /version { return 200 "$server_protocol"; }
        location /say { add_header X-Said $http_authorization; return 200 "$http_authorization"; }
        location /mock/ {
            proxy_pass http://ok.test/;
            proxy_http_version 1.1;
            proxy_buffering off;
            proxy_request_buffering off;
            proxy_set_header Upgrade $http_upgrade;
            proxy_set_header Connection $http_connection;
        }
    }
}
"""

FRONT = """
stream {
    server {
        listen ADDRESS:443 ssl;
        ssl_certificate PEM;
        ssl_certificate_key PEM;
        ssl_alpn h2;
        proxy_pass ADDRESS:81;
    }
}
"""

DATA, HEADERS, RST_STREAM, SETTINGS, PING, GOAWAY, CONTINUATION = 0, 1, 3, 4, 6, 7, 9
END_STREAM, END_HEADERS = 1, 4
PROTOCOL_ERROR, INTERNAL_ERROR, REFUSED_STREAM, CANCEL, ENHANCE_YOUR_CALM = 1, 2, 7, 8, 11
HTTP_1_1_REQUIRED = 13


class Nginx:
    """Serves its folder, and the lab's mock under /mock/. `http2` may be "only"."""

    def __init__(self, lab, http2=True, settings=""):
        address, pem = lab.site(HOST)
        self.folder = lab.folder()
        only = http2 == "only"
        text = (NGINX + FRONT * only).replace("@", str(self.folder))
        for word, value in {
            "MODULES": "load_module /usr/lib/nginx/modules/ngx_stream_module.so;" * only,
            "LISTEN": "ADDRESS:81 http2" if only else "ADDRESS:443 ssl" + " http2" * http2,
            "ADDRESS": address, "PEM": pem, "SETTINGS": settings,
        }.items():
            text = text.replace(word, str(value))
        (self.folder / "conf").write_text(text)
        lab.serve(["nginx", "-c", self.folder / "conf", "-e", self.folder / "errors"], address, 443)

    def seen(self):
        """nginx logs a request after its response, but before it turns to a new client."""
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(str(self.folder / "unlogged"))
            client.sendall(b"GET / HTTP/1.0\r\n\r\n")
            assert client.recv(1)
        return [json.loads(line) for line in (self.folder / "seen").read_text().splitlines()]


def serve(lab, script, *more, pem=None):
    """Starts a server from this folder as HOST. Returns the path of its output."""
    address, usual = lab.site(HOST)
    return lab.serve(["/usr/bin/python3", Path(__file__).with_name(script), address, pem or usual,
                      *more], address, 443)


def head(path, *more, method="GET", host=HOST):
    return [(":method", method), (":scheme", "https"), (":authority", host), (":path", path), *more]


def frame(kind, flags, stream, payload=b""):
    return len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream) + payload


def connect(task, host=HOST):
    """`task` is an Inspected. Returns a socket on which HTTP/2 has been agreed."""
    task.context.set_alpn_protocols(["h2"])
    tls = task.open(host).socket
    tls.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    assert tls.selected_alpn_protocol() == "h2"
    return tls


@dataclasses.dataclass
class Answer:
    headers: dict = dataclasses.field(default_factory=dict)
    interim: list = dataclasses.field(default_factory=list)
    body: bytes = b""
    trailers: dict = None
    reset: int = None
    ended: bool = False

    @property
    def status(self):
        return int(self.headers.get(":status", 0))


class Client:
    """Checks nothing that it sends. A stream in `stalled` gets no more window."""

    def __init__(self, task, host=HOST):
        self.socket, self.answers, self.stalled = connect(task, host), {}, set()
        self.h2 = h2.connection.H2Connection(h2.config.H2Configuration(
            header_encoding="latin-1", validate_outbound_headers=False,
            normalize_outbound_headers=False))
        self.h2.initiate_connection()
        self.h2.increment_flow_control_window(1 << 30)

    def flush(self):
        self.socket.sendall(self.h2.data_to_send())

    def start(self, fields, body=None, trailers=None, end=True):
        stream = self.h2.get_next_available_stream_id()
        self.answers[stream] = Answer()
        self.h2.send_headers(stream, fields, end_stream=end and body is None and not trailers)
        if body is not None:
            self.h2.send_data(stream, body, end_stream=end and not trailers)
        if trailers:
            self.h2.send_headers(stream, trailers, end_stream=True)
        return stream

    def take(self, event):
        answer = self.answers.get(getattr(event, "stream_id", 0))
        match event:
            case h2.events.InformationalResponseReceived():
                answer.interim.append(dict(event.headers))
            case h2.events.ResponseReceived():
                answer.headers = dict(event.headers)
            case h2.events.TrailersReceived():
                answer.trailers = dict(event.headers)
            case h2.events.DataReceived():
                answer.body += event.data
                if event.stream_id not in self.stalled:
                    self.h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
            case h2.events.StreamEnded():
                answer.ended = True
            case h2.events.StreamReset():
                answer.reset = event.error_code

    def until(self, condition):
        self.flush()
        while not condition():
            data = self.socket.recv(65536)
            assert data, "the connection has ended"
            for event in self.h2.receive_data(data):
                self.take(event)
            self.flush()

    def wait(self, stream):
        answer = self.answers[stream]
        self.until(lambda: answer.ended or answer.reset is not None)
        return answer

    def ask(self, *arguments, **options):
        return self.wait(self.start(*arguments, **options))


class Frames:
    """A client that keeps no state, for floods."""

    def __init__(self, task, host=HOST):
        self.socket, self.encoder = connect(task, host), hpack.Encoder()
        self.socket.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(SETTINGS, 0, 0))

    def request(self, stream, fields, flags=END_STREAM | END_HEADERS):
        return frame(HEADERS, flags, stream, self.encoder.encode(fields))

    def goaway(self):
        """Reads to the end, and returns the code of the last GOAWAY."""
        data, code = b"".join(iter(lambda: self.socket.recv(65536), b"")), None
        while data:
            size = 9 + int.from_bytes(data[:3], "big")
            if data[3] == GOAWAY:
                code = int.from_bytes(data[13:17], "big")
            data = data[size:]
        return code
