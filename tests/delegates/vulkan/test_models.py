"""Whole networks run as one region, and the public models and corners give their outputs."""

import math

import pytest
from harness import DATA, ROOT, needs_data
from node_text import run_oracle
from vulkan_networks import encoder, segmenter, write_network
from vulkan_runs import ON_THE_CPU, PROFILES, difference
from vulkan_sweeps import FLOAT32_TOLERANCE, Sweep

MODELS = DATA / "models"
# With the device that each runs on.
WHOLE = {
    "ad01_fp32": "discrete",
    "blazeface_short_fp16": "minimal",
    "hello_world_fp32": "default",
    "kws_int8": "minimal",
    "mnist": "default",
    "mobilenet_v2_224_uint8": "default",
    "resnet8_fp32": "minimal",
    "resnet8_int8": "discrete",
    "squeezenet_fp16": "discrete",
    "super_resolution": "default",
    "ultraface_rfb_320": "discrete",
}
PARTLY = sorted({path.parent.name for path in MODELS.glob("*/model.*")} - WHOLE.keys())


@needs_data
@pytest.mark.parametrize("name", WHOLE)
def test_a_public_network_is_one_region(gpu, name):
    done = gpu.run("check", MODELS / name, mock=PROFILES[WHOLE[name]])
    assert len(done.plans) == 1


@needs_data
@pytest.mark.parametrize("name", PARTLY or ["none"])
def test_a_public_model_is_shared_with_the_cpu(gpu, name):
    done = gpu.delegate("check", MODELS / name)
    assert not done.warnings and ON_THE_CPU not in done.stderr


@needs_data
def test_the_corners_give_their_outputs(gpu):
    gpu.run("check", DATA / "corners", strict=False)


@pytest.mark.parametrize(("name", "profile"), [("encoder", "minimal"), ("segmenter", "discrete")])
def test_a_network_of_dynamic_shapes_is_one_region(gpu, tmp_path, name, profile):
    case = write_network(tmp_path, name, FLOAT32_TOLERANCE)
    assert len(gpu.inspect(case / "model.onnx")["regions"]) == 1
    assert len(gpu.run("check", case, mock=PROFILES[profile]).plans) == 2


@pytest.mark.parametrize(("build", "sizes"), [(encoder, (2, 19)), (segmenter, (1, 16, 12))])
def test_a_network_in_float16_strays_as_its_roundings_add_up(gpu, tmp_path, build, sizes):
    """Each of its dispatches rounds a result by up to 2^-10, and the errors add in squares."""
    g, dispatches = Sweep(), 36
    build(g, *sizes)
    done = g.check(gpu, tmp_path, math.sqrt(dispatches) * 2**-10, options="precision=float16")
    [plan] = done.plans
    assert plan.dispatches <= dispatches
    want = run_oracle(g.model(), g.inputs)[0]
    assert difference(done.arrays[0], want, 0, FLOAT32_TOLERANCE * abs(want).max())


def test_no_node_of_the_digit_reader_strays(gpu):
    graphs = ROOT / "graphs"
    gpu.run("diff", graphs / "digits.yaml", "-i", graphs / "digit.png", strict=False)
