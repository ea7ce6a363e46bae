# SPDX-License-Identifier: Apache-2.0
"""ONNX Runtime's answers, and the promise that Gatemill's are held to."""

from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import helper


def expected_outputs(model: onnx.ModelProto, rows: NDArray[Any]) -> list[NDArray[Any]]:
    """Each output with one row a sample, whatever batch size and axes the model has."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    port = session.get_inputs()[0]
    declared = next(value for value in model.graph.input if value.name == port.name)
    typed = rows.astype(helper.tensor_dtype_to_np_dtype(declared.type.tensor_type.elem_type))
    shape = [size if isinstance(size, int) else -1 for size in port.shape]
    batch = len(rows) if -1 in shape else int(np.prod(shape)) // rows.shape[1]
    results = [
        session.run(None, {port.name: part.reshape(shape)})
        for part in np.split(typed, len(rows) // batch)
    ]

    def as_array(output: Any) -> NDArray[Any]:
        zipped = isinstance(output, list)
        return np.array([list(row.values()) for row in output] if zipped else output)

    return [
        np.concatenate([as_array(part).reshape(batch, -1) for part in parts])
        for parts in zip(*results, strict=True)
    ]


def assert_within(values: NDArray[Any], expected: NDArray[Any], device: str) -> None:
    """`cpu` may differ by float32 rounding, and others by the default tolerance."""
    values = values.reshape(len(values), -1)
    assert values.shape == expected.shape
    largest = np.abs(expected).max(axis=0)
    probabilities = expected.min() >= 0 and expected.max() <= 1
    span = 1 if probabilities else np.ptp(expected, axis=0)
    allowed = 1e-4 * largest + 1e-6 if device == "cpu" else np.maximum(5e-3 * span, 1e-4 * largest)
    np.testing.assert_array_less((np.abs(values - expected) - allowed).max(axis=0), 1e-12)
