"""An error names the model's own operator, whatever that was imported as."""

import numpy as np
import pytest
from harness import MODES, gengine
from tflite_builder import Model, given, options


def ones(*shape):
    return np.ones(shape, np.float32)


@pytest.mark.parametrize(
    ("operator", "operands", "table", "wrong", "message"),
    [
        ("ADD", [ones(8)], None, ones(1, 5), "ADD 't2': the shapes [1, 5] and [8]"),
        (
            "FULLY_CONNECTED",
            [ones(4, 8), None],
            None,
            ones(1, 5),
            "CONNECTED 't2': the shape [1, 5]",
        ),
        (
            "CONV_2D",
            [ones(4, 3, 3, 8), ones(4)],
            options("Conv2D", strideW=1, strideH=1),
            ones(1, 6, 7, 5),
            "CONV_2D 't3', with channels moved to axis 1: ",
        ),
    ],
)
def test_a_wrong_shape_in_a_run(tmp_path, operator, operands, table, wrong, message):
    model = Model()
    x = given(ones(*wrong.shape[:-1], 8), shapeSignature=[-1] * wrong.ndim)
    model.returns(model.op(operator, [x, *operands], table))
    (tmp_path / "m.tflite").write_bytes(model.serialize())
    np.save(tmp_path / "x.npy", wrong)
    for mode in MODES:
        done = gengine("run", tmp_path / "m.tflite", "-i", tmp_path / "x.npy", *mode, status=1)
        assert message in done.stderr


def test_a_fault_that_is_found_while_lowering(tmp_path):
    model = Model()
    x = given(ones(1, 6, 7, 8), shapeSignature=[-1] * 4)
    table = options("TransposeConv", strideW=0, strideH=1)
    model.returns(model.op("TRANSPOSE_CONV", [[1, 6, 7, 4], ones(4, 3, 3, 8), x], table))
    (tmp_path / "m.tflite").write_bytes(model.serialize())
    message = gengine("inspect", tmp_path / "m.tflite", status=1).stderr
    assert message.count("TRANSPOSE_CONV 't3'") == 1 and "litert" not in message
