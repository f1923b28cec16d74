"""Drives the system's Firefox over WebDriver BiDi, since Playwright needs a build of its own."""

import json
import os
import re
import shutil
import subprocess
import time
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import websocket

PATIENCE_SECONDS = 600


def find():
    """The browser that FIREFOX names, or else the system's."""
    named = os.environ.get("FIREFOX")
    usual = ["firefox-esr", "firefox", "/Applications/Firefox.app/Contents/MacOS/firefox"]
    for name in [named] if named else usual:
        if path := shutil.which(name):
            return path
    raise FileNotFoundError("No Firefox: run `make system-packages`, or name one in FIREFOX.")


class Tab:
    """Has the few methods of Playwright's Page that the tests use in Firefox."""

    def __init__(self, socket):
        self._socket = socket
        self.version = self._send("session.new", capabilities={})["capabilities"]["browserVersion"]
        self._context = self._send("browsingContext.create", type="tab")["context"]

    def goto(self, url):
        self._send("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def evaluate(self, function, argument=None):
        """What a JavaScript function returns or resolves to, by way of JSON."""
        call = f"(async () => JSON.stringify(await ({function})({json.dumps(argument)}) ?? null))()"
        target = {"context": self._context}
        outcome = self._send("script.evaluate", expression=call, target=target, awaitPromise=True)
        if outcome["type"] != "success":
            raise RuntimeError(outcome["exceptionDetails"]["text"])
        return json.loads(outcome["result"]["value"])

    def _send(self, method, **parameters):
        self._socket.send(json.dumps({"id": 0, "method": method, "params": parameters}))
        reply = json.loads(self._socket.recv())
        if reply["type"] != "success":
            raise RuntimeError(f"{method}: {reply['message']}")
        return reply["result"]


@contextmanager
def launched():
    """A tab in a new headless Firefox, which has WebGPU and can reach only loopback."""
    with TemporaryDirectory(prefix="firefox-", ignore_cleanup_errors=True) as profile:
        shutil.copyfile(Path(__file__).with_name("firefox_preferences.js"), f"{profile}/user.js")
        log = Path(profile, "log")
        command = [find(), "--headless", "--no-remote", "--profile", profile]
        # Only with the first variable does Firefox heed the preference for its settings server.
        variables = {"MOZ_REMOTE_SETTINGS_DEVTOOLS": "1", "XDG_RUNTIME_DIR": profile}
        with log.open("w") as stream:
            process = subprocess.Popen(
                [*command, "--remote-debugging-port=0"],
                env=variables | dict(os.environ),
                stdout=stream,
                stderr=stream,
            )
        try:
            options = {"timeout": PATIENCE_SECONDS, "suppress_origin": True, "http_no_proxy": ["*"]}
            with closing(websocket.create_connection(_address(process, log), **options)) as socket:
                yield Tab(socket)
        finally:
            process.terminate()
            process.wait()


def _address(process, log):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        if found := re.search(r"BiDi listening on (ws://\S+)\n", log.read_text(errors="replace")):
            return f"{found[1]}/session"
        time.sleep(0.1)
    raise RuntimeError(f"Firefox did not start:\n{log.read_text(errors='replace')}")


if __name__ == "__main__":
    print(find())
