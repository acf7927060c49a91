"""Seeded random models of each TFLite operator give what LiteRT gives.

GENGINE_SEEDS=FIRST:END tries other seeds. A case that fails stays in pytest's temporary folder.
"""

import os

import pytest
import tflite_sweep_layers  # noqa: F401 (these five fill SWEEPS)
import tflite_sweep_lookups  # noqa: F401
import tflite_sweep_moves  # noqa: F401
import tflite_sweep_stablehlo  # noqa: F401
import tflite_sweep_values  # noqa: F401
from cases import assert_passes, convert_case, verdicts
from harness import write_case
from tflite_draw import SWEEPS, Draw

SEEDS = range(*map(int, os.environ.get("GENGINE_SEEDS", "0:16").split(":")))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("sweeps")
    for name, make in SWEEPS.items():
        for seed in SEEDS:
            draw = Draw(name, seed)
            model = make(draw)
            data_sets = [(model.feeds, model.run())]
            write_case(root / f"{name}-{seed}", model.serialize(), data_sets, **draw.tolerance)
    return root


@pytest.mark.parametrize("name", SWEEPS)
def test_agrees_with_litert(folder, name):
    for seed in SEEDS:
        assert_passes(folder, f"{name}-{seed}")


def test_gives_the_same_after_convert(folder, tmp_path):
    for name in SWEEPS:
        convert_case(folder / f"{name}-{SEEDS[0]}", tmp_path / name)
    assert verdicts(tmp_path) == dict.fromkeys(SWEEPS)
