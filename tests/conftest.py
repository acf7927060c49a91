"""Installs the build once, for the tests of the docs, the Python package and the installation."""

import fcntl
import os
import runpy
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from harness import BUILD, ROOT


@dataclass
class Installation:
    prefix: Path

    @property
    def environment(self):
        """What a user of this prefix would set, and nothing that points into the build."""
        kept = {
            k: v for k, v in os.environ.items() if not k.startswith(("GENGINE", "MAKE", "MFLAGS"))
        }
        return {
            **kept,
            "PATH": f"{self.prefix}/bin:{os.environ['PATH']}",
            "PKG_CONFIG_PATH": f"{self.prefix}/lib/pkgconfig",
        }


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]


def made_once(tmp_path_factory, name, make):
    """A folder that `make` fills once for all of pytest-xdist's workers."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / name
    with open(folder.with_suffix(".lock"), "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.with_suffix(".done").exists():
            make(folder)
            folder.with_suffix(".done").touch()
    return folder


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """GENGINE_PREFIX names an installation to test in place of a new one."""
    if "GENGINE_PREFIX" in os.environ:
        return Installation(Path(os.environ["GENGINE_PREFIX"]))

    # Plain `install` would renew links in the build that other tests are using.
    def install(prefix):
        run("make", "-C", BUILD, "install-exec", "install-data", f"prefix={prefix}", "DESTDIR=")

    return Installation(made_once(tmp_path_factory, "prefix", install))


@pytest.fixture(scope="session")
def python_package(installed, tmp_path_factory):
    """The folder into which pip has installed the package, from a copy of its sources."""

    def install(target):
        source = tmp_path_factory.mktemp("source")
        for folder in ("python", "include", "docs"):
            shutil.copytree(ROOT / folder, source / folder, copy_function=shutil.copyfile)
        for file in ("setup.py", "pyproject.toml", "configure.ac"):
            shutil.copyfile(ROOT / file, source / file)
        run("chmod", "-R", "u+w", source)  # make distcheck's sources are read-only
        flags = ("--no-index", "--no-deps", "--no-build-isolation", "--target", target)
        environment = {**os.environ, "GENGINE_PREFIX": str(installed.prefix)}
        run(sys.executable, "-m", "pip", "install", *flags, source, env=environment)
        shutil.rmtree(source)

    return made_once(tmp_path_factory, "site", install)


@pytest.fixture(scope="session")
def mediapipe_models(tmp_path_factory):
    """A folder with every model of MediaPipe's wheel, which graphs/fetch.py downloads once."""

    def unpack(folder):
        script = runpy.run_path(ROOT / "graphs/fetch.py")
        folder.mkdir(exist_ok=True)
        for name in script["WHEEL_MODELS"]:
            (folder / name).write_bytes(script["read_from_wheel"](name))

    return made_once(tmp_path_factory, "mediapipe", unpack)
