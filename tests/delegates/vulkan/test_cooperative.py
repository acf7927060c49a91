"""Products in cooperative matrices, which need newer tools and a newer lavapipe than Debian 12's.

micromamba installs those in the build folder the first time, and the plugin is built with them.
"""

import os
import shutil
import subprocess

import pytest
from harness import BUILD, PLUGINS, ROOT
from vulkan_runs import Lavapipe, seeds
from vulkan_sweeps import (
    FLOAT16_TOLERANCE,
    Sweep,
    check_tiles,
    conv_of_size,
    convolutions,
    known_tiles,
    matmul_of_size,
    products,
)

PACKAGES = ["shaderc", "libvulkan-headers", "mesa-lavapipe>=26", "vulkan-validation-layers"]

pytestmark = pytest.mark.skipif(
    not shutil.which("micromamba"), reason="cooperative matrices need micromamba"
)


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]


def install_tools():
    prefix = BUILD / "vulkan-tools"
    if not (prefix / "ready").exists():
        shutil.rmtree(prefix, ignore_errors=True)
        run("micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", *PACKAGES)
        (prefix / "ready").touch()
    return prefix


def build_plugin(folder, tools):
    (folder / "include").mkdir()
    for name in ("vulkan", "vk_video"):
        (folder / "include" / name).symlink_to(tools / "include" / name)
    env = {
        key: value for key, value in os.environ.items() if not key.startswith(("MAKE", "MFLAGS"))
    }
    flags = ["--enable-vulkan", "--disable-static", "--disable-dependency-tracking"]
    flags += [f"GLSLC={tools}/bin/glslc", f"CPPFLAGS=-I{folder}/include", "CFLAGS=-O0 -Werror"]
    run(ROOT / "configure", *flags, cwd=folder, env=env)
    run("make", "-j2", "lib/gengine/vulkan.la", cwd=folder, env=env)
    return folder / "lib/gengine/.libs/vulkan.so"


@pytest.fixture(scope="module")
def newer_gpu(gpu, tmp_path_factory):
    """The command finds a copy of the library, which loads the plugins that lie beside it."""
    tools, folder = install_tools(), tmp_path_factory.mktemp("cooperative")
    shutil.copy(PLUGINS.parent / "libgengine.so.1", folder)
    (folder / "gengine").mkdir()
    shutil.copy(build_plugin(tmp_path_factory.mktemp("build"), tools), folder / "gengine")
    for name in ("ops.so", "onnx.so"):
        shutil.copy(PLUGINS / name, folder / "gengine")
    return Lavapipe(folder, tools, {"LD_LIBRARY_PATH": f"{folder}:{tools}/lib"})


def test_the_command_says_that_the_device_has_them(newer_gpu):
    assert "cooperative matrices" in newer_gpu.command("devices").stdout


def test_each_tile_is_right(newer_gpu, tmp_path):
    """Lavapipe takes 5 to 20 s to compile each, so the sweeps run only under GENGINE_SEEDS."""
    g = Sweep()
    matmul_of_size(g, 125, 29, 2045)
    matmul_of_size(g, 3, 4093, 61)  # split along its depth
    conv_of_size(g, 2045, 61, 1)
    for _ in seeds(0)[::25]:
        products(g)
        convolutions(g)
    used = check_tiles(g, newer_gpu, tmp_path, FLOAT16_TOLERANCE, options="precision=float16")
    assert used >= known_tiles("COOPERATIVE")
