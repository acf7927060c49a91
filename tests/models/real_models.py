"""Writes real architectures, as PyTorch exports them, as cases with ONNX Runtime's outputs.

    python tests/models/real_models.py FOLDER [NAME...] && gengine check FOLDER

It needs pytest, onnxscript and bench/requirements.txt, and downloads 2 GB, so it is no part of
`make check`. The torchvision models have seeded random weights.
"""

import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import timm
import torch
import torchvision
import transformers

ROOT = Path(__file__).resolve().parents[2]
sys.path += [str(ROOT / "bench"), str(ROOT / "tests" / "support")]
import export  # noqa: E402
from harness import write_case  # noqa: E402

TOLERANCE = 1e-4  # of the largest output


class Wrapped(torch.nn.Module):
    """A network whose forward pass is `call(network, *inputs)`."""

    def __init__(self, network, call):
        super().__init__()
        self.network, self.call = network.eval(), call

    def forward(self, *inputs):
        return self.call(self.network, *inputs)


def images(*shapes):
    return [[torch.rand(shape)] for shape in shapes]


def tokens(*shapes, count=2):
    """Token ids, a mask that hides the end of the last row, and segment ids."""
    data_sets = []
    for shape in shapes:
        mask = torch.ones(shape, dtype=torch.int64)
        mask[-1, -2:] = 0
        data_sets.append([torch.randint(1000, 20000, shape), mask, mask * 0][:count])
    return data_sets


def save(path, network, data_sets, call=lambda network, x: network(x), dynamo=False):
    """The axes on which the data sets differ become dynamic."""
    varying = {
        f"input_{k}": {i: f"size_{i}" for i, size in enumerate(a.shape) if size != b.shape[i]}
        for k, (a, b) in enumerate(zip(data_sets[0], data_sets[-1], strict=True))
    }
    if dynamo:
        shapes = tuple(dict.fromkeys(axes, torch.export.Dim.DYNAMIC) for axes in varying.values())
        options = {"dynamic_shapes": {"inputs": shapes}, "external_data": False, "verbose": False}
    else:
        options = {"dynamic_axes": varying, "opset_version": 17}
    module, example = Wrapped(network, call).eval(), tuple(data_sets[0])
    torch.onnx.export(module, example, path, input_names=list(varying), dynamo=dynamo, **options)
    return data_sets


def benchmarked(name, data_sets):
    def recipe(path):
        export.RECIPES[name](path.parent, path)
        return data_sets()

    return recipe


def classifier(name, dynamo=False):
    def recipe(path):
        if name in torchvision.models.list_models():
            network = export.randomise(torchvision.models.get_model(name))
        else:
            network = timm.create_model(name)
        return save(path, network, images((2, 3, 224, 224), (1, 3, 224, 224)), dynamo=dynamo)

    return recipe


def detector(name, **options):
    """With its own resizing, box decoding and suppression."""

    def recipe(path):
        network = torchvision.models.get_model(
            name, weights_backbone=None, num_classes=4, **options
        )
        export.randomise(network.backbone)
        call = lambda network, x: tuple(network([x])[0].values())  # noqa: E731
        return save(path, network, images((3, 200, 260), (3, 200, 260)), call)

    return recipe


def pretrained(name, data_sets, call, kind="AutoModel", dynamo=False):
    def recipe(path):
        network = getattr(transformers, kind).from_pretrained(name)
        return save(path, network, data_sets(), call, dynamo)

    return recipe


def encode_text(network, ids, mask):
    return network(input_ids=ids, attention_mask=mask)[0]


def translate(network, ids, mask):
    return network(input_ids=ids, attention_mask=mask, decoder_input_ids=ids, use_cache=False)[0]


def generate(network, ids, mask):
    return network(input_ids=ids, attention_mask=mask, use_cache=False)[0]


def chirp_spectrogram():
    sound = np.sin(np.linspace(0, 400, 80000) ** 2) / 4
    extract = transformers.WhisperFeatureExtractor()
    return extract(sound, sampling_rate=16000, return_tensors="pt").input_features


def sentences():
    return tokens((2, 16), (3, 7))


CLASSIFIERS = ["resnet50", "mobilenet_v3", "efficientnet_b0", "vit"]
RECIPES = {
    **{name: benchmarked(name, lambda: images(export.IMAGE)) for name in CLASSIFIERS},
    "minilm": benchmarked("minilm", lambda: tokens((1, 16), (3, 40), (1, 128), count=3)),
    "ssdlite": detector("ssdlite320_mobilenet_v3_large", detections_per_img=10),
    "faster_rcnn": detector("fasterrcnn_mobilenet_v3_large_320_fpn", box_detections_per_img=10),
    "detr": pretrained(
        "facebook/detr-resnet-50",
        lambda: images((1, 3, 200, 260)),
        lambda network, x: network(x)[:2],
        "DetrForObjectDetection",
    ),
    "shufflenet": classifier("shufflenet_v2_x0_5"),
    "regnet": classifier("regnet_y_400mf", dynamo=True),
    "convnext": classifier("convnext_atto"),
    "mobilevit": classifier("mobilevit_xxs"),
    "swin": classifier("swin_t"),
    "dinov2": pretrained(
        "facebook/dinov2-small", lambda: images((1, 3, 112, 140)), lambda network, x: network(x)[0]
    ),
    "distilbert": pretrained(
        "distilbert/distilbert-base-uncased", sentences, encode_text, dynamo=True
    ),
    "distilgpt2": pretrained("distilbert/distilgpt2", sentences, generate, dynamo=True),
    "t5": pretrained("google-t5/t5-small", sentences, translate),
    "whisper": pretrained(
        "openai/whisper-tiny",
        lambda: [[chirp_spectrogram()]],
        lambda network, x: network.encoder(x)[0],
    ),
    "wav2vec2": pretrained(
        "facebook/wav2vec2-base-960h",
        lambda: images((1, 8000), (1, 5000)),
        lambda network, x: network(x)[0],
        "AutoModelForCTC",
    ),
}


def write(folder, name):
    torch.manual_seed(0)
    path = folder / name / "model.onnx"
    path.parent.mkdir(parents=True, exist_ok=True)
    feeds = [[tensor.numpy() for tensor in inputs] for inputs in RECIPES[name](path)]
    session = onnxruntime.InferenceSession(path)
    names = [port.name for port in session.get_inputs()]
    data_sets = [(feed, session.run(None, dict(zip(names, feed, strict=True)))) for feed in feeds]
    largest = max(float(np.abs(output).max()) for _, outputs in data_sets for output in outputs)
    write_case(path.parent, onnx.load(path), data_sets, rtol=0, atol=TOLERANCE * largest)


if __name__ == "__main__":
    for model in sys.argv[2:] or RECIPES:
        write(Path(sys.argv[1]), model)
