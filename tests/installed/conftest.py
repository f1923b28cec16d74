"""New environments outside the checkout, with webtensor installed as a user would install it."""

import os
import shutil
import subprocess
import sys
import tomllib

import pytest

from tests.installed.pythons import python
from webtensor.resources import CHECKOUT
from webtensor.site import packing


class Environment:
    def __init__(self, folder, version):
        self.folder, self.version = folder, version
        self.programs = folder / "env" / "bin"
        ignored = ("PYTHON", "MYPY", "GIT_DIR", "GIT_INDEX", "WEBTENSOR_DEVICE", "WEBTENSOR_WHEEL")
        self.variables = {k: v for k, v in os.environ.items() if not k.startswith(ignored)}
        self.run(python(version), "-m", "venv", "--without-pip", "env")

    def install(self, source):
        # Compiling every dependency would take longer than all the rest.
        options = ["--quiet", "--no-compile", "--constraint", CHECKOUT / "constraints.txt"]
        pip = [sys.executable, "-m", "pip", "--python", self.programs / "python"]
        self.run(*pip, "install", *options, f"webtensor[lab] @ {source}")

    def run(self, *command):
        result = subprocess.run(
            command,
            cwd=self.folder,
            env=self.variables,
            capture_output=True,
            text=True,
            timeout=900,
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout


@pytest.fixture(scope="session")
def from_wheel(tmp_path_factory):
    environment = Environment(tmp_path_factory.mktemp("wheel"), "3.11")
    environment.install(packing.build(CHECKOUT, environment.folder).as_uri())
    return environment


@pytest.fixture(scope="session")
def from_git(tmp_path_factory):
    """From a commit of the files as they are now, in a repository that is then deleted."""
    environment = Environment(tmp_path_factory.mktemp("git"), "3.13")
    repository = environment.folder / "repository"
    settings = tomllib.loads((CHECKOUT / "pyproject.toml").read_text("utf-8"))
    for name in settings["tool"]["hatch"]["build"]["targets"]["wheel"]["only-include"]:
        shutil.copytree(CHECKOUT / name, repository / name)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(CHECKOUT / name, repository)
    git = ["git", "-C", repository, "-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message=Now"]):
        environment.run(*git, *step)
    environment.install(f"git+{repository.as_uri()}")
    shutil.rmtree(repository)
    return environment


@pytest.fixture(params=["from_wheel", "from_git"])
def installed(request):
    return request.getfixturevalue(request.param)
