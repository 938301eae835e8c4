"""Exports Keras models through tf2onnx, as export_corpus.py does: export_keras.py OUT_DIR."""

import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
import tf2onnx


def mobilenet() -> keras.Model:
    """Channels last, with squeeze-and-excite blocks and hard swish written out."""
    return keras.applications.MobileNetV3Small(
        (96, 96, 3), weights=None, classes=100, classifier_activation=None
    )


def tagger() -> keras.Model:
    """Convolution, attention and a recurrent layer over a sequence of any length."""
    layers = keras.layers
    frames = keras.Input((None, 20))
    x = layers.Conv1D(32, 3, padding="same", activation="swish")(frames)
    for _ in range(3):
        x = layers.LayerNormalization()(x + layers.MultiHeadAttention(4, 8)(x, x))
        x = layers.LayerNormalization()(x + layers.Dense(32)(layers.Dense(64, "relu")(x)))
    return keras.Model(frames, layers.Dense(10)(layers.GRU(16, return_sequences=True)(x)))


def export(model: keras.Model, shapes: list[tuple[int, ...]], folder: Path) -> None:
    rng = np.random.default_rng(0)
    for weight in model.weights:
        shape = tuple(weight.shape)
        if weight.name in ("gamma", "moving_variance"):
            weight.assign(rng.uniform(0.7, 1.3, shape))
        elif len(shape) == 1 or weight.name == "bias":
            weight.assign(rng.normal(0, 0.1, shape))
    folder.mkdir(parents=True, exist_ok=True)
    for index, shape in enumerate(shapes):
        np.savez(folder / f"inputs_{index}.npz", x=rng.standard_normal(shape, np.float32))
    signature = [tf.TensorSpec(model.input_shape, name="x")]
    function = tf.function(lambda x: model(x))
    tf2onnx.convert.from_function(function, signature, output_path=str(folder / "model.onnx"))


if __name__ == "__main__":
    keras.utils.set_random_seed(0)
    export(mobilenet(), [(2, 96, 96, 3), (1, 96, 96, 3)], Path(sys.argv[1], "keras_mobilenet"))
    export(tagger(), [(2, 30, 20), (3, 17, 20)], Path(sys.argv[1], "keras_tagger"))
