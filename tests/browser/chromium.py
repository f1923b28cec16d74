"""Finds Chromium. Run as a module, it prints the path or fails, for .ci/system-packages."""

import os
import shutil

from playwright.sync_api import sync_playwright


def find(playwright):
    """The browser that CHROMIUM names, or else the system's, or else Playwright's own."""
    named = os.environ.get("CHROMIUM")
    usual = ["chromium", "google-chrome", playwright.chromium.executable_path, "chromium-browser"]
    for name in [named] if named else usual:
        if path := shutil.which(name):
            return path
    raise FileNotFoundError("No Chromium: run `make system-packages`, or name one in CHROMIUM.")


if __name__ == "__main__":
    with sync_playwright() as playwright:
        print(find(playwright))
