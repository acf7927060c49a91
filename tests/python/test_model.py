"""The Python package, as pip installs it."""

import json
import logging
import multiprocessing
import os
import pickle
import shutil
import signal
import subprocess
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness import ROOT
from picture_files import pixels
from PIL import Image
from tensor_files import passing

GRAPHS = ROOT / "graphs"
PICTURE = (GRAPHS / "digit.png").read_bytes()

ADD = b"""
gengine: 1
inputs:
  x: {type: float32, shape: [n, 2]}
  self: {type: float32, shape: [1], default: [10]}
nodes: [{op: Add, in: [x, self], out: sum}, {op: Shape, in: sum, out: shape}]
outputs: [sum, shape]
"""

# Turns for as long as x is positive, and x never changes.
ENDLESS = b"""
gengine: 1
inputs: {x: {type: float32, shape: []}}
constants: {zero: {type: float32, value: 0}}
nodes: [{op: While, cond: positive, body: root, in: x, out: y}]
outputs: [y]
subgraphs:
  positive: {inputs: [x], nodes: [{op: Greater, in: [x, zero], out: again}], outputs: [again]}
  root: {inputs: [x], nodes: [{op: Sqrt, in: x, out: y}], outputs: [y]}
"""


def one_node(op, dtype, shape="[n]"):
    return f"""{{gengine: 1, inputs: {{x: {{type: {dtype}, shape: {shape}}}}},
        nodes: [{{op: {op}, in: x, out: y}}], outputs: [y]}}""".encode()


def test_the_package_has_its_own_library_plugins_and_type_hints(python_package):
    script = (
        "import gengine; m = gengine.Model('collatz.yaml'); print(open('/proc/self/maps').read())"
    )
    environment = {"PYTHONPATH": python_package}
    maps = subprocess.check_output([sys.executable, "-c", script], cwd=GRAPHS, env=environment)
    assert f"{python_package}/gengine/lib/libgengine.so".encode() in maps
    assert f"{python_package}/gengine/lib/gengine/ops.so".encode() in maps
    assert (python_package / "gengine" / "py.typed").exists()


def test_ports_describe_the_model(gengine):
    model = gengine.Model(ADD)
    assert [(p.name, p.dtype, p.shape, p.optional) for p in model.inputs + model.outputs] == [
        ("x", np.float32, ("n", 2), False),
        ("self", np.float32, (1,), True),
        ("sum", np.float32, ("n", 2), False),
        ("shape", np.int64, (2,), False),
    ]
    assert gengine.Model(ADD, shapes={"x": (3, 2)}).outputs[0].shape == (3, 2)


def test_inputs_go_in_order_by_keyword_or_in_a_mapping(gengine):
    model, x = gengine.Model(ADD), np.float32([[1, 2]])
    results = [
        model.run(x, 1),
        model.run(x),
        model.run(x, self=2),
        model.run({"x": x, "self": [3]}),
        model.run(x=np.zeros((0, 2), np.float32)),
        model.run(x, None),
    ]
    sums = [result[0].tolist() for result in results]
    assert sums == [[[2, 3]], [[11, 12]], [[3, 4]], [[4, 5]], [], [[11, 12]]]


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int16", "uint64", "float16", "float64"])
def test_each_type_passes_through(gengine, dtype):
    x = np.arange(5).astype(dtype)
    (y,) = gengine.Model(one_node("Identity", dtype)).run(x)
    np.testing.assert_array_equal(y, x, strict=True)
    assert not np.shares_memory(x, y)


@pytest.mark.parametrize(
    "x",
    [
        np.asfortranarray(np.float32([[1, 2], [3, 4]])),
        np.float32([[1, 0, 2], [3, 0, 4]])[:, ::2],
        np.array([[1, 2], [3, 4]], ">f4"),
        np.frombuffer(b"\0" + np.float32([1, 2, 3, 4]).tobytes(), np.float32, offset=1).reshape(
            2, 2
        ),
        np.float64([[1, 2], [3, 4]]) + 1e-12,
        [[1, 2], [3, 4]],
    ],
)
def test_other_layouts_and_types_are_converted(gengine, x):
    assert gengine.Model(ADD).run(x)[0].tolist() == [[11, 12], [13, 14]]


@pytest.mark.parametrize(
    ("dtype", "x"),
    [
        ("int32", [1.5]),
        ("int32", [np.nan]),
        ("uint8", np.int8([-1])),
        ("float64", [2**53 + 1]),
        ("float16", np.float32([0.1])),
        ("float32", ["1"]),
        ("float32", [1j]),
    ],
)
def test_a_conversion_that_changes_a_value_is_refused(gengine, dtype, x):
    with pytest.raises(gengine.Error, match=f"must be {dtype}, .* {np.asarray(x).dtype}"):
        gengine.Model(one_node("Identity", dtype)).run(x)


def test_a_contiguous_input_is_not_copied(gengine):
    x = np.ones(1 << 20, np.float32)
    x.flags.writeable = False
    model = gengine.Model(one_node("ReduceMax", "float32"), max_memory=x.nbytes // 2)
    tracemalloc.start()
    (y,) = model.run(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert y == 1
    assert peak < x.nbytes // 2


def test_runs_keep_no_reference_and_leak_nothing(gengine):
    model, x = gengine.Model(ADD), np.ones((300, 2), np.float32)
    model.run(x)
    references, blocks = sys.getrefcount(x), sys.getallocatedblocks()
    for _ in range(2000):
        model.run(x)
    assert sys.getrefcount(x) == references
    assert sys.getallocatedblocks() < blocks + 200


def test_errors_are_exceptions_and_the_model_runs_again(gengine):
    with pytest.raises(gengine.Error, match="missing.onnx") as caught:
        gengine.Model("missing.onnx")
    assert pickle.loads(pickle.dumps(caught.value)).status == "io"
    model, x = gengine.Model(ADD), np.ones((1, 2), np.float32)
    for arguments, named, message in [
        ((), {}, "'x'"),
        ((np.ones(3),), {}, r"float32\[3\]"),
        ((x, 1, 2), {}, "takes 2 inputs"),
        ((x,), {"x": x}, "given twice"),
        ((), {"y": x}, "no input 'y'"),
    ]:
        with pytest.raises(gengine.Error, match=message):
            model.run(*arguments, **named)
        assert model.run(x)[0].tolist() == [[11, 11]]


def test_warnings_go_to_the_log(gengine, tmp_path, caplog):
    (tmp_path / "broken.so").write_text("not a plugin")
    gengine.Model(ADD, plugin_dirs=[tmp_path])
    assert [(name, level) for name, level, _ in caplog.record_tuples] == [
        ("gengine", logging.WARNING)
    ]
    assert "broken.so" in caplog.text


def test_a_timeout_ends_a_run(gengine):
    with pytest.raises(gengine.Error) as caught:
        gengine.Model(ENDLESS, timeout=0.01).run(1)
    assert caught.value.status == "timed_out"


def test_another_thread_runs_meanwhile_and_ctrl_c_interrupts(gengine):
    model = gengine.Model(ENDLESS, timeout=60)
    clock = time.pthread_getcpuclockid(threading.get_ident())
    busy = time.clock_gettime(clock) + 0.03

    def interrupt_the_run():
        while time.clock_gettime(clock) < busy:
            time.sleep(0.005)
        os.kill(os.getpid(), signal.SIGINT)

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt_the_run).start()
    with pytest.raises(KeyboardInterrupt) as caught:
        model.run(1)
    signal.signal(signal.SIGINT, handler)
    assert caught.value.__context__ is None
    assert model.run(0) == [0]


def test_threads_share_a_model(gengine):
    model = gengine.Model(ADD)
    inputs = [np.full((size * 50, 2), size, np.float32) for size in range(200)]
    with ThreadPoolExecutor(4) as pool:
        for x, (total, _) in zip(inputs, pool.map(model.run, inputs), strict=True):
            np.testing.assert_array_equal(total, x + 10)


def test_a_forked_child_can_run_its_parents_model(gengine):
    model = gengine.Model(GRAPHS / "fibonacci.yaml", threads=2)
    want = model.run(12)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(model.run(12) != want)
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


@pytest.mark.parametrize("kind", ["beside", "weights", "absolute import"])
def test_a_pickle_holds_every_file_that_the_model_needs(gengine, tmp_path, kind):
    home = shutil.copytree(GRAPHS, tmp_path / "home")
    path, options = home / "digits.yaml", {}
    if kind == "weights":
        options["weights"] = (home / "digits.safetensors").rename(home / "other.safetensors")
    elif kind == "absolute import":
        graph = {
            "gengine": 1,
            "inputs": {"picture": {"type": "uint8", "shape": ["n"]}},
            "nodes": [{"op": "Call", "graph": "digits", "in": "picture", "out": "y"}],
            "outputs": ["y"],
            "subgraphs": {"digits": {"import": str(path)}},
        }
        path = home / "outer.json"
        path.write_text(json.dumps(graph))
    model = gengine.Model(path, **options)
    want = model.run(PICTURE)
    pickled = pickle.dumps(model)
    shutil.rmtree(home)
    copy = pickle.loads(pickled)
    assert (copy.inputs, copy.outputs) == (model.inputs, model.outputs)
    np.testing.assert_array_equal(copy.run(PICTURE), want)
    assert pickle.loads(pickled) is copy
    assert pickle.loads(pickle.dumps(copy)) is copy


def test_a_pickle_keeps_the_options(gengine):
    free = pickle.loads(pickle.dumps(gengine.Model(ADD)))
    fixed = pickle.loads(pickle.dumps(gengine.Model(ADD, shapes={"x": (3, 2)})))
    assert (free.inputs[0].shape, fixed.inputs[0].shape) == (("n", 2), (3, 2))


def test_a_model_outlives_its_files_and_never_pickles_their_successors(gengine, tmp_path):
    home = shutil.copytree(GRAPHS, tmp_path / "home")
    model = gengine.Model(home / "digits.yaml", optimize=False)
    want = model.run(PICTURE)
    (home / "digits.safetensors").write_bytes(b"")
    np.testing.assert_array_equal(model.run(PICTURE), want)
    with pytest.raises(gengine.Error, match="digits.safetensors' has changed"):
        pickle.dumps(model)


def test_another_folder_can_be_allowed_and_is_not_needed_by_a_pickle(gengine, tmp_path):
    graph = {
        "gengine": 1,
        "inputs": {"sound": {"type": "float32", "sample_rate": 8000, "default": 0}},
        "constants": {"bytes": {"file": str(GRAPHS / "digit.png")}},
        "outputs": ["bytes"],
    }
    (tmp_path / "graph.json").write_text(json.dumps(graph))
    with pytest.raises(gengine.Error, match="outside"):
        gengine.Model(tmp_path / "graph.json")
    model = gengine.Model(tmp_path / "graph.json", allow_dirs=[GRAPHS], map_weights=True)
    for each in (model, pickle.loads(pickle.dumps(model))):
        assert each.run()[0].tobytes() == PICTURE and each.inputs[0].sample_rate == 8000


def test_a_cache_folder_is_filled_and_goes_with_a_pickle(gengine, tmp_path):
    weights = np.arange(128 * 64, dtype=np.float32).reshape(128, 64)
    np.save(tmp_path / "w.npy", weights)
    (tmp_path / "graph.yaml").write_text(
        "gengine: 1\ninputs: {x: {type: float32, shape: [1, 128]}}\nconstants: {w: {file: w.npy}}\n"
        "nodes: [{op: MatMul, in: [x, w], out: y}]\noutputs: [y]\n"
    )
    model = gengine.Model(tmp_path / "graph.yaml", cache_dir=tmp_path / "cache")
    entries = set((tmp_path / "cache").iterdir())
    for entry in entries:
        entry.unlink()
    for each in (model, pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(each.run(np.eye(1, 128, 5, np.float32))[0], weights[5:6])
    assert entries and len(list((tmp_path / "cache").iterdir())) == len(entries)


def test_a_path_is_read_for_its_input(gengine, tmp_path):
    picture = pixels()
    Image.fromarray(picture).save(tmp_path / "noise.png")
    np.save(tmp_path / "x.npy", np.arange(3))
    model = gengine.Model(passing(tmp_path, ("float32", ["n"]), ("uint8", ["h", "w", 3])))
    numbers, decoded = model.run(tmp_path / "x.npy", x1=tmp_path / "noise.png")
    assert (numbers.dtype, numbers.tolist()) == (np.float32, [0, 1, 2])
    np.testing.assert_array_equal(decoded, picture, strict=True)
    with pytest.raises(gengine.Error, match=r"missing\.png") as caught:
        model.run([1], tmp_path / "missing.png")
    assert caught.value.status == "io"
