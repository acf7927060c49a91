import pytest
from harness import PLUGINS


@pytest.fixture(autouse=True)
def video_plugin():
    if not (PLUGINS / "video.so").exists():
        pytest.skip("the video plugin was left out of the build")
