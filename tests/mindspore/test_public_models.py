"""Public models, converted by MindSpore Lite, give what their sources or its runtime give."""

import numpy as np
import pytest
from cases import assert_passes, convert_case, verdicts
from harness import DATA, needs_data
from mindspore_conversions import Peer, needs_converter, quantized, read_case, write_conversion

pytestmark = [needs_data, needs_converter]

AS_THEY_ARE = """
ad01_fp32 blazeface_short_fp16 hello_world_fp32 kws_hybrid kws_int8 magika_v3_3 mnist
mobilenet_v2_224_uint8 resnet8_fp32 resnet8_int8 squeezenet_fp16 super_resolution ultraface_rfb_320
while_multi_subgraphs
""".split()
# The converter's options, and how far that may move the source's outputs, as a share of the
# largest. Where the vendor's runtime can run the file, that is the judge instead.
COMPRESSED = {
    "float16": ({"weight_fp16": True}, None),
    "dynamic": ({"config": quantized("DYNAMIC_QUANT")}, None),
    "mixed_bits": ({"config": quantized("WEIGHT_QUANT", 0)}, None),
    "8_bits": ({"config": quantized("WEIGHT_QUANT", 8)}, 2e-2),
    "12_bits": ({"config": quantized("WEIGHT_QUANT", 12)}, 2e-3),
    "16_bits": ({"config": quantized("WEIGHT_QUANT", 16)}, 2e-4),
}
VARIANTS = [f"ad01_fp32-{kind}" for kind in COMPRESSED]
VARIANTS += [f"mnist-{kind}" for kind in COMPRESSED if kind != "mixed_bits"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("public")
    with Peer() as peer:
        for name in AS_THEY_ARE + VARIANTS:
            model, _, kind = name.partition("-")
            source, inputs, outputs, tolerance = read_case(DATA / "models" / model)
            settings = {}
            if inputs[0].itemsize == 1:
                port = inputs[0].dtype.name.upper()
                settings = {"input_data_type": port, "output_data_type": port}
            elif kind:
                settings, share = COMPRESSED[kind]
                tolerance = {"rtol": 0, "atol": (share or 2e-4) * float(np.abs(outputs[0]).max())}
                outputs = outputs if share else None
            write_conversion(peer, root / name, source, inputs, outputs, tolerance, **settings)
    return root


@pytest.mark.parametrize("name", AS_THEY_ARE + VARIANTS)
def test_a_converted_model_is_right(folder, name):
    assert_passes(folder, name)


def test_gives_the_same_after_convert(folder, tmp_path):
    for name in AS_THEY_ARE + VARIANTS:
        convert_case(folder / name, tmp_path / name)
    assert verdicts(tmp_path) == dict.fromkeys(AS_THEY_ARE + VARIANTS)
