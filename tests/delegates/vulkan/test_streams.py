"""Frames are on the device together, workers sleep meanwhile, and a cancel or a loss ends them."""

import os
import signal

import numpy as np
import piping
import pytest
from node_text import run_oracle
from vulkan_networks import classifier
from vulkan_runs import MESSAGE, PROFILES
from vulkan_sweeps import FLOAT32_TOLERANCE, Sweep

FRAMES = 24


@pytest.fixture
def stream(tmp_path):
    """The arguments of a run, and each frame's result."""
    g = Sweep()
    classifier(g, 1)
    [(name, first)] = g.inputs.items()
    frames = g.normal((FRAMES, *first.shape))
    frames.tofile(tmp_path / "frames.raw")
    wanted = np.stack([run_oracle(g.model(), {name: x})[0].ravel() for x in frames])
    return ["run", g.save(tmp_path)[0], "--threads", 3, "--stream", tmp_path / "frames.raw"], wanted


def assert_frames(text, wanted):
    got = np.reshape(piping.values(text), (-1, wanted.shape[1]))
    atol = FLOAT32_TOLERANCE * abs(wanted).max()
    np.testing.assert_allclose(got, wanted[: len(got)], rtol=0, atol=atol, equal_nan=False)
    return len(got)


@pytest.mark.parametrize("profile", ["default", "discrete"])
def test_frames_are_in_flight_together_and_share_the_weights(gpu, stream, profile):
    arguments, wanted = stream
    done = gpu.run(*arguments, mock={**PROFILES[profile], "delay": 30})
    assert assert_frames(done.stdout, wanted) == FRAMES
    assert 2 <= done.counts["most in flight"] <= 3
    assert sum(plan.uploaded > 0 for plan in done.plans) == 1
    assert done.counts["pipelines"] == done.plans[0].pipelines
    assert done.counts["BeginCommandBuffer"] < FRAMES / 2
    assert done.counts["waits of under a millisecond"] == 0


def test_a_lost_device_ends_a_stream_after_the_frames_that_are_done(gpu, stream):
    arguments, wanted = stream
    done = gpu.delegate(*arguments, mock={"lose": 20, "delay": 5}, mock_above=True, status=1)
    assert 0 < assert_frames(done.stdout, wanted) < FRAMES
    assert "lost" in done.stderr


def test_a_time_out_waits_for_the_device_before_it_frees_anything(gpu, stream):
    arguments, _ = stream
    done = gpu.delegate(*arguments, "--timeout", 0.5, mock={"delay": 1000}, status=1)
    assert "time" in done.stderr.splitlines()[-1] and not done.stdout


def test_an_interrupt_ends_a_stream_with_frames_on_the_device(gpu, stream):
    arguments, wanted = stream
    arguments += ["--delegate", "vulkan:software=1", "--strict-delegate"]
    env = gpu.environment({"delay": 300})
    with piping.started(*arguments, env=os.environ | env, text=True) as process:
        first = process.stdout.readline()
        process.send_signal(signal.SIGINT)
        text, errors = first + process.stdout.read(), process.stderr.read()
        assert process.wait() == -signal.SIGINT
    assert not MESSAGE.search(text + errors)
    assert assert_frames(text, wanted) > 0
