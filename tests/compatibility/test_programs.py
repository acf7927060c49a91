"""Programs and plugins of the first release keep working. Never change the files in v1/."""

import subprocess

import pytest
from harness import BUILD, ROOT

KEPT = ROOT / "tests" / "compatibility" / "v1"


# With the kept headers they stand for old binaries, and with today's for old sources.
@pytest.mark.parametrize("headers", [KEPT / "include", ROOT / "include"], ids=["kept", "current"])
def test_a_kept_embedder_runs_a_kept_plugin(tmp_path, headers):
    compiler = ["cc", "-std=c11", "-Wall", "-Werror", f"-I{headers}"]
    library = [f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lgengine"]
    for arguments in (
        [KEPT / "plugin.c", "-shared", "-fPIC", "-o", "kept.so"],
        [KEPT / "embedder.c", *library, "-o", "embedder"],
    ):
        subprocess.run([*compiler, *arguments], cwd=tmp_path, check=True)
    assert subprocess.check_output(["./embedder"], cwd=tmp_path, text=True).splitlines() == [
        "kept.Scale float32 3 -6",
        "kept.Scale float32 -1 2",
        "Sign float32 7 7",
        "gengine.Region float32 9 9",
    ]
