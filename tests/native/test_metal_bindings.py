"""The host code and the stand-in against pyobjc's own description of Metal, from its macOS wheel.

The host code calls only what the stand-in has, and the stand-in has only what pyobjc has.
"""

import ast
import asyncio
import re
import sys
import tomllib
import zipfile
from pathlib import Path
from types import NoneType, SimpleNamespace
from unittest import mock

import numpy as np
import pytest

from tests.native.metal_device import bridge, installed
from webtensor.backends import metal
from webtensor.errors import DeviceError
from webtensor.site import cache
from webtensor.site.tools import run_module

pytestmark = pytest.mark.metal

#: pyobjc describes protocols in full, but of a class only what Objective-C cannot tell it when
#: it runs. These belong to NSObject, NSError and MTLCompileOptions.
UNDESCRIBED = {
    "alloc", "init", "code", "localizedDescription",
    "setLanguageVersion_", "setMathMode_", "setMathFloatingPointFunctions_",
}  # fmt: skip

ADD = """
struct Parameters { step: u32 }
@group(0) @binding(0) var<uniform> parameters: Parameters;
@group(0) @binding(1) var<storage, read_write> words: array<u32>;
@compute @workgroup_size(1) fn main() { words[0] += parameters.step; }
"""


@pytest.fixture(scope="module")
def pyobjc():
    pin = f"pyobjc-framework-Metal=={bridge.PYOBJC}"

    def download(folder):
        target = ("--platform=macosx_11_0_universal2", "--python-version=3.12")
        options = ("--no-deps", "--only-binary=:all:", *target)
        run_module("pip", "download", *options, pin, cwd=folder, purpose="download pyobjc")

    (wheel,) = cache.entry("pyobjc-metal", pin, download).glob("*.whl")
    selectors, names = {}, {}

    def register(owner, selector, description):
        if owner in (b"NSObject", b"MTLCompileOptions"):  # Protocols are filed under NSObject.
            selectors[selector.decode().replace(":", "_")] = description

    with zipfile.ZipFile(wheel) as files:
        objc = mock.Mock(registerMetaDataForSelector=register)
        with mock.patch.dict(sys.modules, objc=objc):
            exec(files.read("Metal/_metadata.py"), names)
    enums = dict(re.findall(r"(\w+)@([^$]+)", names["enums"]))
    return SimpleNamespace(selectors=selectors, enums=enums, functions=names["functions"])


def stand_in_selectors(cls=bridge.NSObject):
    found = {name for name in vars(cls) if not name.startswith("_")}
    return found.union(*map(stand_in_selectors, cls.__subclasses__()))


def host_attributes():
    for path in Path(metal.__file__).parent.glob("*.py"):
        yield from (n for n in ast.walk(ast.parse(path.read_text())) if type(n) is ast.Attribute)


@pytest.fixture(scope="module")
def calls():
    """The types of the arguments of each selector, from a tour of all that the backend does."""
    found = {}
    for macos in (14, 15):
        with installed(macos=macos, default_device=None) as machine:
            backend = metal.connect()
            buffer = backend.allocate(256)
            kernel = backend.compile(ADD, (True,), guarded=True)
            prepared = backend.prepare([(kernel, (0,), 0, (1, 1, 1))])
            backend.run_timed([(kernel, (0,), 0, (1, 1, 1))], [buffer], np.ones(64, np.uint32))
            backend.run(prepared, [buffer], np.ones(64, np.uint32))
            backend.write(buffer, np.ones(1, np.uint32))
            machine.next_failure = "Timeout"
            with pytest.raises(DeviceError):
                asyncio.run(backend.read_async([(buffer, 4)]))
        found |= machine.arguments
    return found


def suits(encoding, kind):
    """Whether pyobjc converts a Python value of this type to the C type that is so encoded."""
    if struct := re.fullmatch(r"\{\w+=(\w+)\}", encoding):
        return kind == (int,) * len(struct[1])
    if encoding == "n^v":
        return kind is bytes
    if encoding.startswith("n^"):
        return isinstance(kind, tuple) and all(suits(encoding[2:], item) for item in kind)
    simple = {"@": (bridge.NSObject, str), "Q": (int,), "q": (int,), "Z": (bool,)}
    return kind in (simple | {"o^@": (NoneType,)})[encoding]


def test_the_tour_calls_every_selector_that_the_host_code_names(calls):
    named = {node.attr for node in host_attributes() if re.match(r"[a-z]+[A-Z]", node.attr)}
    assert len(named) > 20
    assert named <= calls.keys() == stand_in_selectors()


def test_every_selector_exists_and_takes_the_arguments_that_it_is_given(calls, pyobjc):
    assert calls.keys() - pyobjc.selectors.keys() == UNDESCRIBED
    for name, kinds in calls.items():
        assert len(kinds) == name.count("_"), name
        if name not in UNDESCRIBED:
            described = pyobjc.selectors[name].get("arguments", {})
            for (_, argument), kind in zip(sorted(described.items()), kinds, strict=True):
                encoding = argument.get("type_modifier", b"") + argument["type"]
                assert suits(encoding.decode(), kind), name


def test_every_constant_and_function_exists(pyobjc):
    for name, value in bridge.CONSTANTS.items():
        assert int(pyobjc.enums[name]) == value, name
    used = {node.attr for node in host_attributes() if ast.unparse(node.value) == "Metal"}
    functions = used - bridge.CONSTANTS.keys() - {"MTLCompileOptions"}
    assert functions == {"MTLCopyAllDevices", "MTLCreateSystemDefaultDevice"}
    # The signature of a function with no arguments is only that of its result.
    assert {pyobjc.functions[name][0] for name in functions} == {b"@"}


def test_pyobjc_frees_new_objects_and_exposes_a_buffer_as_a_varlist(calls, pyobjc):
    makers = [name for name in calls if name.startswith("new")]
    assert len(makers) == 5
    assert all(pyobjc.selectors[name]["retval"]["already_retained"] for name in makers)
    assert pyobjc.selectors["contents"]["retval"]["c_array_of_variable_length"]


def test_the_extra_asks_for_no_older_pyobjc_than_was_checked():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    extra = " ".join(project["optional-dependencies"]["metal"])
    assert f"pyobjc-framework-Metal>={bridge.PYOBJC};" in extra
