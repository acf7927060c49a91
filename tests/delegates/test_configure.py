"""configure takes XNNPACK only if the delegate compiles against its header."""

import re
import subprocess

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


def test_a_newer_xnnpack_is_left_out_or_refused(tmp_path):
    (tmp_path / "xnnpack.h").write_text(NEWER_HEADER)
    command = [ROOT / "configure", "--config-cache", "--no-create", f"CPPFLAGS=-I{tmp_path}"]

    def configure(*flags):
        return subprocess.run(
            [*command, *flags], cwd=tmp_path, capture_output=True, text=True, check=False
        )

    done = configure()
    assert done.returncode == 0, done.stderr
    assert re.search("left out:.* xnnpack .needs the XNNPACK of February 2022", done.stdout)
    if (PLUGINS / "xnnpack.so").exists():  # so that only the header stands in the way
        assert "too few arguments" in (tmp_path / "config.log").read_text(errors="replace")
    done = configure("--enable-xnnpack")
    assert done.returncode == 1
    assert "--enable-xnnpack needs the XNNPACK of February 2022" in done.stderr


def test_the_file_that_configure_compiles_has_every_call_of_xnnpack():
    sources = (ROOT / "plugins/delegates/xnnpack").glob("*.[ch]")
    callers = [path.name for path in sources if re.search(r"\bxnn_\w+\(|XNN_", path.read_text())]
    assert callers == ["operators.c"]
