"""configure takes a delegate only if it has the headers and the tools to build it."""

import re
import subprocess

import pytest
from harness import PLUGINS, ROOT

# The installed header, with one function changed as later versions have changed theirs.
NEWER_HEADER = """
#define xnn_create_convolution2d_nhwc_f32 older_create_convolution
#include_next <xnnpack.h>
#undef xnn_create_convolution2d_nhwc_f32
enum xnn_status xnn_create_convolution2d_nhwc_f32(
    uint32_t, uint32_t, uint32_t, uint32_t, uint32_t, uint32_t, uint32_t, uint32_t, uint32_t,
    uint32_t, uint32_t, size_t, size_t, size_t, size_t, const float *, const float *, float, float,
    uint32_t, void *caches, xnn_operator_t *);
"""


def configure(folder, *flags):
    command = [ROOT / "configure", "--config-cache", "--no-create", f"CPPFLAGS=-I{folder}", *flags]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def unfit_headers(tmp_path_factory):
    """A folder in which configure finds a newer XNNPACK, and none of Vulkan's declarations."""
    folder = tmp_path_factory.mktemp("configure")
    (folder / "xnnpack.h").write_text(NEWER_HEADER)
    (folder / "vulkan").mkdir()
    (folder / "vulkan/vulkan_core.h").write_text("#error not installed\n")
    return folder


def test_a_newer_xnnpack_is_left_out_or_refused(unfit_headers):
    done = configure(unfit_headers)
    assert done.returncode == 0, done.stderr
    assert re.search("left out:.* xnnpack .needs the XNNPACK of February 2022", done.stdout)
    if (PLUGINS / "xnnpack.so").exists():  # so that only the header stands in the way
        assert "too few arguments" in (unfit_headers / "config.log").read_text(errors="replace")
    done = configure(unfit_headers, "--enable-xnnpack")
    assert done.returncode == 1
    assert "--enable-xnnpack needs the XNNPACK of February 2022" in done.stderr


def test_vulkan_is_left_out_or_refused_without_its_headers(unfit_headers):
    done = configure(unfit_headers)
    assert done.returncode == 0, done.stderr
    assert re.search("left out:.* vulkan .needs libvulkan-dev", done.stdout)
    done = configure(unfit_headers, "--enable-vulkan")
    assert done.returncode == 1
    assert "--enable-vulkan needs libvulkan-dev" in done.stderr


def test_vulkan_is_left_out_without_a_shader_compiler(tmp_path):
    done = configure(tmp_path, f"GLSLC={tmp_path}/missing")
    assert done.returncode == 0, done.stderr
    assert re.search("left out:.* vulkan .needs [^;]*glslc", done.stdout)


def test_the_file_that_configure_compiles_has_every_call_of_xnnpack():
    sources = (ROOT / "plugins/delegates/xnnpack").glob("*.[ch]")
    callers = [path.name for path in sources if re.search(r"\bxnn_\w+\(|XNN_", path.read_text())]
    assert callers == ["operators.c"]
