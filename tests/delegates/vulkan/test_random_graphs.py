"""Random graphs give ONNX Runtime's outputs, wherever the delegate cuts them into regions."""

import pytest
from random_graphs.model import write_random_case
from vulkan_runs import ON_THE_CPU, PROFILES, seeds


@pytest.mark.parametrize("profile", PROFILES)
def test_agrees_with_onnx_runtime(gpu, tmp_path, profile):
    share = seeds(18)[list(PROFILES).index(profile) :: len(PROFILES)]
    written = sum(write_random_case(tmp_path, seed) for seed in share)
    assert written >= 0.6 * len(share), "too few of the graphs are of use"
    done = gpu.delegate("check", tmp_path, mock=PROFILES[profile])
    assert not done.warnings
    assert ON_THE_CPU not in done.stderr
    assert len(done.plans) >= written
