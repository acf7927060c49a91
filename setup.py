"""Builds the Python package, with libgengine and its plugins inside."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

ROOT = Path(__file__).resolve().parent
SOURCE_FOLDERS = "api cli core executor graphs include packaging plugins tests".split()
BUILT_FILES = shutil.ignore_patterns("*.o", "*.lo", "*.la", ".deps", ".libs", ".dirstamp")


def read_version() -> str:
    pattern = r"AC_INIT\(\[gengine\], *\[(.+?)\]"
    return str(re.findall(pattern, (ROOT / "configure.ac").read_text())[0])


def install_gengine(work: Path) -> Path:
    """Builds a copy, since the checkout may be configured in place. Returns the prefix."""
    if not shutil.which("autoreconf"):
        raise SystemExit("gengine needs autoconf, automake and libtool; see docs/python.md")
    for folder in SOURCE_FOLDERS:
        shutil.copytree(ROOT / folder, work / folder, ignore=BUILT_FILES)
    for file in ("configure.ac", "Makefile.am"):
        shutil.copy(ROOT / file, work)
    prefix = work / "prefix"
    flags = [f"--prefix={prefix}", f"--libdir={prefix}/lib", "--disable-static", "--disable-tests"]
    jobs = f"-j{len(os.sched_getaffinity(0))}"
    for command in (["autoreconf", "-i"], ["./configure", *flags], ["make", jobs, "install-strip"]):
        subprocess.run(command, cwd=work, check=True)
    return prefix


class BuildWithLibrary(build_ext):
    def run(self) -> None:
        # Outside the checkout, whose path may have the spaces that libtool cannot take.
        with tempfile.TemporaryDirectory(prefix="gengine-") as work:
            installed = os.environ.get("GENGINE_PREFIX")
            self.build_against(Path(installed) if installed else install_gengine(Path(work)))

    def build_against(self, prefix: Path) -> None:
        inside = Path(self.build_lib) / "gengine" / "lib"
        shutil.rmtree(inside, ignore_errors=True)
        (inside / "gengine").mkdir(parents=True)
        # A wheel holds no links, so the library goes in once, under its soname.
        for file in [*prefix.glob("lib/libgengine.so.?"), *prefix.glob("lib/gengine/*.so")]:
            shutil.copy(file, inside / file.relative_to(prefix / "lib"))
        self.extensions[0].library_dirs.append(str(prefix / "lib"))
        super().run()


setup(
    version=read_version(),
    cmdclass={"build_ext": BuildWithLibrary},
    ext_modules=[
        Extension(
            "gengine._native",
            sources=sorted(map(str, Path("python/native").glob("*.c"))),
            include_dirs=["include"],
            libraries=["gengine"],
            extra_compile_args=["-fvisibility=hidden"],
            extra_link_args=["-Wl,-rpath,$ORIGIN/lib", "-Wl,--disable-new-dtags"],
            py_limited_api=True,
        )
    ],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
