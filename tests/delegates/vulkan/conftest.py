"""Gives the tests their device."""

import pytest
from harness import PLUGINS
from vulkan_runs import Lavapipe


@pytest.fixture(scope="session")
def gpu(tmp_path_factory):
    if not (PLUGINS / "vulkan.so").exists():
        pytest.skip("the vulkan plugin was left out of the build")
    try:
        return Lavapipe(tmp_path_factory.mktemp("vulkan"))
    except FileNotFoundError:
        pytest.skip("mesa-vulkan-drivers or vulkan-validationlayers is not installed")
