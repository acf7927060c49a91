"""Choosing a device, doing without one, and keeping to what one can do."""

import json

import numpy as np
import pytest
from harness import gengine
from node_runs import node, write_nodes
from vulkan_networks import write_network
from vulkan_runs import PROFILES, VULKAN_1_0
from vulkan_sweeps import FLOAT32_TOLERANCE, Sweep


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    return write_network(tmp_path_factory.mktemp("small"), "classifier", FLOAT32_TOLERANCE)


def assert_declines(gpu, case, reason, request="vulkan:software=1", **settings):
    arguments = ["check", case, "--delegate", request]
    done = gpu.command(*arguments, **settings)
    [warning] = done.warnings
    assert "delegate 'vulkan' declined" in warning and reason in warning
    assert done.counts["QueueSubmit"] == 0
    assert reason in gpu.command(*arguments, "--strict-delegate", status=1, **settings).stdout


def test_the_validation_layer_checks_synchronization_above_the_mock(gpu, case):
    """It misses barriers that the mock drops only if the mock lies above it."""
    arguments = ["check", case, "--delegate", "vulkan:software=1"]
    above = gpu.unchecked(*arguments, mock={"no_barriers": 1}, mock_above=True)
    assert any("SYNC-HAZARD" in message for message in above.messages)
    assert not gpu.unchecked(*arguments, mock={"no_barriers": 1}).messages


def test_the_command_lists_the_device(gpu):
    assert "llvmpipe" in gpu.command("devices").stdout
    listed = json.loads(gpu.command("devices", "--json").stdout)
    assert "llvmpipe" in json.dumps(listed)


def test_a_device_is_chosen_by_its_number(gpu, case):
    gpu.run("check", case, options="device=0,precision=float32")


def test_a_gpu_needs_no_option_and_a_cpu_does(gpu, case):
    arguments = ["check", case, "--delegate", "vulkan", "--strict-delegate"]
    assert gpu.command(*arguments, mock=PROFILES["discrete"]).counts["QueueSubmit"] > 0
    assert_declines(gpu, case, "software=1", "vulkan")


@pytest.mark.parametrize(
    "option",
    ["device=1", "device=-2", "device=first", "device=", "precision=int8", "software=2", "speed=1"],
)
def test_a_bad_option_is_an_error(gpu, case, option):
    done = gpu.delegate("inspect", case / "model.onnx", options=option, status=1)
    assert "failed to start" in done.stderr and option.partition("=")[0] in done.stderr


def test_without_a_driver_the_cpu_runs(gpu, case, tmp_path):
    env = dict.fromkeys(["VK_ICD_FILENAMES", "VK_DRIVER_FILES"], str(tmp_path / "none.json"))
    assert_declines(gpu, case, "driver", env=env)
    assert "llvmpipe" not in gpu.command("devices", env=env).stdout


def test_without_a_loader_the_cpu_runs(gpu, case, tmp_path):
    """A file that is no library ends the dynamic linker's search."""
    for name in ("libvulkan.so.1", "libvulkan.so"):
        (tmp_path / name).write_text("not a library" * 100)
    env = {"LD_LIBRARY_PATH": str(tmp_path)}
    assert_declines(gpu, case, "loader", env=env)
    assert "llvmpipe" not in gpu.command("devices", env=env).stdout


def test_a_device_that_cannot_run_the_shaders_is_not_used(gpu, case):
    assert_declines(gpu, case, "Vulkan 1.1", mock={"version": VULKAN_1_0})
    assert_declines(gpu, case, "storage buffers", mock={"storage_buffers": 4})


def test_a_device_without_float16_computes_in_float32(gpu, case):
    gpu.run("check", case, mock={"no_float16": 1})
    done = gpu.delegate("check", case, options="precision=float16", mock={"no_float16": 1})
    assert any("float16" in warning for warning in done.warnings)


@pytest.mark.parametrize(
    ("item", "reason"),
    [
        (node("Det", "x", "y"), "no such op"),
        (node("Relu", "wide", "y"), "float64"),
        (node("ReduceSum", ["x", "axes"], "y"), "shape"),
        (node("MaxPool", "x", ["y", "at"], kernel_shape=[2, 2]), "optional output"),
        (node("MatMul", ["axes", "axes"], "y"), "only on floats"),
        (node("CumSum", ["x", "axes"], "y"), "axis is not constant"),
    ],
    ids=lambda value: value["op"] if isinstance(value, dict) else "",
)
def test_a_refused_node_has_its_reason(gpu, tmp_path, item, reason):
    graph = {
        "gengine": 1,
        "inputs": {
            "x": {"type": "float32", "shape": [1, 4, 5, 5]},
            "wide": {"type": "float64", "shape": [3]},
            "axes": {"type": "int64", "shape": [1]},
        },
        "nodes": [item],
        "outputs": np.atleast_1d(item["out"]).tolist(),
    }
    (tmp_path / "graph.json").write_text(json.dumps(graph))
    [refusal] = gpu.inspect(tmp_path / "graph.json")["refused"]
    assert reason in refusal["reason"]


@pytest.mark.parametrize("fixed", [True, False], ids=["fixed", "dynamic"])
def test_a_tensor_above_the_buffer_range_stays_on_the_cpu(gpu, tmp_path, fixed):
    x = np.linspace(-1, 1, 20_000, dtype=np.float32)
    arguments = write_nodes(tmp_path, [node("Relu", "x", "y")], {"x": x}, fixed=fixed)
    np.save(tmp_path / "y.npy", np.maximum(x, 0))
    arguments, mock = ["run", *arguments, "--expect", tmp_path / "y.npy"], {"buffer_range": 65536}
    assert gpu.delegate(*arguments, mock=mock).counts["QueueSubmit"] == 0
    done = gpu.delegate(*arguments, "--strict-delegate", mock=mock, status=1)
    assert "buffer" in done.stderr


@pytest.mark.parametrize("profile", ["minimal", "discrete"])
def test_the_pool_and_the_weights_may_each_exceed_an_allocation(gpu, tmp_path, profile):
    g = Sweep()
    x = g.fed(100, 100)
    parts = [g.MatMul(x, g.fixed(100, 100, spread=0.1)) for _ in range(8)]
    # All of them are needed on the way down, and again on the way up.
    for part in parts + parts[::-1]:
        x = g.MatMul(part, g.Mul(x, 0.1))
    g.keep(x)
    mock = {**PROFILES[profile], "buffer_range": 65536, "allocation_bytes": 131072}
    g.check(gpu, tmp_path, mock=mock)


@pytest.mark.parametrize("limit", [{"heap_bytes": 256}, {"allocations": 2}], ids=str)
def test_a_region_that_the_memory_cannot_hold_stays_on_the_cpu(gpu, case, limit):
    done = gpu.delegate("check", case, mock=limit)
    [warning] = done.warnings
    assert "cannot allocate" in warning and done.counts["QueueSubmit"] == 0


def test_a_dispatch_of_more_workgroups_than_a_device_has_stays_on_the_cpu(gpu, tmp_path):
    x = np.linspace(-1, 1, 200_000, dtype=np.float32)
    arguments = write_nodes(tmp_path, [node("Relu", "x", "y")], {"x": x})
    np.save(tmp_path / "y.npy", np.maximum(x, 0))
    arguments = ["run", *arguments, "--expect", tmp_path / "y.npy"]
    counts = gpu.run(*arguments, mock=PROFILES["minimal"]).counts
    assert counts["most rows of workgroups"] > 1
    done = gpu.delegate(*arguments, mock={**PROFILES["minimal"], "workgroups_y": 2})
    assert done.warnings and done.counts["QueueSubmit"] == 0


def test_the_plugin_does_not_open_the_loader_unless_it_is_asked_for(gpu, case):
    assert "libvulkan" not in gengine("check", case, env={"LD_DEBUG": "files"}).stderr
