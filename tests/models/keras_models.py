"""Writes Keras networks, as TensorFlow converts them, as cases with LiteRT's outputs.

    python tests/models/keras_models.py FOLDER [NAME...] && gengine check FOLDER

It needs `tensorflow` beside `ai-edge-litert`, so it is no part of `make check`. The weights are
seeded random ones. Each network is converted in float32, with float16 weights and in int8.
"""

import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from keras import layers

sys.path.append(str(Path(__file__).resolve().parents[1] / "support"))
from harness import write_case  # noqa: E402

FLOAT_TOLERANCE = 1e-4  # of the largest output
INT8_TOLERANCE = 8  # steps: roundings that differ add up from layer to layer


def application(name):
    return lambda: getattr(keras.applications, name)(
        weights=None, input_shape=(64, 64, 3), classes=10, classifier_activation=None
    )


def segmenter():
    image = keras.Input((32, 48, 3))
    wide = layers.PReLU(shared_axes=[1, 2])(layers.Conv2D(8, 3, padding="same")(image))
    x = layers.SeparableConv2D(16, 3, padding="same", dilation_rate=2)(layers.MaxPool2D()(wide))
    x = layers.Conv2D(16, 3, strides=2, padding="same", activation="gelu")(x)
    x = layers.UpSampling2D(interpolation="bilinear")(layers.GroupNormalization(4)(x))
    x = layers.Conv2DTranspose(8, 3, strides=2, padding="same", activation="relu")(x)
    x = layers.Cropping2D(1)(layers.UpSampling2D()(layers.Concatenate()([x, wide])))
    return keras.Model(image, layers.Conv2D(2, 1)(x))


def transformer():
    features = keras.Input((12, 32))
    x = features + layers.MultiHeadAttention(4, 8)(features, features, use_causal_mask=True)
    x = layers.LayerNormalization()(x)
    x = x + layers.Dense(32)(layers.Dense(64, activation="swish")(x))
    return keras.Model(features, layers.Dense(5)(layers.GlobalAveragePooling1D()(x)))


def listener():
    frames = keras.Input((20, 8), batch_size=1)
    x = layers.Conv1D(12, 3, padding="causal", dilation_rate=2, activation="relu")(frames)
    x = layers.Bidirectional(layers.LSTM(6, return_sequences=True))(layers.MaxPool1D()(x))
    return keras.Model(frames, layers.Dense(4)(layers.GRU(7)(x)))


NETWORKS = {
    "mobilenet_v3": application("MobileNetV3Small"),
    "efficientnet": application("EfficientNetV2B0"),
    "segmenter": segmenter,
    "transformer": transformer,
    "listener": listener,
}


def sample(network, batch=1):
    return np.random.normal(size=(batch, *network.input_shape[1:])).astype(np.float32)


def convert(network, form):
    converter = tf.lite.TFLiteConverter.from_keras_model(network)
    converter.optimizations = [] if form == "float32" else [tf.lite.Optimize.DEFAULT]
    if form == "float16":
        converter.target_spec.supported_types = [tf.float16]
    if form == "int8":
        converter.representative_dataset = lambda: ([sample(network)] for _ in range(8))
        converter.inference_output_type = tf.int8
    return converter.convert()


def run(model, x):
    interpreter = Interpreter(model_content=model)
    index = interpreter.get_input_details()[0]["index"]
    interpreter.resize_tensor_input(index, x.shape)
    interpreter.allocate_tensors()
    interpreter.set_tensor(index, x)
    interpreter.invoke()
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])


def write(folder, name):
    keras.utils.set_random_seed(0)
    network = NETWORKS[name]()
    for layer in network.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.0  # takes the statistics of the next batch
    network(sample(network, network.input_shape[0] or 32), training=True)
    inputs = [sample(network), sample(network, network.input_shape[0] or 2)]
    # The converter cannot calibrate a network with loops.
    for form in ["float32", "float16"] + ["int8"] * (name != "listener"):
        model = convert(network, form)
        data_sets = [([x], [run(model, x)]) for x in inputs]
        largest = max(float(np.abs(outputs[0]).max()) for _, outputs in data_sets)
        atol = INT8_TOLERANCE if form == "int8" else FLOAT_TOLERANCE * largest
        write_case(folder / f"{name}_{form}", model, data_sets, rtol=0, atol=atol)


if __name__ == "__main__":
    for network_name in sys.argv[2:] or NETWORKS:
        write(Path(sys.argv[1]), network_name)
