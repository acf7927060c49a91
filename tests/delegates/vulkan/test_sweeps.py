"""Layers of awkward shapes, on views, give ONNX Runtime's results on each kind of device."""

import pytest
from vulkan_runs import PROFILES, seeds
from vulkan_sweeps import (
    FAMILIES,
    FLOAT16_TOLERANCE,
    FLOAT32_TOLERANCE,
    Sweep,
    check_tiles,
    conv_of_size,
    known_tiles,
    matmul_of_size,
)

# Each round and each way draws other strides, views and epilogues for the same shapes.
ROUNDS = seeds(1)[::25]
WAYS = {name: {"mock": mock} for name, mock in PROFILES.items()}
WAYS["float16"] = {"mock": PROFILES["discrete"], "options": "precision=float16"}
# The kind of device changes how only these are divided among workgroups.
DIVIDED = ["convolutions", "products", "reductions", "normalizations"]
# A shader takes lavapipe 0.3 s to compile, so in a single round the ways share the cases out.
EVEN, ODD = slice(0, None, 2), slice(1, None, 2)
SHARES = {"default": EVEN, "minimal": ODD, "discrete": ODD, "float16": EVEN}
CASES = [(name, way) for way in WAYS for name in FAMILIES]
CASES = [(name, way) for name, way in CASES if name in DIVIDED or way in ("minimal", "float16")]


@pytest.mark.parametrize("number", ROUNDS)
@pytest.mark.parametrize(("family", "way"), CASES)
def test_agrees_with_onnx_runtime(gpu, tmp_path, family, way, number):
    sweep = Sweep(number * len(WAYS) + list(WAYS).index(way))
    FAMILIES[family](sweep)
    if len(ROUNDS) == 1:
        sweep.labels = dict(list(sweep.labels.items())[SHARES[way]])
    tolerance = FLOAT16_TOLERANCE if way == "float16" else FLOAT32_TOLERANCE
    sweep.check(gpu, tmp_path, tolerance, **WAYS[way])


def test_each_tile_of_a_product_is_right(gpu, tmp_path):
    """These are about the least sizes for which the delegate picks each, with ragged edges."""
    small = [(61, 29, 765), (3, 29, 3), (1021, 29, 1), (4093, 29, 1)]
    small += [(1, 29, 509), (1, 29, 1021), (1, 29, 4093)]
    used = set()
    for profile, sizes in {
        "default": small,
        "discrete": [(381, 29, 8189), (253, 29, 8189)],
    }.items():
        g = Sweep()
        for size in sizes:
            matmul_of_size(g, *size)
            conv_of_size(g, *size)
        used |= check_tiles(g, gpu, tmp_path, FLOAT32_TOLERANCE, PROFILES[profile])
    assert used >= known_tiles("MATMUL")
