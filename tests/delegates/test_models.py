"""The delegates on real models, and what `gengine inspect` says of the nodes that they refuse."""

import json

import pytest
from harness import DATA, PLUGINS, ROOT, gengine, needs_data

NNAPI = f"nnapi:library={PLUGINS.parent}/libneuralnetworks.so"
MODELS = DATA / "models"


def need(delegate, *others):
    for name in (delegate.partition(":")[0], *others):
        if not (PLUGINS / f"{name}.so").exists():
            pytest.skip(f"the {name} plugin was left out of the build")


def inspect(model, delegate):
    return json.loads(gengine("inspect", model, "--delegate", delegate, "--json").stdout)


@pytest.mark.parametrize("delegate", ["xnnpack", NNAPI], ids=["xnnpack", "nnapi"])
@pytest.mark.parametrize("name", ["mnist", "resnet8_fp32", "resnet8_int8", "kws_int8"])
@needs_data
def test_a_model_gives_its_expected_outputs(delegate, name):
    need(delegate)
    assert inspect(next((MODELS / name).glob("model.*")), delegate)["regions"]
    assert "instead" not in gengine("check", MODELS / name, "--delegate", delegate).stderr


@needs_data
def test_xnnpack_takes_all_of_mobilenet_as_one_region():
    case = MODELS / "mobilenet_v2_224_uint8"
    need("xnnpack")
    assert len(inspect(case / "model.tflite", "xnnpack")["regions"]) == 1
    gengine("check", case, "--delegate", "xnnpack", "--strict-delegate")


@pytest.mark.parametrize("delegate", ["xnnpack", NNAPI], ids=["xnnpack", "nnapi"])
def test_no_node_of_the_digit_reader_strays(delegate):
    need(delegate, "image")
    graphs = ROOT / "graphs"
    gengine("diff", graphs / "digits.yaml", "-i", graphs / "digit.png", "--delegate", delegate)


@pytest.mark.parametrize(
    ("delegate", "node", "reason"),
    [
        ("xnnpack", "Conv, in: [x, x]", "weights are not constant"),
        ("xnnpack", "Erf, in: x", "no such op"),
        ("xnnpack", "MaxPool, in: x, kernel_shape: [2, 2], dilations: [2, 2]", "dilated pool"),
        ("xnnpack", "ReduceMean, in: x", "spatial axes"),
        ("xnnpack", "Transpose, in: x", "the op that it serves is not delegated"),
        (NNAPI, "Conv, in: [x, w], group: 2", "not depthwise"),
        (NNAPI, "Conv, in: [x, w], group: 2, pads: [0, 0, 1, 0]", "as wide as its filter"),
        (NNAPI, "Clip, in: [x, half]", "its range"),
        (NNAPI, "Mul, in: [x, x]", "no such op"),
        ("nnapi:library=/nonexistent.so", "Relu, in: x", "no usable Neural Networks API"),
    ],
    ids=lambda value: value.partition(":")[0].partition(",")[0],
)
def test_a_refused_node_has_its_reason(tmp_path, delegate, node, reason):
    need(delegate)
    graph = tmp_path / "graph.yaml"
    graph.write_text(f"""
gengine: 1
inputs: {{x: {{type: float32, shape: [1, 4, 5, 5]}}}}
constants:
  w: {{type: float32, shape: [2, 2, 1, 1], value: [1, 2, 3, 4]}}
  half: {{type: float32, value: 0.5}}
nodes: [{{op: {node}, out: y}}]
outputs: [y]
""")
    [refusal] = inspect(graph, delegate)["refused"]
    assert reason in refusal["reason"]


@pytest.mark.parametrize("delegate", ["xnnpack:threads=2", "nnapi:prefer=speed"])
def test_an_unknown_option_is_an_error(delegate):
    need(delegate)
    model = ROOT / "graphs" / "branches.yaml"
    assert "failed to start" in gengine("inspect", model, "--delegate", delegate, status=1).stderr


def test_nnapi_declines_a_convolution_whose_windows_fill_2_gb(tmp_path):
    graph = tmp_path / "graph.yaml"
    graph.write_text(f"""
gengine: 1
inputs: {{x: {{type: float32, shape: [1, 1, 5000, 5000]}}}}
constants: {{w: {{type: float32, shape: [1, 1, 5, 5], value: {list(range(25))}}}}}
nodes: [{{op: Conv, in: [x, w], out: y}}]
outputs: [y]
""")
    [refusal] = inspect(graph, NNAPI)["refused"]
    assert "more than 2 GB" in refusal["reason"]
