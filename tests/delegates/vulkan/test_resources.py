"""What the delegate makes once, it does not make again: weights, commands, memory and pipelines."""

import numpy as np
import pytest
from vulkan_networks import write_network
from vulkan_runs import PROFILES
from vulkan_sweeps import FLOAT32_TOLERANCE, Sweep

DISCRETE = PROFILES["discrete"]
CREATIONS = ["AllocateMemory", "BeginCommandBuffer", "CreateBuffer", "CreateFence", "pipelines"]


def classifier(folder, *batches):
    return write_network(folder, "classifier", FLOAT32_TOLERANCE, [(size,) for size in batches])


@pytest.mark.parametrize("profile", ["default", "discrete"])
def test_a_later_run_only_submits(gpu, tmp_path, profile):
    once, often = (
        gpu.run(
            "check", classifier(tmp_path / str(runs), *[2] * runs), mock=PROFILES[profile]
        ).counts
        for runs in (1, 9)
    )
    assert [often[name] for name in CREATIONS] == [once[name] for name in CREATIONS]
    assert often["QueueSubmit"] == once["QueueSubmit"] + 8


def test_shapes_share_the_weights_and_keep_their_commands(gpu, tmp_path):
    done = gpu.run("check", classifier(tmp_path, 2, 3, 2, 3), mock=DISCRETE)
    first, second = done.plans
    assert first.uploaded > 0 == second.uploaded
    assert done.counts["CmdDispatch"] == first.dispatches + second.dispatches


def test_only_a_discrete_gpu_copies(gpu, tmp_path):
    case = classifier(tmp_path, 2)
    assert gpu.run("check", case).counts["copied bytes"] == 0
    done = gpu.run("check", case, mock=DISCRETE)
    [plan] = done.plans
    assert done.counts["copied bytes"] >= plan.uploaded
    assert done.counts["device bytes"] >= plan.uploaded + plan.pool


def test_a_chain_of_layers_takes_a_dispatch_each_and_the_memory_of_two(gpu, tmp_path):
    g = Sweep()
    x = g.fed(64, 64)
    for _ in range(12):
        x = g.Tanh(g.Add(g.Add(g.MatMul(x, g.fixed(64, 64, spread=0.1)), g.fixed(64)), x))
    g.keep(x)
    [plan] = gpu.run("run", *g.save(tmp_path)).plans
    assert plan.dispatches == 12 and plan.pipelines <= 3
    assert plan.pool <= 2 * 4 * x.size


def test_the_pipeline_cache_is_kept_and_a_damaged_one_is_ignored(gpu, tmp_path):
    case = write_network(tmp_path, "layer", FLOAT32_TOLERANCE)

    def bytes_read():
        counts = gpu.run("check", case, "--cache-dir", tmp_path / "cache").counts
        assert counts["pipelines with a cache"] == counts["pipelines"]
        return counts["cache bytes read"]

    assert bytes_read() == 0
    [file] = (tmp_path / "cache").rglob("*vulkan*")
    whole = file.read_bytes()
    assert bytes_read() > 0
    places = np.linspace(0, len(whole) - 1, 4).astype(int)
    changed = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in places]
    for damaged in [b"", whole[:5], whole[:-1], whole + b"\0", *changed]:
        file.write_bytes(damaged)
        assert bytes_read() == 0, damaged
    assert bytes_read() > 0


def test_a_cache_that_cannot_be_written_is_a_warning(gpu, tmp_path):
    case = write_network(tmp_path, "layer", FLOAT32_TOLERANCE)
    arguments = ["check", case, "--strict-delegate", "--cache-dir", tmp_path / "cache"]
    gpu.run(*arguments)
    [file] = (tmp_path / "cache").rglob("*vulkan*")
    file.unlink()
    file.mkdir()
    [warning] = gpu.delegate(*arguments).warnings
    assert "cannot write the pipeline cache" in warning
