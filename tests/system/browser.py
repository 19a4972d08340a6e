"""Headless Chromium on the lab's host, driven through its DevTools pipe."""

import base64
import itertools
import json
import subprocess


class Browser:
    def __init__(self, outgate):
        self.process = outgate.spawn(
            "sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >&2', "-", "--headless",
            "--no-sandbox", "--disable-gpu", "--hide-scrollbars", "--disable-background-networking",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost",
            "--remote-debugging-pipe", "about:blank",
            stdout=subprocess.PIPE)
        self.ids, self.pending, self.events, self.session = itertools.count(1), b"", [], {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Network", "Log", "Runtime"):
            self.call(f"{domain}.enable")

    def receive(self):
        while b"\0" not in self.pending:
            more = self.process.popen.stdout.read1()
            assert more, self.process.stderr
            self.pending += more
        message, self.pending = self.pending.split(b"\0", 1)
        self.events.append(json.loads(message))
        return self.events[-1]

    def call(self, method, **params):
        number = next(self.ids)
        self.process.send(json.dumps({"id": number, "method": method, "params": params,
                                      **self.session}) + "\0")
        while self.receive().get("id") != number:
            pass
        return self.events[-1]["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def open(self, path):
        """Loads a page, which must ask for nothing else and raise no error."""
        self.events = []
        self.call("Page.navigate", url=path.as_uri())
        while not self.seen("Page.loadEventFired"):
            self.receive()
        assert [event["request"]["url"]
                for event in self.seen("Network.requestWillBeSent")] == [path.as_uri()]
        assert self.seen("Runtime.exceptionThrown") + self.seen("Log.entryAdded") == []

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def texts(self, selector):
        return self.evaluate(
            f"[...document.querySelectorAll({selector!r})].map(e => e.textContent)")

    def screenshot(self, width, height):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=False)
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])

    def close(self):
        self.process.send(json.dumps({"id": 0, "method": "Browser.close"}) + "\0")
        self.process.wait()
