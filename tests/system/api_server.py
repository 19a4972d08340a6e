"""As much of Kubernetes' API server as the agent uses: lists, watches, statuses and events."""

import json
import queue
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from lab import client

KINDS = {"egresspolicies": "EgressPolicy", "egressceilings": "EgressCeiling", "pods": "Pod",
         "namespaces": "Namespace", "secrets": "Secret"}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *arguments):
        pass

    def stream(self, status, objects):
        """In chunks, as the real one does: curl 8 takes a body that just stops for a cut one."""
        self.send_response(status)
        self.send_header("Transfer-Encoding", "chunked")
        self.send_header("Connection", "close")
        self.end_headers()
        for line in map(json.dumps, objects):
            self.wfile.write(f"{len(line) + 1:x}\r\n{line}\n\r\n".encode())
        self.wfile.write(b"0\r\n\r\n")

    def answer(self, status, body):
        self.stream(status, [body])

    def do_GET(self):
        api, url = self.server, urlsplit(self.path)
        plural, query, events = url.path.split("/")[-1], dict(parse_qsl(url.query)), queue.Queue()
        with api.lock:
            api.requests.append((plural, query))
            if self.headers["Authorization"] != f"Bearer {api.token}":
                return self.answer(401, {"message": "Unauthorized"})
            if "watch" not in query:
                return self.answer(200, {"metadata": {"resourceVersion": str(api.version)},
                                         "items": list(api.objects[plural].values())})
            for version, kind, event in api.history:
                if kind == plural and version > int(query["resourceVersion"]):
                    events.put(event)
            api.watches[plural] = events
        self.stream(200, iter(events.get, None))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.written.append((self.path, body))
        self.answer(200, {})

    do_PATCH = do_POST


class ApiServer(ThreadingHTTPServer):
    def __init__(self, lab):
        super().__init__(("127.0.0.1", 0), Handler)
        self.token, self.version, self.lock = "first", 1, threading.Lock()
        self.objects = {plural: {} for plural in KINDS}
        self.requests, self.written, self.history, self.watches = [], [], [], {}
        pem = lab.folder() / "api.pem"
        pem.write_text(client.ask("certificate", name="127.0.0.1"))
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(pem)
        self.socket = context.wrap_socket(self.socket, server_side=True,
                                          do_handshake_on_connect=False)
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        lab.undo.callback(self.close)

    def handle_error(self, *arguments):
        pass

    def close(self):
        self.shutdown()
        self.end_watches()
        self.server_close()

    def end_watches(self):
        for events in list(self.watches.values()):
            events.put(None)

    def send(self, plural, kind, thing):
        with self.lock:
            self.version += 1
            thing.setdefault("metadata", {})["resourceVersion"] = str(self.version)
            self.history.append((self.version, plural, {"type": kind, "object": thing}))
            if plural in self.watches:
                self.watches[plural].put(self.history[-1][2])

    def put(self, plural, name, namespace=None, labels={}, uid=None, **members):
        thing = {"kind": KINDS[plural], **members, "metadata": {
            "name": name, "uid": uid or name, "generation": self.version, "labels": labels,
            **({"namespace": namespace} if namespace else {})}}
        self.objects[plural][namespace, name] = thing
        self.send(plural, "MODIFIED", thing)

    def delete(self, plural, name, namespace=None):
        self.send(plural, "DELETED", dict(self.objects[plural].pop((namespace, name))))

    def events(self, reason):
        return [body["message"] for _, body in self.written if body.get("reason") == reason]
