"""Compiles CUDA or Metal source to a shared object for the CPU, cached on disk by content."""

import hashlib
import os
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from tests.native.emulator.checks import pointer_without_space, with_access_checks
from tests.native.emulator.ptx import with_calls_for_assembly

_HERE = Path(__file__).parent
_CACHE = _HERE.parents[2] / "build" / "emulator"

_UNDEFINED = (
    "float-cast-overflow,integer-divide-by-zero,return,shift-exponent,signed-integer-overflow"
)
_FLAGS = [
    "-nostdinc", f"-I{_HERE}", "-fPIC", "-fno-exceptions", "-fno-math-errno", "-ffp-contract=off",
    "-Werror=global-constructors", f"-fsanitize={_UNDEFINED}", "-fno-sanitize-recover=all",
    "-ftrivial-auto-var-init=pattern", "-fno-discard-value-names",
]  # fmt: skip
_DIALECTS = {
    "cuda": ["-xc++", "-std=c++17", "-include", "cuda.h"],
    # C++ for OpenCL has address spaces much like Metal's, and checks them.
    "metal": [
        "-xcl", "-cl-std=clc++", "-cl-no-stdinc", "-cl-single-precision-constant", "-O0",
        "-Werror=pre-c++17-compat", "-Wno-unknown-attributes", "-Wno-duplicate-decl-specifier",
    ],
}  # fmt: skip


class EmulationError(Exception):
    """A kernel does not compile, or did something that a GPU would not forgive."""


def runtime_library():
    def make(path):
        flags = ["-std=c++17", "-O2", "-U_FORTIFY_SOURCE", "-fno-exceptions", "-fPIC", "-shared"]
        _run("clang", *flags, *_HERE.glob("*.cpp"), "-lm", "-o", path)

    return _cached("runtime.so", make)


def kernel_library(source, dialect):
    def make(path):
        if dialect == "metal" and (pointer := pointer_without_space(source)):
            raise EmulationError(f"Metal refuses a pointer with no address space: {pointer}")
        text = with_calls_for_assembly(source) if dialect == "cuda" else source
        flags = [*_FLAGS, *_DIALECTS[dialect]]
        ir = _run("clang", *flags, "-S", "-emit-llvm", "-", "-o-", stdin=text)
        code = path.with_suffix(".o")
        _run("clang", "-fPIC", "-c", "-xir", "-", "-o", code, stdin=with_access_checks(ir))
        # It starts several times faster than lld, and linking is little more than starting.
        _run("ld", "-shared", "-Bsymbolic", code, "-o", path)

    return _cached(f"{dialect}-{_digest(source.encode())}.so", make)


def _cached(name, make):
    """Another process may want the same file, so it appears whole or not at all."""
    path = _folder() / name
    if not path.exists():
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            make(Path(scratch, name))
            os.replace(Path(scratch, name), path)
    return path


@cache
def _folder():
    """A change to the emulator or to clang starts a new one."""
    files = [path.read_bytes() for path in sorted(_HERE.iterdir()) if path.is_file()]
    folder = _CACHE / _digest(b"".join([*files, _run("clang", "--version").encode()]))
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _digest(data):
    return hashlib.sha256(data).hexdigest()[:24]


def _run(*command, stdin=None):
    result = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
    if result.returncode:
        raise EmulationError(f"{command[0]} failed:\n{result.stderr[:4000]}")
    return result.stdout
