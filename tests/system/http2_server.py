"""A server of HTTP/2 alone. It prints each request, and answers as the request's `x-do` says.

`x-do` is a JSON list of steps, in whose text TOKEN stands for the Authorization that came.
"""

import contextlib
import gzip
import json
import socket
import ssl
import sys
import threading

import h2.config
import h2.connection
import h2.events
import h2.exceptions

PLAIN = [["head", {":status": "200"}], ["data", "hello"], ["end"]]


def envelope(flag, message):
    return bytes([flag]) + len(message).to_bytes(4, "big") + message


def answer(connection, stream, fields):
    script = fields.get("x-do", "").replace("TOKEN", fields.get("authorization", ""))
    for step, *arguments in json.loads(script) if script else PLAIN:
        text = arguments[0].encode("latin-1") if arguments and type(arguments[0]) is str else b""
        match step:
            case "head" | "last":
                connection.send_headers(stream, arguments[0].items(), end_stream=step == "last")
            case "data" if fields[":method"] != "HEAD":
                connection.send_data(stream, text)
            case "drip":
                for byte in text:
                    connection.send_data(stream, bytes([byte]))
            case "gzip":
                connection.send_data(stream, gzip.compress(text))
            case "message":
                connection.send_data(stream, envelope(0, text))
            case "gzip message":
                connection.send_data(stream, envelope(1, gzip.compress(text * arguments[1])))
            case "end":
                connection.end_stream(stream)
            case "reset":
                connection.reset_stream(stream, arguments[0])


def converse(plain, context, speaks_first):
    connection, requests = h2.connection.H2Connection(h2.config.H2Configuration(
        client_side=False, header_encoding="latin-1", validate_outbound_headers=False)), {}
    with (contextlib.suppress(OSError, h2.exceptions.ProtocolError),
          context.wrap_socket(plain, server_side=True) as tls):
        connection.initiate_connection()
        if speaks_first:
            tls.sendall(connection.data_to_send())
        while data := tls.recv(65536):
            tls.sendall(connection.data_to_send())
            for event in connection.receive_data(data):
                request = requests.setdefault(getattr(event, "stream_id", 0), {"body": ""})
                match event:
                    case h2.events.RequestReceived():
                        request["fields"] = dict(event.headers)
                    case h2.events.DataReceived():
                        request["body"] += event.data.decode("latin-1")
                    case h2.events.TrailersReceived():
                        request["trailers"] = dict(event.headers)
                    case h2.events.StreamReset():
                        print(json.dumps({**request, "reset": event.error_code}), flush=True)
                    case h2.events.StreamEnded():
                        print(json.dumps(request), flush=True)
                        answer(connection, event.stream_id, request["fields"])
            tls.sendall(connection.data_to_send())


def main(address, pem, speaks_first=False):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    context.set_alpn_protocols(["h2"])
    listener = socket.create_server((address, 443))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    while True:
        threading.Thread(target=converse,
                         args=(listener.accept()[0], context, speaks_first)).start()


main(*sys.argv[1:])
