"""A sandbox whose test is the client, and trusts only the task's own CA."""

import base64
import json
import ssl
from pathlib import Path

from lab.sandbox import request

TOKEN = "tok-3f9a1c7e5b2d4086"
END = "-----END CERTIFICATE-----"


def basic(text):
    return "Basic " + base64.b64encode(text.encode()).decode()


class Inspected:
    def __init__(self, outgate, policy, *options, via="connect", value=TOKEN):
        outgate.write("task.policy", policy)
        outgate.write("token", value + "\n")
        secret = ["--secret", "TOKEN=@token"] if "TOKEN" in policy else []
        self.box = outgate.sandbox("--policy", "task.policy", *secret, *options)
        self.via = via
        inside = Path(f"/proc/{self.box.pid}")
        variables = (inside / "environ").read_text().rstrip("\0").split("\0")
        self.env = dict(variable.split("=", 1) for variable in variables)
        bundle = Path(f"{inside}/root{self.env['SSL_CERT_FILE']}").read_text()
        self.ca = bundle.split(END)[-2].strip() + f"\n{END}\n"
        self.context = ssl.create_default_context(cadata=self.ca)
        self.context.verify_flags |= ssl.VERIFY_X509_STRICT

    def open(self, host="ok.test", port=443, sni=None):
        connection = self.box.open(self.via, host, port)
        connection.socket = self.context.wrap_socket(connection.socket, server_hostname=sni or host)
        return connection

    def ask(self, path, *headers, method="GET", host="ok.test"):
        connection = self.open(host)
        with connection.socket:
            return connection.send(request(path, host, *headers, method=method)).response()

    def echoed(self, *headers):
        """The headers as the server got them."""
        return json.loads(self.ask("/echo", *headers).text)["headers"]
