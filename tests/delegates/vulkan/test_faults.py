"""A device that runs out of memory or is lost gives an error or the CPU's result, and no leak."""

import re

import pytest
from vulkan_networks import write_network
from vulkan_runs import PROFILES
from vulkan_sweeps import FAMILIES, FLOAT32_TOLERANCE, Sweep


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    return write_network(tmp_path_factory.mktemp("small"), "layer", FLOAT32_TOLERANCE)


def attempt(gpu, case, folder, profile, **mock):
    arguments = ["check", case, "--cache-dir", folder]
    return gpu.delegate(*arguments, mock=PROFILES[profile] | mock, mock_above=True, status=None)


@pytest.mark.parametrize(("profile", "keep_failing"), [("default", 1), ("discrete", 0)])
def test_each_call_may_run_out_of_memory(gpu, case, tmp_path, profile, keep_failing):
    calls = attempt(gpu, case, tmp_path / "0", profile).counts["fallible calls"]
    failed, fallbacks = set(), 0
    for number in range(1, calls + 1):
        folder = tmp_path / str(number)
        done = attempt(gpu, case, folder, profile, fail=number, keep_failing=keep_failing)
        failed.add(done.counts["failed"])
        fallbacks += done.status == 0 and bool(done.warnings)
        if done.status:
            assert re.search("FAIL.*memory", done.stdout), (number, done.counts["failed"])
    assert failed >= {"CreateDevice", "AllocateMemory", "CreateComputePipelines", "QueueSubmit"}
    assert fallbacks > calls / 2


@pytest.mark.parametrize("profile", ["default", "discrete"])
def test_the_device_may_be_lost_at_each_submission_and_wait(gpu, case, tmp_path, profile):
    calls = attempt(gpu, case, tmp_path, profile).counts["submissions and waits"]
    failures = 0
    for number in range(1, calls + 1):
        done = attempt(gpu, case, tmp_path, profile, lose=number)
        failures += done.status
        if done.status:
            assert re.search("FAIL.*device.* lost", done.stdout), number
    assert failures >= 4  # a submission and a wait, in each of two runs


@pytest.mark.parametrize("options", ["precision=float32", "precision=float16"])
def test_a_region_whose_shaders_fail_to_compile_runs_on_the_cpu(gpu, tmp_path, options):
    """This also takes every family through the delegate's compiler, in little time."""
    g = Sweep()
    for family in FAMILIES.values():
        family(g)
    mock = {**PROFILES["discrete"], "no_shaders": 1}
    done = gpu.delegate("run", *g.save(tmp_path), options=options, mock=mock, mock_above=True)
    [warning] = done.warnings
    assert "cannot compile a shader" in warning


def test_without_memory_strict_delegation_is_an_error(gpu, case):
    mock = {"fail": 8, "keep_failing": 1}
    done = gpu.delegate("check", case, "--strict-delegate", mock=mock, mock_above=True, status=1)
    assert "memory" in done.stdout
