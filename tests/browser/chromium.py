"""Starts Chromium. Run as a module, it prints the path or fails, for .ci/system-packages."""

import os
import shutil

from playwright.sync_api import sync_playwright

OFFLINE = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


def find(playwright):
    """The browser that CHROMIUM names, or else the system's, or else Playwright's own."""
    named = os.environ.get("CHROMIUM")
    usual = ["chromium", "google-chrome", playwright.chromium.executable_path, "chromium-browser"]
    for name in [named] if named else usual:
        if path := shutil.which(name):
            return path
    raise FileNotFoundError("No Chromium: run `make system-packages`, or name one in CHROMIUM.")


def launch(playwright, *, webgpu):
    """A browser that can reach only loopback. Headless, only the flag gives it a WebGPU adapter."""
    flags = [OFFLINE, "--enable-unsafe-webgpu" if webgpu else "--disable-gpu"]
    return playwright.chromium.launch(executable_path=find(playwright), args=flags)


if __name__ == "__main__":
    with sync_playwright() as playwright:
        print(find(playwright))
