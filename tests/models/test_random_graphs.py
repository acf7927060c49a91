"""Random graphs give ONNX Runtime's outputs on the default, unoptimised and reference paths.

GENGINE_SEEDS=FIRST:END tries other seeds. A case that fails stays in pytest's temporary folder.
"""

import os

import pytest
from cases import WAYS, verdicts
from random_graphs.model import write_random_case

SEEDS = range(*map(int, os.environ.get("GENGINE_SEEDS", "0:150").split(":")))
VARIANTS = {way: (mode, {}) for way, mode in WAYS.items()} | {
    "one thread": (("--threads", 1), {}),
    "generic kernels": (("--threads", 3), {"GENGINE_ISA": "generic"}),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("random")
    written = sum(write_random_case(folder, seed) for seed in SEEDS)
    assert written >= 0.8 * len(SEEDS), "too few of the graphs are of use"
    return folder


@pytest.mark.parametrize("variant", VARIANTS)
def test_agrees_with_onnx_runtime(folder, variant):
    mode, env = VARIANTS[variant]
    found = verdicts(folder, *mode, env=env)
    failures = [f"{name}: {failure}" for name, failure in found.items() if failure]
    assert not failures, "\n".join([f"in {folder}", *failures])
