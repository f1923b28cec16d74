"""Makes the wheels that cannot be downloaded for Pyodide: webtensor's own, and MarkupSafe's."""

import base64
import hashlib
import importlib.metadata
from pathlib import Path, PurePath
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from webtensor import resources

_COMPILED = {".pyc", ".so", ".pyd"}
_ABOUT_THE_INSTALLATION = {"INSTALLER", "RECORD", "REQUESTED", "WHEEL", "direct_url.json"}
_PURE_WHEEL = b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def local_wheels(folder: Path) -> list[Path]:
    """Writes both wheels into `folder`, from the files as they are now."""
    checkout = resources.CHECKOUT
    ours = build(checkout, folder) if checkout else repack("webtensor", folder)
    # Jinja2 needs MarkupSafe, which publishes no wheel for Pyodide but works without its C part.
    return [ours, repack("markupsafe", folder)]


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
    (about,) = {path.split("/")[0] for path in files if ".dist-info/" in path}
    files[f"{about}/WHEEL"] = _PURE_WHEEL
    record = [f"{path},sha256={_digest(data)},{len(data)}\n" for path, data in files.items()]
    files[f"{about}/RECORD"] = "".join([*record, f"{about}/RECORD,,\n"]).encode()

    wheel = folder / f"{stem}-py3-none-any.whl"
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
