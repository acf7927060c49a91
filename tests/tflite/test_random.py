"""TFLite's random operators have the right distributions, and follow the session's seed."""

import numpy as np
import pytest
from harness import assert_same, run_outputs
from tflite_builder import Model, constant, given, options, result

COUNT = 20000
LOGITS = np.float32([[0, np.log(3), -np.inf, np.nan], [np.inf, 5, 5, 5 + np.log(2)]])


@pytest.mark.parametrize("operand", [constant, given])
def test_distributions(tmp_path, operand):
    model = Model()
    shape, count = model.add(operand([2, COUNT])), model.add(operand(COUNT))
    names = ["RANDOM_UNIFORM", "RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL"]
    outputs = [model.op(name, [shape], options("Random")) for name in names]
    outputs.append(model.op("MULTINOMIAL", [LOGITS, count], options("Random"), result(np.int64)))
    peers = model.returns(outputs).run()
    (tmp_path / "m.tflite").write_bytes(model.serialize())
    run = [tmp_path, tmp_path / "m.tflite", *(w for x in model.feeds for w in ("-i", x.tolist()))]
    uniform, other, normal, classes = ours = run_outputs(*run, "--seed", 1)
    assert [(y.dtype, y.shape) for y in ours] == [(y.dtype, y.shape) for y in peers]
    assert uniform.min() >= 0 and uniform.max() < 1 and abs(uniform.mean() - 0.5) < 0.01
    assert abs(np.corrcoef(uniform.flat, other.flat)[0, 1]) < 0.03
    assert abs(normal.mean()) < 0.03 and abs(normal.std() - 1) < 0.03
    shares = [np.bincount(row, minlength=4) / COUNT for row in classes]
    np.testing.assert_allclose(shares, [[0.25, 0.75, 0, 0], [0, 0.25, 0.25, 0.5]], atol=0.02)
    assert_same(run_outputs(*run, "--seed", 1)[2], normal)
    assert (run_outputs(*run, "--seed", 2)[2] != normal).any()
