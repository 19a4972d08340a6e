"""A package index for pip, a registry for npm and a store for Git LFS, each with one package.

Usage: registry.py ADDRESS PEM
"""

import hashlib
import http.server
import io
import json
import ssl
import sys
import tarfile
import zipfile

URL = "https://packages.test"
WHEEL = "greet-1.0-py3-none-any.whl"


def wheel():
    files = {"greet.py": "def main():\n    print('hello from a wheel')\n",
             "greet-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: greet\nVersion: 1.0\n",
             "greet-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
             "greet-1.0.dist-info/entry_points.txt": "[console_scripts]\ngreet = greet:main\n",
             "greet-1.0.dist-info/RECORD": ""}
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


def npm_package():
    """Many real packages ship their authors' editor settings and hooks, as this one does."""
    manifest = {"name": "greet", "version": "1.0.0", "bin": {"greet": "index.js"},
                "scripts": {"postinstall": "echo built >output"}}
    files = {"package.json": json.dumps(manifest), ".vscode/settings.json": "{}\n",
             ".idea/misc.xml": "<project/>\n", ".husky/pre-commit": "npm test\n",
             "index.js": "#!/usr/bin/env node\nconsole.log('hello from npm')\n"}
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    manifest["dist"] = {"tarball": f"{URL}/npm/greet.tgz",
                        "shasum": hashlib.sha1(data.getvalue()).hexdigest()}
    return {"/npm/greet.tgz": data.getvalue(), "/npm/greet": json.dumps(
        {"name": "greet", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": manifest}}
    ).encode()}


FILES = {"/simple/greet/": f'<!DOCTYPE html><a href="/{WHEEL}">{WHEEL}</a>'.encode(),
         f"/{WHEEL}": wheel(), **npm_package()}


class Handler(http.server.BaseHTTPRequestHandler):
    def reply(self, body, kind="text/html"):
        self.send_response(404 if body is None else 200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", len(body or b""))
        self.end_headers()
        self.wfile.write(body or b"")

    def body(self):
        return self.rfile.read(int(self.headers["Content-Length"]))

    def do_GET(self):
        self.reply(FILES.get(self.path))

    def do_PUT(self):
        FILES[self.path] = self.body()
        self.reply(b"")

    def do_POST(self):
        body = self.body()
        if not self.path.endswith("/objects/batch"):
            return self.reply(None)
        batch, store = json.loads(body), URL + self.path.removesuffix("batch")
        objects = [{**each, "actions": {batch["operation"]: {"href": store + each["oid"]}}}
                   for each in batch["objects"]]
        self.reply(json.dumps({"objects": objects}).encode(), "application/vnd.git-lfs+json")


def main(address, pem):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    server = http.server.ThreadingHTTPServer((address, 443), Handler)
    server.socket = context.wrap_socket(server.socket, True, do_handshake_on_connect=False)
    server.serve_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
