"""Once a model is loaded, nothing depends on its files."""

import json
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
import tflite_builder
from harness import COMMAND, MODES, gengine

TABLE, MATRIX, SHIFT = (
    np.random.default_rng(0).integers(-4, 5, shape).astype("float32")
    for shape in ((500, 64), (64, 2048), (2048,))
)


def write_onnx(folder, inputs="", **options):
    """Of the three weights one is packed, and two are read where they lie."""
    model = onnx.parser.parse_model(f"""<ir_version: 8, opset_import: ["": 17]>
        g (int32[n] rows{inputs}) => (float[n, 2048] y) {{
        found = Gather(table, rows)
        product = MatMul(found, matrix)
        y = Max(product, shift)
    }}""")
    for name, array in (("table", TABLE), ("matrix", MATRIX), ("shift", SHIFT)):
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    onnx.save(model, folder / "m.onnx", **options)
    return folder / "m.onnx"


def write_with_external_data(folder):
    return write_onnx(folder, save_as_external_data=True, location="m.data")


def write_with_defaults(folder):
    return write_onnx(folder, ", float[500, 64] table, float[64, 2048] matrix")


def write_graph(folder):
    gengine("convert", write_onnx(folder), "-o", folder / "m.yaml")
    return folder / "m.yaml"


def write_tflite(folder):
    model = tflite_builder.Model()
    found = model.op("GATHER", [TABLE, tflite_builder.given(np.int32([0]))])
    product = model.op("FULLY_CONNECTED", [found, MATRIX.T.copy(), None])
    model.returns(model.op("MAXIMUM", [product, SHIFT]))
    (folder / "m.tflite").write_bytes(model.serialize())
    return folder / "m.tflite"


def start(model, *flags):
    command = [COMMAND, "run", model, "--each", "-"]
    return subprocess.Popen(
        [*command, *flags], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )


def assert_answers(process, folder, row):
    np.save(folder / "rows.npy", np.int32([row]))
    print(folder / "rows.npy", file=process.stdin, flush=True)
    got = json.loads(process.stdout.readline())["outputs"][0]["values"]
    np.testing.assert_array_equal(got, np.maximum(TABLE[row] @ MATRIX, SHIFT))


def maps(process, folder):
    return str(folder) in Path(f"/proc/{process.pid}/maps").read_text()


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "write", [write_onnx, write_with_external_data, write_with_defaults, write_graph, write_tflite]
)
def test_the_files_may_be_overwritten_in_place(tmp_path, write, mode):
    with start(write(tmp_path), *mode) as process:
        assert_answers(process, tmp_path, 0)
        assert not maps(process, tmp_path)
        for path in tmp_path.glob("m.*"):
            path.write_bytes(b"")
        assert_answers(process, tmp_path, 499)
    assert process.returncode == 0


def test_weights_stay_mapped_on_request_and_then_count_against_no_limit(tmp_path):
    with start(write_graph(tmp_path), "--map-weights") as process:
        assert_answers(process, tmp_path, 7)
        assert maps(process, tmp_path)
    np.save(tmp_path / "big.npy", np.ones(1 << 22, "float32"))
    (tmp_path / "big.yaml").write_text("""
        gengine: 1
        inputs: {i: int64}
        constants: {big: {file: big.npy}}
        nodes: [{op: Gather, in: [big, i], out: y}]
        outputs: [y]
    """)
    command = ("run", tmp_path / "big.yaml", "-i", 3, "--max-memory", "8M", "--json")
    assert "memory limit" in gengine(*command, status=1).stderr
    assert json.loads(gengine(*command, "--map-weights").stdout)["outputs"][0]["values"] == [1]
