"""Reports what a script sees under `webtensor deno`. test_deno.py runs a copy of it."""

import atexit
import json
import os
import sys
from pathlib import Path

import js
import sibling
from pyodide.code import run_js
from pyodide.ffi import run_sync

import webtensor as wt


def attempt(action):
    try:
        action()
    except OSError as error:
        return type(error).__name__
    return "allowed"


Path("written.txt").write_text(Path("given.txt").read_text().upper())
with wt.use("gpu"), wt.profile() as profile:
    total = float((wt.arange(4) * 2).sum())

report = {
    "platform": sys.platform,
    "name": __name__,
    "arguments": sys.argv[1:],
    "variables": dict(os.environ),
    "stdin": sys.stdin.read(),
    "sibling": sibling.NAME,
    "package": wt.__file__,
    "blocking": run_sync(js.Promise.resolve(7)),
    "total": total,
    "dispatches": len(profile.dispatches),
    "write beside the script": attempt(Path(__file__).with_name("new.txt").touch),
    "permissions": {
        name: run_js("name => Deno.permissions.querySync({ name }).state")(name)
        for name in ("read", "write", "net", "env", "run", "ffi", "sys")
    },
}
print(json.dumps(report), end="")
atexit.register(print, "goodbye, café", file=sys.stderr)
sys.exit(42)
