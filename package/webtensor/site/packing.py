"""Makes the wheels that cannot be downloaded for Pyodide: ours, MarkupSafe's and a tokenizer's."""

import base64
import hashlib
import importlib.metadata
import json
import os
import shutil
import sys
from pathlib import Path, PurePath
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo, is_zipfile

from webtensor import resources
from webtensor.site import downloads, simd
from webtensor.site.tools import SetupError

_COMPILED = {".pyc", ".so", ".pyd"}
_ABOUT_THE_INSTALLATION = {"INSTALLER", "RECORD", "REQUESTED", "WHEEL", "direct_url.json"}
_PURE = "py3-none-any"
_FOR_PYODIDE = f"cp{downloads.PYTHON.replace('.', '')}-abi3-{downloads.PLATFORM}"
#: What the wheel for the browser leaves out, by how its path in the package starts.
_DESKTOP_ONLY = (
    "__main__.py", "cli/", "site/", "translator/", "backends/cuda/", "backends/metal/",
    "_data/deno_runner/", "_data/native/", "_data/notebooks/", "_data/simd/", "_data/web/wheels/",
)  # fmt: skip
_LEFT_OUT = (
    "webtensor: leaving out the SIMD kernels, so without a GPU, matrix products and language "
    "models will be many times slower. Install clang and lld to have them, or set "
    "WEBTENSOR_WHEEL=pure to do without."
)


def local_wheels(folder: Path) -> list[Path]:
    """Writes the wheels into `folder`, from the files as they are now."""
    # Jinja2 needs MarkupSafe, which publishes no wheel for Pyodide but works without its C part.
    return [our_wheel(folder), repack("markupsafe", folder), wrap_tokenizers(folder)]


def our_wheel(folder: Path) -> Path:
    """The wheel that WEBTENSOR_WHEEL chooses, or else the compiled one if it can be built."""
    choice = os.environ.get("WEBTENSOR_WHEEL")
    if choice and choice != "pure":
        if not (Path(choice).match("webtensor-*.whl") and is_zipfile(choice)):
            raise SetupError(
                f"WEBTENSOR_WHEEL must be 'pure' or the path of a webtensor wheel, not {choice!r}"
            )
        return Path(shutil.copy(choice, folder))
    checkout = resources.CHECKOUT
    whole = build(checkout, folder) if checkout else repack("webtensor", folder)
    try:
        kernels = None if choice else simd.compiled()
    except SetupError as error:
        print(f"{_LEFT_OUT}\nwebtensor: {error}", file=sys.stderr)
        kernels = None
    return for_browser(whole, kernels)


def build(checkout: Path, folder: Path) -> Path:
    """Builds a checkout's wheel, with the backend that pip would use."""
    from hatchling.builders.wheel import WheelBuilder

    (wheel,) = WheelBuilder(str(checkout)).build(directory=str(folder), versions=["standard"])
    return Path(wheel)


def repack(name: str, folder: Path) -> Path:
    """Packs the portable files of an installed distribution into a pure wheel."""
    installed = importlib.metadata.distribution(name)
    stem = f"{name}-{installed.version}"
    files = {path.as_posix(): path.read_binary() for path in installed.files or () if _ships(path)}
    return _write(stem, files, folder)


def wrap_tokenizers(folder: Path) -> Path:
    """Packs npm's @huggingface/tokenizers as a wheel, so Pyodide loads it like any other."""
    name, package = "huggingface_tokenizers", downloads.tokenizers()
    version = json.loads((package / "package.json").read_bytes())["version"]
    stem = f"{name}-{version}"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\nLicense: Apache-2.0\n"
    files = {
        f"{name}/__init__.py": (resources.folder("web") / f"{name}.py").read_bytes(),
        f"{name}/tokenizers.cjs": (package / "dist" / "tokenizers.min.cjs").read_bytes(),
        f"{stem}.dist-info/LICENSE": (package / "LICENSE").read_bytes(),
        f"{stem}.dist-info/METADATA": metadata.encode(),
    }
    return _write(stem, files, folder)


def for_browser(whole: Path, kernels: Path | None) -> Path:
    """Replaces our wheel by one without the desktop's parts, and with the SIMD module if given."""
    with ZipFile(whole) as archive:
        files = {name: archive.read(name) for name in archive.namelist() if _serves_pyodide(name)}
    whole.unlink()
    if kernels:
        files[simd.MEMBER] = kernels.read_bytes()
    stem = whole.stem.removesuffix(f"-{_PURE}")
    return _write(stem, files, whole.parent, _FOR_PYODIDE if kernels else _PURE)


def _serves_pyodide(name: str) -> bool:
    inner = name.partition("/")[2]
    return _ships(PurePath(name)) and not inner.startswith((*_DESKTOP_ONLY, "entry_points.txt"))


def _write(stem: str, files: dict[str, bytes], folder: Path, tag: str = _PURE) -> Path:
    (about,) = {path.split("/")[0] for path in files if ".dist-info/" in path}
    purity = "true" if tag == _PURE else "false"
    files[f"{about}/WHEEL"] = (
        f"Wheel-Version: 1.0\nRoot-Is-Purelib: {purity}\nTag: {tag}\n".encode()
    )
    record = [f"{path},sha256={_digest(data)},{len(data)}\n" for path, data in files.items()]
    files[f"{about}/RECORD"] = "".join([*record, f"{about}/RECORD,,\n"]).encode()

    wheel = folder / f"{stem}-{tag}.whl"
    with ZipFile(wheel, "w") as archive:
        for path, data in files.items():
            # ZipInfo's fixed date gives the same files the same hash.
            archive.writestr(ZipInfo(path), data, ZIP_DEFLATED)
    return wheel


def _ships(path: PurePath) -> bool:
    if path.parts[0].endswith(".dist-info"):
        return path.name not in _ABOUT_THE_INSTALLATION
    is_launcher = path.parts[0] == ".."
    return not is_launcher and path.suffix not in _COMPILED


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
