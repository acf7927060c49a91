"""Builds the Python package, with libgengine and its plugins inside."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

ROOT = Path(__file__).resolve().parent


def read_version() -> str:
    return str(
        re.findall(r"AC_INIT\(\[gengine\], *\[(.+?)\]", (ROOT / "configure.ac").read_text())[0]
    )


def install_gengine(work: Path) -> Path:
    """Builds and installs gengine under `work`, and returns the prefix."""
    if not (ROOT / "configure").exists():
        if not shutil.which("autoreconf"):
            raise SystemExit("gengine needs autoconf, automake and libtool; see docs/python.md")
        subprocess.run(["autoreconf", "--install"], cwd=ROOT, check=True)
    prefix = work / "prefix"
    work.mkdir(parents=True, exist_ok=True)
    flags = [f"--prefix={prefix}", f"--libdir={prefix}/lib", "--disable-static", "--disable-tests"]
    subprocess.run([ROOT / "configure", *flags], cwd=work, check=True)
    subprocess.run(
        ["make", f"-j{len(os.sched_getaffinity(0))}", "install-strip"], cwd=work, check=True
    )
    return prefix


class BuildWithLibrary(build_ext):
    def run(self) -> None:
        installed = os.environ.get("GENGINE_PREFIX")
        prefix = Path(installed or install_gengine(Path(self.build_temp).resolve() / "gengine"))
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
            sources=["python/native/module.c", "python/native/run.c"],
            include_dirs=["include"],
            libraries=["gengine"],
            extra_compile_args=["-fvisibility=hidden"],
            extra_link_args=["-Wl,-rpath,$ORIGIN/lib", "-Wl,--disable-new-dtags"],
            py_limited_api=True,
        )
    ],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
