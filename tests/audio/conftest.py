import pytest
from harness import PLUGINS


@pytest.fixture(autouse=True)
def audio_plugin():
    if not (PLUGINS / "audio.so").exists():
        pytest.skip("the audio plugin was left out of the build")
