"""graphs/resnet18.yaml against Pillow's resizing, and the same network in ONNX Runtime."""

import huggingface_hub
import numpy as np
import onnxruntime
import pytest
from harness import DATA, ROOT, needs_data, run_outputs
from onnx import TensorProto, helper, numpy_helper
from PIL import Image
from safetensors import numpy as safetensors

GRAPH = ROOT / "graphs" / "resnet18.yaml"
STATISTICS = ("weight", "bias", "running_mean", "running_var")


class Network:
    """ResNet-18 under timm's names. A weight that is missing gets seeded values."""

    def __init__(self, weights):
        self.weights, self.nodes, self.random = weights, [], np.random.default_rng(0)
        x = self.node("Relu", self.layer("image", "conv1", "bn1", (64, 3, 7, 7), 2))
        x = self.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        for stage, width in enumerate((64, 128, 256, 512), 1):
            x = self.block(x, f"layer{stage}.0.", width, 1 if stage == 1 else 2)
            x = self.block(x, f"layer{stage}.1.", width, 1)
        x = self.node("Flatten", self.node("GlobalAveragePool", x))
        operands = self.weight("fc.weight", (1000, 512), 0.05), self.weight("fc.bias", 1000, 1)
        self.output = self.node("Softmax", self.node("Gemm", x, *operands, transB=1))

    def weight(self, name, shape, spread, mean=0):
        if name not in self.weights:
            self.weights[name] = np.float32(mean + spread * self.random.uniform(-1, 1, shape))
        return name

    def node(self, op, *inputs, **attributes):
        self.nodes.append(helper.make_node(op, inputs, [f"v{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def layer(self, x, conv, norm, shape, stride):
        weight = self.weight(f"{conv}.weight", shape, 2 / np.prod(shape[1:]) ** 0.5)
        x = self.node("Conv", x, weight, strides=[stride] * 2, pads=[shape[2] // 2] * 4)
        means = zip(STATISTICS, (1, 0, 0, 1), strict=True)
        statistics = [self.weight(f"{norm}.{name}", shape[0], 0.2, mean) for name, mean in means]
        return self.node("BatchNormalization", x, *statistics)

    def block(self, x, name, width, stride):
        y = self.layer(x, name + "conv1", name + "bn1", (width, width // stride, 3, 3), stride)
        y = self.layer(self.node("Relu", y), name + "conv2", name + "bn2", (width, width, 3, 3), 1)
        if stride > 1:
            shape = (width, width // stride, 1, 1)
            x = self.layer(x, name + "downsample.0", name + "downsample.1", shape, stride)
        return self.node("Relu", self.node("Add", y, x))

    def run(self, image):
        used = {name for node in self.nodes for name in node.input} & self.weights.keys()
        graph = helper.make_graph(
            self.nodes,
            "resnet18",
            [helper.make_tensor_value_info("image", TensorProto.FLOAT, image.shape)],
            [helper.make_empty_tensor_value_info(self.output)],
            [numpy_helper.from_array(self.weights[name], name) for name in used],
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        return onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"image": image})[
            0
        ]


def classify(folder, network, weights, picture):
    """Gives the preprocessed picture and the probabilities, which must agree with the peer's."""
    arguments = ("--weights", weights, "-i", picture, "--dump", "image")
    (probabilities,) = run_outputs(folder, GRAPH, *arguments)
    image = np.load(next(folder.glob("*/dump_0.npy")))
    np.testing.assert_allclose(probabilities, network.run(image), rtol=1e-3, atol=1e-7)
    return image, probabilities


def test_with_seeded_weights(tmp_path):
    network = Network({})
    safetensors.save_file(network.weights, tmp_path / "seeded.safetensors")
    pixels = network.random.integers(0, 256, (470, 530, 3), np.uint8)
    Image.fromarray(pixels).save(tmp_path / "noise.png")
    image, _ = classify(tmp_path, network, tmp_path / "seeded.safetensors", tmp_path / "noise.png")
    planes = [Image.fromarray(np.float32(pixels[..., channel])) for channel in range(3)]
    resized = np.stack([plane.resize((265, 235), Image.BICUBIC) for plane in planes])
    mean, deviation = np.reshape([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], (2, 3, 1, 1))
    wanted = (resized[:, 5:229, 20:244] / 255 - mean) / deviation
    np.testing.assert_allclose(image[0], wanted, atol=1e-4)


@needs_data
def test_the_published_weights_know_a_macaw(tmp_path):
    picture = DATA / "pictures" / "parrot.jpg"
    try:
        weights = huggingface_hub.hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    except OSError as error:
        pytest.skip(f"the weights cannot be downloaded: {error}")
    _, probabilities = classify(tmp_path, Network(safetensors.load_file(weights)), weights, picture)
    assert probabilities.argmax() == 88
