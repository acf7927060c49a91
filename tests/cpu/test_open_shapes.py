"""A model whose sizes are open gets the kernels that it would get with those sizes fixed."""

import json

import numpy as np
import pytest
from harness import assert_same, gengine, run_outputs, write_case
from node_text import build, run_oracle, save

TEXT = "y = Conv<pads = [1, 1, 1, 1]>(x, w)"
SHAPES = [(1, 130, 2, 2), (1, 130, 6, 6), (1, 130, 30, 30), (20, 130, 6, 6)]
random = np.random.default_rng(2)
WEIGHTS = {"w": random.standard_normal((130, 130, 3, 3), np.float32) / 32}


def kernel_of(arguments):
    report = gengine("bench", *arguments, "--runs", 1, "--profile", "--json").stdout
    return next(node["kernel"] for node in json.loads(report)["profile"] if "Conv" in node["op"])


@pytest.mark.parametrize("open_axes", [[0], [0, 2, 3]])
def test_the_form_of_a_convolution_follows_the_real_shape(tmp_path, open_axes):
    kernels = set()
    for shape in SHAPES:
        inputs = {"x": random.standard_normal(shape, np.float32)}
        model = build(TEXT, inputs, WEIGHTS, 21, False)
        arguments = save(tmp_path, model, inputs)
        kernel, want = kernel_of(arguments), run_outputs(tmp_path, *arguments)[0]
        for axis in open_axes:
            model.graph.input[0].type.tensor_type.shape.dim[axis].dim_param = f"size{axis}"
        arguments = save(tmp_path, model, inputs)
        assert kernel_of(arguments) == kernel
        assert_same(run_outputs(tmp_path, *arguments)[0], want)
        kernels.add(kernel)
    assert {"direct", "winograd 2-D F(4,3)"} <= kernels


@pytest.mark.parametrize("corner", [0.5, np.inf])
def test_one_session_moves_between_the_forms(tmp_path, corner):
    weights = {"w": WEIGHTS["w"].copy()}
    weights["w"][0, 0, 1, 1] = corner
    images = [{"x": random.standard_normal(shape, np.float32)} for shape in SHAPES * 2]
    model = build(TEXT, images[0], weights, 21, True)
    data = [(each.values(), run_oracle(model, each)) for each in images]
    gengine("check", write_case(tmp_path, model, data, atol=1e-4))
