# SPDX-License-Identifier: Apache-2.0
"""Small ONNX models, a node a call."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

ML_OPERATORS = {"Scaler", "ArrayFeatureExtractor", "ZipMap"}


class Builder:
    """`builder.op("Relu", "x")` adds a node and returns its output's name. The input is "x"."""

    def __init__(
        self,
        rng: np.random.Generator,
        shape: Sequence[int | str] = ("N", 6),
        opset: int = 17,
        dtype: Any = np.float32,
    ) -> None:
        self.rng, self.shape, self.opset, self.dtype = rng, shape, opset, np.dtype(dtype)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.element = helper.np_dtype_to_tensor_dtype(self.dtype)
        self.inputs = [helper.make_tensor_value_info("x", self.element, list(shape))]

    def normal(self, *shape: int) -> NDArray[Any]:
        return np.asarray(self.rng.normal(0, 0.6, shape))

    def positive(self, *shape: int) -> NDArray[Any]:
        return np.asarray(self.rng.uniform(0.5, 2, shape))

    def constant(self, value: Any) -> str:
        array = np.asarray(value)
        name = f"c{len(self.constants)}"
        typed = array.astype(self.dtype) if array.dtype.kind == "f" else array
        self.constants.append(numpy_helper.from_array(typed, name))
        return name

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Inputs that are not names become constants."""
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        number = len(self.nodes)
        domain = "ai.onnx.ml" if kind in ML_OPERATORS else None
        self.nodes.append(
            helper.make_node(kind, names, [f"t{number}"], f"n{number}", None, domain, **attributes)
        )
        return f"t{number}"

    def dense(self, source: str, inputs: int, outputs: int, function: str = "") -> str:
        sums = self.op("Gemm", source, self.normal(inputs, outputs), self.normal(outputs))
        return self.op(function, sums) if function else sums

    def model(self, *outputs: str) -> onnx.ModelProto:
        ports = [onnx.ValueInfoProto(name=name) for name in outputs]
        graph = helper.make_graph(self.nodes, "test", self.inputs, ports, self.constants)
        opsets = [helper.make_opsetid("ai.onnx.ml", 1), helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, ir_version=9, opset_imports=opsets)

    def save(self, path: Path, *outputs: str) -> Path:
        onnx.save(self.model(*outputs), path)
        return path
