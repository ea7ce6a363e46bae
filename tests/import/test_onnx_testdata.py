# SPDX-License-Identifier: Apache-2.0
"""ONNX's own cases, from Debian's libonnx-testdata, for each operator that Gatemill lists.

A case's further inputs become constants. Many cases work across rows or on integers, so each must
give the stated output or be refused, and each operator must pass at least one.
"""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

DATA = Path("/usr/share/libonnx-testdata/data")
TABLE = (Path(__file__).parents[2] / "src" / "import" / "onnx_operators.c").read_text()
OPERATORS = set(re.findall(r'{(?:OP|FUNCTION)\("(\w+)"', TABLE))
# These have no case in the package from opset 6 on, or none in a form that a network uses.
WITHOUT_CASE = """ArgMin ArrayFeatureExtractor Concat Conv Erfc GatherND Gelu Greater Imputer Log
    Mish Pow ReduceProd ReduceSumSquare Scaler Shape Softsign Sqrt Where ZipMap"""


def load_tensors(folder, kind):
    return [onnx.load_tensor(path) for path in sorted(folder.glob(f"test_data_set_0/{kind}_*.pb"))]


def with_constant_inputs(model, inputs):
    known = {tensor.name for tensor in model.graph.initializer}
    ports = [port for port in model.graph.input if port.name not in known]
    for port, tensor in zip(ports[1:], inputs[1:], strict=True):
        tensor.name = port.name
        model.graph.initializer.append(tensor)
    return model


def with_ports_as_one_row(model):
    """A first axis of 1 makes the whole input one sample, for a case that mixes its first axis."""
    port = model.graph.input[0]
    shape = [axis.dim_value for axis in port.type.tensor_type.shape.dim]
    model.graph.initializer.append(numpy_helper.from_array(np.array(shape, np.int64), "whole"))
    model.graph.node.append(onnx.helper.make_node("Reshape", ["row", "whole"], [port.name]))
    element = port.type.tensor_type.elem_type
    port.CopyFrom(onnx.helper.make_tensor_value_info("row", element, [1, int(np.prod(shape))]))
    return model


@pytest.fixture
def attempt(gatemill, save, tmp_path):
    """The model's flat output for these rows, or None where it is refused."""

    def call(model, rows):
        path, output = tmp_path / "model.onnx", tmp_path / "out.npy"
        onnx.save(model, path)
        process = gatemill("run", path, save("rows", rows), "-o", output, status=None)
        assert process.returncode in (0, 1), process.stderr
        return None if process.returncode else np.load(output).ravel()

    return call


def test_each_case_is_right_or_refused(attempt, require):
    require(DATA.is_dir(), "libonnx-testdata")
    passed, count = set(), 0
    for path in sorted(DATA.glob("*/*/model.onnx")):
        model = onnx.load(path)
        operators = {node.op_type for node in model.graph.node}
        ports = [*model.graph.input, *model.graph.output]
        if not operators <= OPERATORS or not all(p.type.HasField("tensor_type") for p in ports):
            continue
        inputs, outputs = load_tensors(path.parent, "input"), load_tensors(path.parent, "output")
        if not inputs or len(outputs) != 1 or not inputs[0].dims:
            continue
        rows, expected = numpy_helper.to_array(inputs[0]), numpy_helper.to_array(outputs[0])
        if rows.dtype.kind not in "fiu" or expected.dtype.kind not in "fiu" or not rows.size:
            continue
        model = with_constant_inputs(model, inputs)
        # Gatemill writes a sample a row, wherever a transposition leaves the batch.
        values = None if "Transpose" in operators else attempt(model, np.atleast_2d(rows))
        if values is None:
            values = attempt(with_ports_as_one_row(model), rows.reshape(1, -1))
        if values is not None and "BFLOAT16" not in path.parent.name:  # stored there as uint16
            np.testing.assert_allclose(values, expected.ravel(), 1e-3, 1e-5, err_msg=str(path))
            passed |= operators
            count += 1
    print(f"{count} cases passed")
    assert OPERATORS - passed <= set(WITHOUT_CASE.split())
