"""A report in Chromium or Firefox, used with real clicks and keys."""

import base64
import json
import socket

from browser import Browser
from lab.client import wait_for

MARIONETTE_PORT = 2828
KEYS = {"Tab": (9, "\ue004"), "Enter": (13, "\ue006"), "ArrowDown": (40, "\ue015")}


class Page:
    def load(self, path, view=""):
        self.navigate("about:blank")
        self.navigate(f"{path.as_uri()}#{view}" if view else path.as_uri())
        wait_for(lambda: self.texts("#footer") not in ([], [""]), seconds=120)

    def texts(self, selector):
        return self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})].map(e => e.textContent)")

    def text(self, selector):
        return self.texts(selector)[0]

    def place(self, selector, text=None):
        """Scrolls to the first element that has this text, and returns its first box."""
        return self.evaluate(f"""(text => {{
            const it = [...document.querySelectorAll({json.dumps(selector)})]
                .find(e => text === null || e.textContent === text);
            it.scrollIntoView({{block: "center"}});
            return it.getClientRects()[0].toJSON();
        }})({json.dumps(text)})""")

    def click(self, selector, text=None):
        box = self.place(selector, text)
        self.pointer([(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)])

    def drag(self, selector, start, end):
        box = self.place(selector)
        self.pointer([(box["x"] + box["width"] * share, box["y"] + box["height"] / 2)
                      for share in (start, (start + end) / 2, end)])

    def go(self, script):
        """Changes the URL, and waits until the page has followed."""
        self.evaluate("document.body.id = ''; window.addEventListener('hashchange', () => "
                      f"document.body.id = 'moved'); {script}")
        wait_for(lambda: self.evaluate("document.body.id"))

    def show_all(self):
        self.evaluate("for (let more; more = document.querySelector('.more:not([hidden]) button');)"
                      " more.click()")


class Chromium(Page, Browser):
    def __init__(self, outgate):
        super().__init__(outgate)
        self.resize(1280, 900)

    def navigate(self, url):
        self.check()
        self.events = []
        self.call("Page.navigate", url=url)
        while not self.seen("Page.loadEventFired"):
            self.receive()

    def check(self):
        """The page has asked for nothing but itself, and raised no error."""
        urls = {event["request"]["url"] for event in self.seen("Network.requestWillBeSent")}
        errors = self.seen("Runtime.exceptionThrown") + self.seen("Log.entryAdded")
        # The browser's own icon in a field for a date is a data: URL.
        assert len([url for url in urls if not url.startswith("data:image/svg")]) <= 1, urls
        assert not errors, errors

    def resize(self, width, height):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=False)

    def pointer(self, points):
        steps = [("mousePressed", points[0]), *(("mouseMoved", point) for point in points[1:]),
                 ("mouseReleased", points[-1])]
        for kind, (x, y) in steps:
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def press(self, *keys):
        for key in keys:
            more = ({"windowsVirtualKeyCode": KEYS[key][0], "text": "\r" * (key == "Enter")}
                    if key in KEYS else {"text": key})
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key, **more)
            self.call("Input.dispatchKeyEvent", type="keyUp", key=key)

    def picture(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])

    def close(self):
        self.check()
        super().close()


class Firefox(Page):
    """Driven by Marionette, whose messages are LENGTH:JSON."""

    def __init__(self, outgate):
        self.process = outgate.spawn("firefox-esr", "--headless", "--marionette", "--no-remote",
                                     "--profile", outgate.mkdir("firefox"))

        def connect():
            self.socket = socket.socket()
            if self.socket.connect_ex(("127.0.0.1", MARIONETTE_PORT)) == 0:
                return True
            self.socket.close()

        wait_for(connect, seconds=120)
        self.stream = self.socket.makefile("rb")
        self.receive()
        self.call("WebDriver:NewSession")
        self.resize(1280, 900)

    def receive(self):
        length = b"".join(iter(lambda: self.stream.read(1).strip(b":"), b""))
        return json.loads(self.stream.read(int(length)))

    def call(self, command, **parameters):
        message = json.dumps([0, 1, command, parameters]).encode()
        self.socket.sendall(b"%d:%s" % (len(message), message))
        _, _, error, result = self.receive()
        assert not error, error
        return result and result.get("value")

    def navigate(self, url):
        self.call("WebDriver:Navigate", url=url)

    def evaluate(self, expression):
        # The page's policy forbids eval(), so the last statement is made the result.
        *before, last = [expression] if expression[0] in "([" else expression.rsplit("; ", 1)
        result = "" if expression.startswith("for ") else "return "
        script = f"{'; '.join(before)}; {result}{last}" if result else expression
        return self.call("WebDriver:ExecuteScript", script=script, args=[])

    def resize(self, width, height):
        self.call("WebDriver:SetWindowRect", width=width, height=height)

    def act(self, kind, actions):
        self.call("WebDriver:PerformActions",
                  actions=[{"type": kind, "id": kind, "actions": actions}])

    def pointer(self, points):
        first, *rest = ({"type": "pointerMove", "x": round(x), "y": round(y)} for x, y in points)
        self.act("pointer", [first, {"type": "pointerDown", "button": 0}, *rest,
                             {"type": "pointerUp", "button": 0}])

    def press(self, *keys):
        self.act("key", [{"type": kind, "value": KEYS[key][1] if key in KEYS else key}
                         for key in keys for kind in ("keyDown", "keyUp")])

    def picture(self):
        return base64.b64decode(self.call("WebDriver:TakeScreenshot", full=False))

    def close(self):
        self.call("Marionette:Quit", flags=["eForceQuit"])
        self.stream.close()
        self.socket.close()
        self.process.wait()
