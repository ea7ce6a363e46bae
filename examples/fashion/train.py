# SPDX-License-Identifier: Apache-2.0
"""Train the demo's network on Fashion-MNIST, and write it with the ten class means."""

import argparse
import gzip
import math
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Floats = NDArray[np.float32]
Bytes = NDArray[np.uint8]

WIDTHS = (784, 64, 32, 10)
WHITE = np.float32(255)
BATCH = 128
RATE = 2e-3
WEIGHT_DECAY = 0.1


def read_set(folder: Path, name: str) -> tuple[Bytes, Bytes]:
    """Return one image a row, and the labels."""

    def read(suffix: str, header_bytes: int) -> Bytes:
        content = gzip.decompress((folder / f"{name}-{suffix}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=header_bytes)

    return read("images-idx3", 16).reshape(-1, WIDTHS[0]), read("labels-idx1", 8)


def forward(layers: list[Floats], inputs: Floats) -> list[Floats]:
    """Return the inputs and each layer's outputs. A layer's last row is its bias."""
    tensors = [inputs]
    for layer in layers:
        sums = tensors[-1] @ layer[:-1] + layer[-1]
        tensors.append(sums if layer is layers[-1] else np.maximum(sums, 0))
    return tensors


def gradients(layers: list[Floats], inputs: Floats, labels: Bytes) -> list[Floats]:
    """Return the gradient of the mean cross-entropy for each layer."""
    *tensors, logits = forward(layers, inputs)
    error = np.exp(logits - logits.max(axis=1, keepdims=True))
    error /= error.sum(axis=1, keepdims=True)
    error[np.arange(len(labels)), labels] -= 1
    error /= len(labels)
    result: list[Floats] = []
    for layer, source in zip(reversed(layers), reversed(tensors), strict=True):
        result.insert(0, np.vstack([source.T @ error, error.sum(axis=0)]))
        if source is not inputs:
            error = (error @ layer[:-1].T) * (source > 0)
    return result


def train(inputs: Floats, labels: Bytes, epochs: int, seed: int) -> list[Floats]:
    """Run AdamW, with a rate that falls along a cosine."""
    random = np.random.default_rng(seed)
    layers = [
        random.normal(0, math.sqrt(2 / fan_in), (fan_in + 1, fan_out)).astype(np.float32)
        for fan_in, fan_out in pairwise(WIDTHS)
    ]
    means = [np.zeros_like(layer) for layer in layers]
    squares = [np.zeros_like(layer) for layer in layers]
    batches = len(inputs) // BATCH
    step = 0
    for _ in range(epochs):
        for rows in np.array_split(random.permutation(len(inputs)), batches):
            step += 1
            rate = RATE * (1 + math.cos(math.pi * step / (epochs * batches))) / 2
            warm_up = math.sqrt(1 - 0.999**step) / (1 - 0.9**step)
            for index, slope in enumerate(gradients(layers, inputs[rows], labels[rows])):
                padded = slope + 1e-12  # or a dead unit's moments decay into slow subnormals
                means[index] += 0.1 * (padded - means[index])
                squares[index] += 0.001 * (padded * padded - squares[index])
                direction = warm_up * means[index] / (np.sqrt(squares[index]) + 1e-8)
                layers[index] -= rate * (direction + WEIGHT_DECAY * layers[index])
    return layers


def to_onnx(layers: list[Floats]) -> onnx.ModelProto:
    """Return a model from pixels, 0 to 255, to probabilities."""
    constants = [numpy_helper.from_array(np.array(WHITE), "white")]
    nodes = [helper.make_node("Div", ["pixels", "white"], ["x0"], "scale")]
    for index, layer in enumerate(layers, 1):
        weights, bias, sums = f"weights{index}", f"bias{index}", f"sums{index}"
        constants.append(numpy_helper.from_array(layer[:-1], weights))
        constants.append(numpy_helper.from_array(layer[-1], bias))
        nodes.append(
            helper.make_node("Gemm", [f"x{index - 1}", weights, bias], [sums], f"dense{index}")
        )
        if index < len(layers):
            nodes.append(helper.make_node("Relu", [sums], [f"x{index}"], f"relu{index}"))
        else:
            nodes.append(helper.make_node("Softmax", [sums], ["probabilities"], "softmax"))
    graph = helper.make_graph(
        nodes,
        "fashion",
        [helper.make_tensor_value_info("pixels", TensorProto.FLOAT, ["rows", WIDTHS[0]])],
        [helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, ["rows", WIDTHS[-1]])],
        constants,
    )
    model = helper.make_model(graph, ir_version=7, opset_imports=[helper.make_opsetid("", 13)])
    onnx.checker.check_model(model, full_check=True)
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--output", type=Path, default=Path(__file__).parent)
    parser.add_argument("--epochs", type=int, default=30)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()

    images, labels = read_set(options.data, "train")
    layers = train(images.astype(np.float32) / WHITE, labels, options.epochs, options.seed)
    onnx.save(to_onnx(layers), options.output / "fashion.onnx")
    centroids = np.array([images[labels == label].mean(axis=0) for label in range(WIDTHS[-1])])
    np.save(options.output / "centroids.npy", centroids.astype(np.float32))

    images, labels = read_set(options.data, "t10k")
    logits = forward(layers, images.astype(np.float32) / WHITE)[-1]
    distances = np.array([((images - centroid) ** 2).sum(axis=1) for centroid in centroids])
    print(f"network: {np.mean(logits.argmax(axis=1) == labels):.2%} of the test images")
    print(f"centroids: {np.mean(distances.argmin(axis=0) == labels):.2%} of the test images")


if __name__ == "__main__":
    main()
