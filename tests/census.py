"""A pytest plugin that fails the run for any error of the GPU, or for a variant that never ran."""

import pytest

import webtensor as wt
from webtensor.compiler.variants import VARIANTS


class Census:
    def __init__(self, every_variant):
        self.every_variant = every_variant
        self.gpu = None
        self.dispatched = set()
        self.errors = []
        self.complaints = []

    def watch(self, gpu):
        """Sees each call to the backend, so an error counts even if a test swallows it."""
        self.gpu = gpu
        for name in ("allocate", "write", "read", "compile", "prepare", "run", "run_timed", "wait"):
            setattr(gpu.backend, name, self._watched(name, getattr(gpu.backend, name)))

    def _watched(self, name, method):
        def watched(*args):
            try:
                result = method(*args)
            except (wt.DeviceError, MemoryError) as error:
                if self.gpu.backend.can_block():
                    self.errors.append(f"{name}: {error}")
                raise
            if name == "prepare":  # A plan is made only to be run at once.
                self.dispatched.update(command[0] for command in args[0])
            return result

        return watched

    def wait(self):
        """A browser reports errors late."""
        try:
            self.gpu.wait()
        except wt.DeviceError:
            assert self.errors

    def pytest_sessionfinish(self, session):
        ran = set()
        if self.gpu:
            pipelines = self.gpu.pipelines.items()
            ran = {kernel.name for kernel, each in pipelines if each.number in self.dispatched}
        self.complaints = [f"GPU error in {error}" for error in self.errors[:10]]
        if self.every_variant:
            self.complaints += [f"{name} never dispatched" for name in VARIANTS.keys() - ran]
        if self.complaints:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter):
        for complaint in self.complaints:
            terminalreporter.line(f"census: {complaint}", red=True)
        if self.every_variant and not self.complaints:
            terminalreporter.line(
                f"census: all {len(VARIANTS)} variants ran, as {len(self.dispatched)} pipelines, "
                f"on {self.gpu.backend.adapter.description}"
            )
