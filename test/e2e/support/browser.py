"""Drives Chromium through its DevTools pipe."""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile

import pytest


class Page:
    """`events` has all that the browser has reported, as (method, parameters)."""

    def __init__(self, process):
        self._process, self._unread, self._session, self.events = process, b"", {}, []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def _receive(self):
        while b"\0" not in self._unread:
            part = os.read(self._process.stdout.fileno(), 1 << 16)
            self._unread += part or pytest.fail("the browser has ended")
        text, self._unread = self._unread.split(b"\0", 1)
        message = json.loads(text)
        if "method" in message:
            self.events.append((message["method"], message["params"]))
        return message

    def call(self, method, **parameters):
        request = {"id": 1, "method": method, "params": parameters, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        while "id" not in (message := self._receive()):
            pass
        return message["result"]

    def open(self, path):
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while "Page.loadEventFired" not in dict(self.events):
            self._receive()

    def evaluate(self, script):
        return self.call("Runtime.evaluate", expression=script, returnByValue=True)["result"][
            "value"
        ]


@contextlib.contextmanager
def open_browser():
    program = shutil.which("chromium") or pytest.skip("chromium is not installed")
    env = {k: v for k, v in os.environ.items() if not k.startswith(("LD_LIBRARY_PATH", "VK_"))}
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--remote-debugging-pipe"]
    flags += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    # The pipe is the descriptors 3 and 4.
    shell = ["sh", "-c", 'exec timeout 300 "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", program, *flags]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([*shell, f"--user-data-dir={profile}"], env=env, **pipes) as process:
            try:
                yield Page(process)
            finally:
                process.terminate()
