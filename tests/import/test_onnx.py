# SPDX-License-Identifier: Apache-2.0
"""Imported ONNX models give ONNX Runtime's answers."""

import json

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_builder import Builder
from onnx_cases import CASES, classifier
from onnx_oracle import assert_within, expected_outputs

DEVICES = ["cpu", "emu"]


@pytest.fixture
def check(run, rng, tmp_path):
    """Holds the file's values to the model's, on both devices."""

    def call(model, width, path=None):
        if path is None:
            path = tmp_path / "model.onnx"
            onnx.save(model, path)
        rows = rng.normal(size=(96, width)).astype(np.float32)
        (expected,) = expected_outputs(model, rows)
        for device in DEVICES:
            assert_within(run(path, rows, "-d", device).outputs, expected, device)
        return path

    return call


@pytest.mark.parametrize("name", CASES)
def test_case(name, check, gatemill, rng, tmp_path):
    build, layers, options = CASES[name]
    b = Builder(rng, **options)
    features = b.shape[1:] or b.shape
    path = check(b.model(build(b)), int(np.prod(features)))
    gatemill("inspect", path, "--report", tmp_path / "inspect.json")
    assert len(json.loads((tmp_path / "inspect.json").read_text())["layers"]) == layers


@pytest.mark.parametrize("repeat", range(40))
def test_random_graphs_fold_to_the_same_function(repeat, rng, run, tmp_path):
    rng = rng.spawn(repeat + 1)[-1]
    b = Builder(rng, ("N", 4), dtype=np.float64)
    tensors = ["x"]
    steps = [
        lambda x, _: b.dense(x, 4, 4),
        lambda x, _: b.op("Mul", x, b.normal(4) * rng.choice(2, 4, p=[0.1, 0.9])),
        lambda x, _: b.op("Sub", b.normal(4), x),
        lambda x, y: b.op("Add", x, y),
        lambda x, y: b.op("Sub", y, x),
        lambda x, _: b.op(rng.choice(["Relu", "Tanh"]), x),
    ]
    for _ in range(14):
        source = tensors[-1] if rng.random() < 0.7 else str(rng.choice(tensors))
        tensors.append(steps[rng.integers(len(steps))](source, str(rng.choice(tensors))))
    rows = rng.normal(size=(16, 4))
    (expected,) = expected_outputs(b.model(tensors[-1]), rows)
    values = run(b.save(tmp_path / "model.onnx", tensors[-1]), rows).outputs
    np.testing.assert_allclose(values, expected, rtol=1e-4, atol=1e-4)


def test_weights_in_lists_and_among_the_inputs_with_nodes_out_of_order(check, rng):
    b = Builder(rng)
    output = classifier(b)
    for tensor in b.constants:
        values = numpy_helper.to_array(tensor).ravel()
        tensor.ClearField("raw_data")
        tensor.float_data.extend(values)
        b.inputs.append(helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims))
    b.nodes.reverse()
    check(b.model(output), 6)


@pytest.mark.parametrize("raw", [True, False])
@pytest.mark.parametrize("element", [TensorProto.FLOAT16, TensorProto.BFLOAT16, TensorProto.INT8])
def test_narrow_weights(element, raw, check, rng):
    b = Builder(rng)
    weights = 30 * b.normal(6, 3)
    weights[:, 0] *= 1e-7  # subnormal in float16
    weights = weights.astype(helper.tensor_dtype_to_np_dtype(element))
    stored = weights.tobytes() if raw else weights.ravel()
    b.constants.append(helper.make_tensor("w", element, (6, 3), stored, raw))
    product = b.op("MatMul", "x", b.op("Cast", "w", to=TensorProto.FLOAT))
    check(b.model(b.op("Mul", product, [1e7, 1.0, 1.0])), 6)


def test_external_data(check, rng, tmp_path):
    b = Builder(rng)
    output = classifier(b)
    path = tmp_path / "external.onnx"
    onnx.save(b.model(output), path, save_as_external_data=True, location="data", size_threshold=0)
    assert (tmp_path / "data").stat().st_size >= 4 * 6 * 9
    check(b.model(output), 6, path)


def test_opset_6_broadcasts_from_the_axis_it_names(run, rng, tmp_path):
    b = Builder(rng, ("N", 3, 3), opset=6)
    shift, rows = b.normal(3), rng.normal(size=(5, 3, 3))
    path = b.save(tmp_path / "model.onnx", b.op("Add", "x", shift, broadcast=1, axis=1))
    expected = (rows + shift[:, None]).reshape(5, 9)
    np.testing.assert_allclose(run(path, rows).outputs, expected, atol=1e-5)


def test_samples_as_columns(run, rng, tmp_path):
    b = Builder(rng, (6, "N"))
    weights, rows = b.normal(6, 2), rng.normal(size=(5, 6))
    path = b.save(tmp_path / "model.onnx", b.op("Gemm", "x", weights, transA=1))
    np.testing.assert_allclose(run(path, rows).outputs, rows @ weights, atol=1e-5)


@pytest.mark.parametrize("device", DEVICES)
def test_huge_offsets_come_off_in_float64(device, run, rng, tmp_path):
    b = Builder(rng, dtype=np.float64)
    scaled = b.op("Mul", b.op("Sub", "x", np.full(6, 7.5e11)), b.positive(6))
    output = b.dense(b.dense(b.op("Add", scaled, -1.0), 6, 8, "Tanh"), 8, 2)
    rows = 7.5e11 + rng.normal(size=(64, 6))
    values = run(b.save(tmp_path / "model.onnx", output), rows, "-d", device).outputs
    assert values.dtype == np.float64
    np.testing.assert_allclose(values, expected_outputs(b.model(output), rows)[0], atol=0.01)


def test_a_long_chain_of_nodes_folds_into_one_layer(run, rng, tmp_path):
    b = Builder(rng, ("N", 2))
    tensor, one = b.op("Relu", "x"), b.constant(1.0)
    for _ in range(60_000):
        tensor = b.op("Add", tensor, one)
    values = run(b.save(tmp_path / "model.onnx", tensor), np.array([[-3.0, 5.0]])).outputs
    assert values.tolist() == [[60_000, 60_005]]
