"""Models as people download them agree with ONNX Runtime. bench/published.py times the same."""

import contextlib
import sys

import onnx
import pytest
from harness import BUILD, ROOT
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError

# The benchmark's `cases` is not that of tests/support.
with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(ROOT / "bench")
    patch.setitem(sys.modules, "cases", None)
    del sys.modules["cases"]
    from engines import OnnxRuntime
    from library import Gengine
    from published_models import MODELS, kokoro, kokoro_inputs, largest_difference

ENGINES = (Gengine(BUILD), OnnxRuntime(fixes_shapes=False))


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("published")


@contextlib.contextmanager
def downloading(name):
    try:
        yield
    except (LocalEntryNotFoundError, HfHubHTTPError) as error:
        pytest.skip(f"{name} cannot be downloaded: {error}")


def run(engine, path, steps, outputs=()):
    """The outputs of the last step."""
    with contextlib.closing(engine.load(path, steps[-1], 1, outputs)) as loaded:
        for inputs in steps:
            loaded.with_inputs(inputs)()
        return loaded.outputs()


@pytest.mark.parametrize(
    "model", [model for model in MODELS if not model.name.endswith("_128")], ids=lambda m: m.name
)
def test_agrees_with_onnx_runtime(model, cache):
    with downloading(model.name):
        path, steps = model.source(cache), model.inputs(True)
    got, want = (run(engine, path, steps, model.outputs) for engine in ENGINES)
    assert model.difference(got, want) <= model.bound.tolerance


def test_kokoro_agrees_sample_by_sample_without_its_phases(cache):
    """They hang on the sign of rounding errors, so the whole model agrees only by spectrogram."""
    with downloading("kokoro"):
        model, inputs = onnx.load(kokoro()(cache)), kokoro_inputs(True)[0]
    spectrum = next(node for node in model.graph.node if node.name.endswith("generator/Concat_3"))
    spectrum.input[1] = spectrum.input[0]
    onnx.save(model, cache / "kokoro.onnx")
    got, want = (run(engine, cache / "kokoro.onnx", [inputs])[0] for engine in ENGINES)
    assert got.shape == want.shape and largest_difference(got, want) < 1e-3
