# SPDX-License-Identifier: Apache-2.0
"""Write the files in models/, which the C tests load and mutate."""

from pathlib import Path

import numpy as np
from matlab_files import MAP, literal, make_network, mapping, removal
from onnx import TensorProto
from onnx_builder import Builder
from onnx_cases import CASES, gelu_by_erf, normalise
from scipy.io import savemat

FOLDER = Path(__file__).parent / "models"


def write_classifier(b: Builder) -> None:
    scaled = b.op("Scaler", "x", offset=[1.0, -2.0, 3.0, 0.0, 0.5, 9.0], scale=[0.5])
    trunk = b.op("Clip", normalise(b, b.dense(scaled, 6, 4), 4), -1.0, 2.0)
    hidden = b.op("Add", trunk, b.dense(gelu_by_erf(b, b.dense(trunk, 4, 3)), 3, 4))
    chance = b.dense(b.op("Relu", hidden), 4, 1, "Sigmoid")
    chances = b.op("Concat", b.op("Sub", 1.0, chance), chance, axis=1)
    label = b.op("ArrayFeatureExtractor", ["no", "yes"], b.op("ArgMax", chances, axis=1))
    b.save(FOLDER / "classifier.onnx", b.op("Reshape", label, [-1]), chances)


def write_kmeans(b: Builder) -> None:
    centroids = b.normal(3, 6)
    norm = b.op("ReduceSumSquare", "x", axes=[1])
    products = b.op("Gemm", "x", centroids, b.op("Mul", norm, [0.0]), alpha=-2.0, transB=1)
    squares = b.op("Add", (centroids**2).sum(axis=1), b.op("Add", norm, products))
    label = b.op("Cast", b.op("ArgMin", squares, axis=1, keepdims=0), to=TensorProto.INT32)
    b.save(FOLDER / "kmeans.onnx", b.op("Gather", [7, 8, 9], label), b.op("Sqrt", squares))


def write_matlab(rng: np.random.Generator) -> None:
    before = [removal(3, [2], [1]), mapping([1, 2], [4, 8])]
    after = [removal(3, [1], [0]), mapping([0, 0], [1, 1])]
    transfers = ["tansig", "satlin", "softmax"]
    network = make_network(rng, (2, 2, 2, 2), transfers, 3, before=before, after=after)
    # Short numbers leave more of the mutations to the statements.
    network.weights = {link: weights.round(1) for link, weights in network.weights.items()}
    network.biases = [bias.round(1) for bias in network.biases]
    (FOLDER / "network.m").write_text(network.code(cells=True, samples_are_rows=True))
    (FOLDER / "map.m").write_text(MAP.replace("WEIGHTS", literal(rng.integers(0, 9, (2, 3)))))
    savemat(FOLDER / "network.mat", {"results": {"Network": network.saved()}})
    for name, compresses in (("matrix", False), ("compressed", True)):
        variables = {"s": {"n": 1}, "x": rng.normal(size=(3, 2))}
        savemat(FOLDER / f"{name}.mat", variables, do_compression=compresses)


def main() -> None:
    rng = np.random.default_rng(1)
    write_classifier(Builder(rng))
    write_kmeans(Builder(rng))
    for name in ("computed_shape", "convolution_as_dense", "transposes_around_normalisation"):
        build, _, options = CASES[name]
        b = Builder(rng, **options)
        b.save(FOLDER / f"{name}.onnx", build(b))
    write_matlab(rng)


if __name__ == "__main__":
    main()
