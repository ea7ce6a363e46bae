# SPDX-License-Identifier: Apache-2.0
"""Networks keep their tolerance and redo few rows, through the command, against ONNX Runtime."""

import functools
import gzip
import re
from typing import NamedTuple

import numpy as np
import onnx
import pytest
from onnx_builder import Builder
from onnx_oracle import expected_outputs
from sklearn.neural_network import MLPClassifier
from test_onnx_exporters import CORPUS, modernise

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

CALIBRATION_ROWS = 1000
NETWORKS = [name for name in CORPUS.split() if name.startswith("mlp_")]


class Device(NamedTuple):
    uri: str
    most_rows: int  # that one run may have
    most_values: int  # in those rows
    in_integers: bool = True

    def spread(self, rows):
        """Picks as many of these rows as one run may have."""
        most = min(self.most_rows, max(self.most_values // rows.shape[1], 8))
        return slice(None, None, -(-len(rows) // most))


DEVICES = [
    Device("cpu", 2_000, 10**9, in_integers=False),
    Device("emu", 10_000, 10**9),
    Device("sim", 200, 6_000),
]


@pytest.fixture(params=DEVICES, ids=lambda device: device.uri)
def device(request, build):
    if request.param.uri == "sim" and not any(build.glob("libgatemill-sim-*.so")):
        pytest.skip("this build has no simulator")
    return request.param


class Case(NamedTuple):
    model: object  # its path
    calibration: np.ndarray
    rows: np.ndarray
    calibration_values: np.ndarray
    values: np.ndarray
    options: tuple = ()


def make_case(path, calibration, rows, scale=1):
    model = onnx.load(path)
    modernise(model)
    answers = [expected_outputs(model, part * scale)[-1] for part in (calibration, rows)]
    return Case(path, calibration, rows, *answers, ("--scale", scale) if scale != 1 else ())


def are_probabilities(values):
    adds_up = values.shape[1] == 1 or np.allclose(values.sum(axis=1), 1, atol=1e-4)
    return adds_up and values.min() >= 0 and values.max() <= 1


def tolerances(values):
    """Of each output, where these are its values on the calibration rows."""
    if are_probabilities(values):
        return np.full(values.shape[1], 0.005)
    return np.maximum(0.005 * np.ptp(values, axis=0), 1e-4 * np.abs(values).max(axis=0))


def labels_of(values):
    return values.argmax(axis=1) if values.shape[1] > 1 else (values[:, 0] > 0.5).astype(int)


@pytest.fixture
def check(device, run, gatemill, save, tmp_path):
    """Runs the case, asserts the tolerance and the share of redone rows, and returns the report."""

    def call(case, route="calibrated", most_redone=0.02):
        spread = device.spread(case.rows)
        rows, expected = case.rows[spread], case.values[spread]
        model, options = case.model, case.options
        if route == "calibrated":
            options += ("--calibrate", case.calibration)
        elif route == "compiled":
            model, options = tmp_path / "model.gm", ()
            calibration = save("calibration", case.calibration)
            gatemill("compile", case.model, "--calibrate", calibration, "-o", model, *case.options)
        options += ("-d", device.uri)
        allowed = tolerances(expected if route == "uncalibrated" else case.calibration_values)

        values = run(model, rows, "--emit", "values", *options)
        errors = np.abs(values.outputs.reshape(expected.shape) - expected)
        assert (errors <= allowed).all(), f"off by {(errors / allowed).max():.2f} tolerances"
        allowed_redone = max(most_redone * len(rows), 1)
        assert values.report["redone_rows"] <= allowed_redone

        if expected.shape[1] == 1 and not are_probabilities(expected):
            return values

        labels = run(model, rows, "--emit", "labels", *options)
        if labels.outputs.dtype.kind in "iu":
            # Float32 values that are equal do not say which class ONNX Runtime's sums prefer.
            picked = labels.outputs.ravel()
            agree = picked == labels_of(expected)
            if expected.shape[1] > 1:
                agree |= expected[np.arange(len(rows)), picked] == expected.max(axis=1)
            assert agree.mean() >= 0.999
        assert labels.report["redone_rows"] <= allowed_redone
        return values

    return call


# ---- Real models and real rows ----


@functools.cache
def mnist_pixels(corpus):
    images = gzip.decompress((corpus / "data" / "t10k-images-idx3-ubyte.gz").read_bytes())
    return np.frombuffer(images, np.uint8, offset=16).reshape(-1, 784)


@functools.cache
def corpus_case(corpus, name):
    path = corpus / "onnx" / f"{name}.onnx"
    graph = onnx.load(path).graph
    weights = {tensor.name for tensor in graph.initializer}
    port = next(value for value in graph.input if value.name not in weights)
    width = np.prod([axis.dim_value for axis in port.type.tensor_type.shape.dim[1:]])
    if width == 784:
        pixels = mnist_pixels(corpus)
        return make_case(path, pixels[:CALIBRATION_ROWS], pixels[CALIBRATION_ROWS:], 1 / 255)
    random = np.random.default_rng(0)
    rows = random.normal(size=(4000, width)).astype(np.float32)
    if "acasxu" in name:  # its inputs' own bounds
        low, high = [-0.33, -0.5, -0.5, -0.5, -0.5], [0.68, 0.5, 0.5, 0.5, 0.5]
        rows = random.uniform(low, high, rows.shape).astype(np.float32)
    return make_case(path, rows[:CALIBRATION_ROWS], rows[CALIBRATION_ROWS:])


ROUTES = ["uncalibrated", "calibrated", "compiled"]


def on(*pairs):
    """Parametrises a test by these devices and routes alone."""
    devices = {device.uri: device for device in DEVICES}
    cases = [pytest.param(devices[uri], route, id=f"{uri}-{route}") for uri, route in pairs]
    return pytest.mark.parametrize(("device", "route"), cases, indirect=["device"])


on_each_route = on(
    ("cpu", "uncalibrated"), *(("emu", route) for route in ROUTES), ("sim", "compiled")
)
on_emu = on(("emu", "uncalibrated"), ("emu", "calibrated"))
on_each_device = on(
    ("cpu", "uncalibrated"), ("emu", "uncalibrated"), ("emu", "calibrated"), ("sim", "uncalibrated")
)


@on_each_route
@pytest.mark.parametrize("name", NETWORKS)
def test_corpus(name, route, corpus, check):
    check(corpus_case(corpus, name), route)


@on_emu
@pytest.mark.parametrize("name", [name for name in NETWORKS if "mnist" in name])
def test_mnist_in_floats(name, route, corpus, check):
    case = corpus_case(corpus, name)
    calibration, rows = ((part / 255).astype(np.float32) for part in (case.calibration, case.rows))
    check(case._replace(calibration=calibration, rows=rows, options=()), route, most_redone=0.005)


@on(("cpu", "uncalibrated"), ("emu", "calibrated"))
@pytest.mark.parametrize("name", [name for name in NETWORKS if "mnist" in name])
def test_8_bits_are_close_and_redo_few_rows(name, route, corpus, device, run):
    case = corpus_case(corpus, name)
    rows, expected = case.rows[: device.most_rows], case.values[: device.most_rows]
    options = (*case.options, "--bits", 8, "-d", device.uri)
    options += ("--calibrate", case.calibration) if route == "calibrated" else ()
    labels = run(case.model, rows, "--emit", "labels", *options)
    assert np.mean(labels.outputs.ravel() == labels_of(expected)) >= 0.96
    assert labels.report["redone_rows"] <= 0.015 * len(rows)
    values = run(case.model, rows, "--emit", "values", *options)
    errors = (values.outputs - expected) / (200 * tolerances(expected))
    assert np.sqrt(np.mean(errors**2)) < 0.025
    # The deviation that the user is told is that of a rare row.
    assert np.mean(np.abs(errors).max(axis=1) > values.report["deviation"]) < 0.02


TABLES = {
    "sorted": ("covertype_15120.csv", {"delimiter": ",", "skiprows": 1}, slice(1, -1), -1),
    "heavy_tailed": ("spambase.csv", {"delimiter": ","}, slice(0, -1), -1),
    "dense": ("higgs_7000.tsv", {}, slice(1, None), 0),
}


@pytest.fixture(scope="module", params=TABLES)
def trained_case(request, corpus, tmp_path_factory):
    """A classifier that takes the table's raw rows."""
    file, reading, features, label = TABLES[request.param]
    table = np.loadtxt(corpus / "data" / file, **reading)
    rows = table[:, features].astype(np.float32)
    mean, deviation = rows.mean(axis=0), rows.std(axis=0) + (np.ptp(rows, axis=0) == 0)
    network = MLPClassifier((32, 16), max_iter=12, learning_rate_init=0.01, random_state=0)
    network.fit((rows - mean) / deviation, table[:, label])

    b = Builder(np.random.default_rng(0), ("N", rows.shape[1]))
    tensor = b.op("Div", b.op("Sub", "x", mean), deviation)
    functions = ["Relu", "Relu", "Sigmoid" if network.n_outputs_ == 1 else "Softmax"]
    for weights, bias, function in zip(network.coefs_, network.intercepts_, functions, strict=True):
        tensor = b.op(function, b.op("Gemm", tensor, weights, bias))
    path = b.save(tmp_path_factory.mktemp("trained") / "model.onnx", tensor)
    # The top of Spambase is all spam, and so no fair sample.
    step = len(rows) // CALIBRATION_ROWS if request.param == "heavy_tailed" else 1
    return make_case(path, rows[::step][:CALIBRATION_ROWS], rows)


@on_each_device
def test_real_tables(route, trained_case, check):
    check(trained_case, route)


# ---- Inputs that other tools got wrong ----


@pytest.fixture
def case_of(rng, tmp_path):
    """A case from the builder's last tensor. Rows that are not given are normal numbers."""

    def call(b, output, calibration=None, rows=None):
        drawn = rng.normal(size=(2, CALIBRATION_ROWS, b.shape[1])).astype(np.float32)
        calibration = drawn[0] if calibration is None else calibration
        path = b.save(tmp_path / "model.onnx", output)
        return make_case(path, calibration, drawn[1] if rows is None else rows)

    return call


@pytest.mark.parametrize("function", ["Relu", "Tanh"])
def test_values_past_the_calibrated_range_never_wrap(function, rng, case_of, check, device):
    b = Builder(rng)
    output = b.op("Softmax", b.dense(b.dense("x", 6, 16, function), 16, 4))
    calibration = rng.uniform(-1, 1, (CALIBRATION_ROWS, 6)).astype(np.float32)
    reach = np.geomspace(1.001, 1e6, 120)
    rows = calibration[:240].copy()
    rows[np.arange(240), np.arange(240) % 6] = np.concatenate([reach, -reach])
    result = check(case_of(b, output, calibration, rows), most_redone=1)
    if device.in_integers:
        assert result.report["redone_rows"] > result.report["rows"] / 2
        assert "column" in result.summary


@on_each_device
def test_narrow_inputs_into_a_wide_layer(route, rng, case_of, check):
    b = Builder(rng, ("N", 20_000))
    hidden = b.op("Relu", b.op("MatMul", "x", np.ones((20_000, 2)) * [1, 0.5]))
    rows = (rng.random((64, 20_000)) < np.linspace(0, 1, 64)[:, None]).astype(np.uint8)
    check(case_of(b, b.dense(hidden, 2, 2), rows, rows[::-1]), route)


@on_each_device
@pytest.mark.parametrize(("size", "shift"), [(1, 1000), (300, 0), (10_000, 0)])
def test_logits_that_are_large_or_far_apart(size, shift, route, rng, case_of, check):
    b = Builder(rng)
    logits = b.op("Gemm", b.dense("x", 6, 16, "Relu"), size * b.normal(16, 5), b.normal(5) + shift)
    values = check(case_of(b, b.op("Softmax", logits)), route, most_redone=0.03).outputs
    assert values.min() >= 0
    assert values.max() <= 1


def test_no_bias_and_then_a_normalisation_with_no_shift(rng, case_of, check):
    b = Builder(rng)
    sizes = np.geomspace(1e-4, 1e4, 8)
    sums = b.op("MatMul", "x", b.normal(6, 8) * sizes)
    zeros = np.zeros(8)
    normal = b.op("BatchNormalization", sums, b.positive(8), zeros, zeros, sizes**2, epsilon=1e-12)
    check(case_of(b, b.dense(b.op("Relu", normal), 8, 3)))


def test_transposed_square_weights(rng, case_of, check):
    b = Builder(rng)
    hidden = b.op("Relu", b.op("Gemm", "x", np.triu(b.normal(6, 6)), b.normal(6), transB=1))
    check(case_of(b, b.dense(hidden, 6, 3)))


@on_each_device
def test_a_scaler_folded_into_float64_weights(route, rng, case_of, check, device):
    """Float32 cannot hold these rows, so `cpu` redoes them all."""
    b = Builder(rng, dtype=np.float64)
    weights, middle = b.normal(6, 16), np.array([736_787, 0, 5e6, 0, 0, -1e7])
    hidden = b.op("Tanh", b.op("Gemm", "x", weights, b.normal(16) - middle @ weights))
    calibration, rows = rng.normal(middle, 1, (2, CALIBRATION_ROWS, 6))
    case = case_of(b, b.dense(hidden, 16, 2), calibration, rows)
    check(case, route, most_redone=0.02 if device.in_integers else 1)


@on_emu
def test_codes_for_missing_values_cost_only_their_own_rows(route, rng, case_of, check):
    b = Builder(rng)
    output = b.op("Softmax", b.dense(b.dense("x", 6, 32, "Tanh"), 32, 3))
    calibration, rows = rng.normal(size=(2, CALIBRATION_ROWS, 6)).astype(np.float32)
    calibration[::15, 3] = rows[::15, 3] = -9999
    result = check(case_of(b, output, calibration, rows), route, most_redone=0.08)
    assert "column 4" in result.summary


@on_each_device
def test_a_dropped_column_may_hold_anything(route, rng, case_of, check):
    b = Builder(rng)
    weights = b.normal(6, 16) * np.c_[[0, 1, 1, 0, 1, 1]]
    output = b.dense(b.op("Tanh", b.op("MatMul", "x", weights)), 16, 3)
    calibration, rows = rng.normal(size=(2, CALIBRATION_ROWS, 6)).astype(np.float32)
    calibration[:, 0] = 7
    rows[:, [0, 3]] *= 10 ** rng.uniform(0, 30, (CALIBRATION_ROWS, 2))
    check(case_of(b, output, calibration, rows), route)


@on_emu
def test_hundreds_of_layers(route, rng, case_of, check):
    b = Builder(rng, ("N", 16))
    tensor = "x"
    for _ in range(150):
        branch = b.op("MatMul", b.dense(tensor, 16, 16, "Relu"), b.normal(16, 16) / 100)
        tensor = b.op("Add", tensor, branch)
    check(case_of(b, b.dense(tensor, 16, 3)), route)


def test_deep_plain_networks_keep_the_tolerance_or_are_refused(case_of, gatemill, save, tmp_path):
    accepted = 0
    for seed in range(16):
        rng = np.random.default_rng(seed)
        b, tensor = Builder(rng, ("N", 12)), "x"
        for _ in range(25 + 5 * seed):
            sums = b.op("Gemm", tensor, rng.normal(0, 6**-0.5, (12, 12)), rng.normal(0, 0.1, 12))
            tensor = b.op("Relu", sums)
        rows = rng.normal(size=(10_000, 12)).astype(np.float32)
        case = case_of(b, b.dense(tensor, 12, 4), rows[:200], rows[200:])
        words = (case.model, save("rows", case.rows), "--calibrate", save("seen", case.calibration))
        process = gatemill("run", *words, "-d", "emu", "-o", tmp_path / "out.npy", status=None)
        if process.returncode:
            assert "no 16-bit format" in process.stderr
            continue
        errors = np.abs(np.load(tmp_path / "out.npy") - case.values)
        assert (errors <= tolerances(case.calibration_values)).all(), f"seed {seed}"
        accepted += 1
    assert accepted >= 4


# ---- What the user is told ----


def test_a_compiled_answer_owes_nothing_to_other_rows_or_threads(
    rng, case_of, gatemill, run, save, tmp_path
):
    b = Builder(rng)
    case = case_of(b, b.dense(b.dense(b.dense("x", 6, 200, "Relu"), 200, 200, "Tanh"), 200, 3))
    calibration = save("calibration", np.tile(case.calibration, (5, 1)) * rng.random((5000, 1)))
    for bits in (8, 16):
        files = [tmp_path / f"{threads}.gm" for threads in (1, 2, 7)]
        for file in files:
            options = ("--calibrate", calibration, "--bits", bits, "-o", file)
            gatemill("compile", case.model, *options, env={"GATEMILL_THREADS": file.stem})
        assert len({file.read_bytes() for file in files}) == 1
    whole = run(files[0], case.rows, "-d", "emu").outputs
    np.testing.assert_array_equal(run(files[0], case.rows[5:8], "-d", "emu").outputs, whole[5:8])


def test_a_large_networks_redone_rows_owe_nothing_to_each_other(rng, case_of, run):
    b = Builder(rng, ("N", 600))
    case = case_of(b, b.dense(b.dense("x", 600, 600, "Relu"), 600, 3))
    rows, wild = case.rows[:300].copy(), np.arange(0, 300, 7)
    rows[wild] *= 20
    options = ("--calibrate", case.calibration, "-d", "emu")
    whole = run(case.model, rows, *options)
    assert whole.report["redone_rows"] == len(wild)
    floats = run(case.model, rows[wild], "-d", "cpu").outputs
    np.testing.assert_allclose(whole.outputs[wild], floats, atol=1e-5 * np.abs(floats).max())
    for count, threads in [(1, "1"), (3, "2"), (19, "3")]:
        part = run(case.model, rows[wild[:count]], *options, env={"GATEMILL_THREADS": threads})
        np.testing.assert_array_equal(part.outputs, whole.outputs[wild[:count]])


def test_a_format_with_no_room_for_other_rows_is_refused(rng, case_of, gatemill, save, tmp_path):
    b = Builder(rng)
    case = case_of(b, b.dense(b.dense("x", 6, 16, "Relu"), 16, 3))
    options = ("--calibrate", save("calibration", case.calibration), "-o", tmp_path / "model.gm")
    refusal = gatemill("compile", case.model, *options, "--tolerance", 1e-8, status=1).stderr
    best = float(re.search(r"off by ([-+.e\d]+),", refusal)[1])
    refusal = gatemill("compile", case.model, *options, "--tolerance", 1.15 * best, status=1).stderr
    assert "too little room" in refusal
    gatemill("compile", case.model, *options, "--tolerance", 2 * best)


def test_a_tolerance_out_of_reach_fails_and_writes_nothing(rng, case_of, gatemill, save, tmp_path):
    b = Builder(rng)
    case = case_of(b, b.op("Softmax", b.dense(b.dense("x", 6, 16, "Relu"), 16, 3)))
    options = ("--calibrate", save("calibration", case.calibration), "-o", tmp_path / "model.gm")
    message = gatemill("compile", case.model, *options, "--tolerance", 1e-8, status=1).stderr
    assert "layer 'n" in message
    assert "--tolerance" in message
    assert not (tmp_path / "model.gm").exists()
