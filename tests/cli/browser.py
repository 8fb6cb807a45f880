"""Headless Chromium, driven with real mouse and key events through its DevTools pipe."""

import base64
import json
import os
import subprocess
import time
from pathlib import Path


class Browser:
    def __init__(self, program: str, profile: Path) -> None:
        flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage",
                 "--no-first-run", "--disable-background-networking", "--disable-component-update",
                 "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                 "--window-size=1100,760", "--remote-debugging-pipe", f"--user-data-dir={profile}"]
        self.process = subprocess.Popen(  # It reads descriptor 3, and writes 4.
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", program, *flags],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.unread, self.calls, self.session, self.errors = b"", 0, {}, []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        self.call("Runtime.enable")

    def close(self) -> None:
        self.process.terminate()
        self.process.communicate()

    def call(self, method: str, **params) -> dict:
        self.calls += 1
        message = {"id": self.calls, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()
        while True:
            while b"\0" not in self.unread:
                more = os.read(self.process.stdout.fileno(), 1 << 20)
                assert more, "the browser has ended"
                self.unread += more
            text, self.unread = self.unread.split(b"\0", 1)
            reply = json.loads(text)
            if reply.get("method") == "Runtime.exceptionThrown":
                self.errors.append(reply["params"])
            if reply.get("id") == self.calls:
                assert "result" in reply, reply
                return reply["result"]

    def value(self, expression: str):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        return reply["result"].get("value")

    def wait_for(self, expression: str) -> None:
        deadline = time.monotonic() + 300
        while not self.value(expression):
            assert time.monotonic() < deadline and not self.errors, (expression, self.errors)
            time.sleep(0.1)

    def box_of(self, selector: str) -> dict:
        return self.value(f"document.querySelector({json.dumps(selector)}).getBoundingClientRect().toJSON()")

    def mouse(self, kind: str, point: tuple[float, float], button: str = "none", **more) -> None:
        held = 0 if kind == "mouseReleased" else {"none": 0, "left": 1, "right": 2, "middle": 4}[button]
        self.call("Input.dispatchMouseEvent", type=kind, x=point[0], y=point[1], button=button,
                  buttons=held, **more)

    def drag(self, points: list[tuple[float, float]], button: str = "left") -> None:
        """The mouse jumps from each point to the next. One point makes a click."""
        self.mouse("mousePressed", points[0], button, clickCount=1)
        for point in points[1:]:
            self.mouse("mouseMoved", point, button)
        self.mouse("mouseReleased", points[-1], button, clickCount=1)

    def click(self, selector: str) -> None:
        box = self.box_of(selector)
        self.drag([(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)])

    def key(self, kind: str, key: str, **more) -> None:
        self.call("Input.dispatchKeyEvent", type=kind, key=key, **more)

    def press(self, *keys: str, **more) -> None:
        for key in keys:
            self.key("keyDown", key, **more)
            self.key("keyUp", key, **more)

    def screenshot(self, path: str) -> None:
        Path(path).write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
