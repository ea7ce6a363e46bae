# SPDX-License-Identifier: Apache-2.0
"""Write the files in models/, which the C tests load and mutate."""

from pathlib import Path

import numpy as np
from onnx import TensorProto
from onnx_builder import Builder
from onnx_cases import CASES, gelu_by_erf, normalise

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


def main() -> None:
    rng = np.random.default_rng(1)
    write_classifier(Builder(rng))
    write_kmeans(Builder(rng))
    for name in ("computed_shape", "convolution_as_dense", "transposes_around_normalisation"):
        build, _, options = CASES[name]
        b = Builder(rng, **options)
        b.save(FOLDER / f"{name}.onnx", build(b))


if __name__ == "__main__":
    main()
