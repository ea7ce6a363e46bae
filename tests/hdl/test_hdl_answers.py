# SPDX-License-Identifier: Apache-2.0
"""Circuits against ONNX Runtime and NumPy on unseen rows, and the command's options."""

import itertools

import numpy as np
import onnxruntime
import pytest
from onnx_builder import Builder
from sklearn.datasets import load_digits
from sklearn.neural_network import MLPClassifier


def reference(model, rows):
    return onnxruntime.InferenceSession(model).run(None, {"x": rows.astype(np.float32)})[0]


@pytest.fixture
def network(rng, tmp_path):
    def call(hidden="Relu", ending="", widths=(8, 12, 4), after=lambda net, tensor: tensor):
        net, tensor = Builder(rng, ("N", widths[0]), opset=20), "x"
        for inputs, outputs in itertools.pairwise(widths[:-1]):
            tensor = net.dense(tensor, inputs, outputs)
            tensor = (
                net.op("Clip", tensor, -0.5, 2.0) if hidden == "Clip" else net.op(hidden, tensor)
            )
        return net.save(tmp_path / "net.onnx", after(net, net.dense(tensor, *widths[-2:], ending)))

    return call


def assert_keeps_tolerance(circuit, model, calibration, unseen, is_probability, tolerance=0.005):
    results, flags = circuit.answer(unseen)
    units = 1 if is_probability else np.ptp(reference(model, calibration), axis=0)
    errors = (np.abs(results - reference(model, unseen)) / units)[flags == 0]
    assert (flags != 0).mean() <= 0.02
    assert errors.max() <= tolerance
    assert circuit.report["max_error"] <= tolerance
    assert errors.max() > tolerance / 20, "the tolerance is there to be spent"


@pytest.mark.parametrize(
    ("hidden", "ending", "options"),
    [
        ("Relu", "", ""),
        ("Relu", "Softmax", "--family xc7"),
        ("Relu", "Softmax", "--softmax"),
        ("Relu", "LogSoftmax", ""),
        ("Relu", "LogSoftmax", "--softmax --family xc7"),
        ("Relu", "Relu", "--dsp 20"),
        ("Tanh", "Sigmoid", "--family xc7"),
        ("Sigmoid", "Tanh", ""),
        *((name, "", "") for name in ["LeakyRelu", "Clip", "Elu", "Softplus", "Softsign", "Gelu"]),
    ],
)
def test_unseen_rows_keep_the_tolerance(hdl, network, rng, hidden, ending, options):
    model, rows = network(hidden, ending), rng.normal(size=(4000, 8))
    circuit = hdl(model, rows[:1000], "--lang", "c", *options.split())
    assert_keeps_tolerance(
        circuit, model, rows[:1000], rows[1000:], ending in ("Softmax", "Sigmoid")
    )
    left = {"Softmax": ["softmax"], "LogSoftmax": ["log-softmax"]}.get(ending, [])
    assert circuit.manifest["host_steps"] == ([] if "--softmax" in options else left)


@pytest.mark.parametrize("options", [[], ["--softmax"]], ids=["host", "circuit"])
def test_scaling_after_a_softmax_is_kept(hdl, network, rng, options):
    model = network(
        "Relu", "Softmax", after=lambda net, tensor: net.op("Mul", tensor, net.positive(4))
    )
    rows = rng.normal(size=(2000, 8))
    circuit = hdl(model, rows[:1000], "--lang", "c", *options)
    assert_keeps_tolerance(circuit, model, rows[:1000], rows[1000:], False)


def test_a_residual_network_with_unlike_columns_keeps_the_tolerance(hdl, rng, tmp_path):
    offsets, scales = np.array([7e3, 0, 0, -3, 0, 0]), np.array([8, 1e-3, 1, 50, 1, 1])
    rows = rng.normal(size=(3000, 6)) * scales + offsets
    rows[:, 4:] = np.c_[rng.integers(0, 2, 3000), rng.integers(-3, 4, 3000)]
    net = Builder(rng, ("N", 6))
    hidden = net.dense(net.op("Div", net.op("Sub", "x", offsets), scales), 6, 8, "Relu")
    added = net.op("Relu", net.op("Add", hidden, net.dense(net.dense(hidden, 8, 5, "Tanh"), 5, 8)))
    model = net.save(tmp_path / "net.onnx", net.dense(added, 8, 2))
    circuit = hdl(model, rows[:1000], "--lang", "c")
    assert_keeps_tolerance(circuit, model, rows[:1000], rows[1000:], False)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_confident_classifier_keeps_the_tolerance_on_doubtful_rows(hdl, rng, tmp_path):
    rows, labels = load_digits(return_X_y=True)
    fitted = MLPClassifier((12,), random_state=0, learning_rate_init=0.02, max_iter=60)
    fitted.fit(rows[:900] / 16, labels[:900])
    net = Builder(rng, ("N", 64))
    hidden = net.op("Relu", net.op("Gemm", "x", fitted.coefs_[0] / 16, fitted.intercepts_[0]))
    sums = net.op("Gemm", hidden, fitted.coefs_[1], fitted.intercepts_[1])
    model = net.save(tmp_path / "net.onnx", net.op("Softmax", sums))
    circuit = hdl(model, rows[:900], "--lang", "c")
    assert_keeps_tolerance(circuit, model, rows[:900], rows[900:], True)


@pytest.mark.parametrize(
    ("ending", "outputs", "is_scaled"),
    [("Softmax", 5, 0), ("Relu", 3, 0), ("Tanh", 4, 1), ("Sigmoid", 1, 0), ("Tanh", 1, 1)],
)
def test_labels_agree(hdl, network, rng, ending, outputs, is_scaled):
    def scale(net, tensor):
        return net.op("Mul", tensor, -net.positive(outputs)) if is_scaled else tensor

    model, rows = network("Tanh", ending, (8, 12, outputs), scale), rng.normal(size=(12000, 8))
    labels, flags = hdl(model, rows[:4000], "--lang", "c", "--emit", "labels").answer(rows[4000:])
    values = reference(model, rows[4000:])
    truth = values.argmax(axis=1) if outputs > 1 else values[:, 0] > 0.5
    assert (labels[:, 0] != truth)[flags == 0].mean() <= 0.001


def nearest_centroids(rows, centroids):
    return ((rows[:, None] - centroids) ** 2).sum(axis=2).argmin(axis=1)


@pytest.mark.parametrize("count", [1, 2, 7])
def test_kmeans_labels_agree(hdl, rng, count):
    centroids, rows = rng.normal(size=(count, 6)) + 7e5, rng.normal(size=(12000, 6)) + 7e5
    labels, flags = hdl(centroids, rows[:4000], "--lang", "c").answer(rows[4000:])
    assert (labels[:, 0] != nearest_centroids(rows[4000:], centroids))[flags == 0].mean() <= 0.001
    assert (flags != 0).mean() < 0.02


def test_kmeans_ties_go_to_the_first_centroid(hdl, rng):
    centroids, rows = rng.integers(0, 8, (9, 3)) / 2, rng.integers(0, 4, (500, 3))
    centroids[8] = centroids[2]
    labels, flags = hdl(centroids, rows[:100], "--lang", "c").answer(rows)
    assert (labels[:, 0] == nearest_centroids(rows, centroids)).all()
    assert not flags.any()


def test_a_repeated_centroid_never_wins(hdl, rng):
    centroids, rows = rng.normal(size=(3, 4))[[0, 1, 2, 1, 0, 2]], rng.normal(size=(2000, 4))
    labels, _ = hdl(centroids, rows, "--lang", "c").answer(rows)
    assert set(labels[:, 0]) == {0, 1, 2}


def matrix_model(rng, path, weights):
    net = Builder(rng, ("N", len(weights)), dtype=np.float64)
    return net.save(path / "matrix.onnx", net.op("MatMul", "x", weights.astype(float)))


@pytest.mark.parametrize(("size", "peer_adders"), [(8, 101), (16, 366), (32, 1336)])
@pytest.mark.parametrize("family", ["generic", "xc7"])
def test_a_matrix_is_exact_in_few_adders(hdl, rng, tmp_path, size, peer_adders, family):
    weights = np.random.default_rng(0).integers(-128, 128, (size, size))
    rows = rng.integers(-128, 128, (200, size))
    options = ["--tolerance", "0", "--lang", "c", "--family", family]
    circuit = hdl(matrix_model(rng, tmp_path, weights), rows, *options)
    rows = np.r_[rows, np.where(weights.T > 0, 127, -128), np.where(weights.T > 0, -128, 127)]
    results, flags = circuit.answer(rows)
    assert (results == rows @ weights).all()
    assert not flags.any()
    assert circuit.report["adders"] <= peer_adders
    assert circuit.report["max_error"] == 0
    plain = {"bits": 8, "signed": True, "scale": 1, "offset": 0, "whole": True}
    assert circuit.manifest["inputs"] == [plain] * size


def test_similar_columns_and_several_tiles_are_exact(hdl, rng, tmp_path):
    first = rng.integers(-100, 100, (130, 1))
    weights = np.c_[first, first + (rng.random((130, 1)) < 0.1), -2 * first]
    rows = rng.integers(0, 16, (100, 130))
    alone = hdl(matrix_model(rng, tmp_path, first), rows, "--tolerance", "0")
    circuit = hdl(matrix_model(rng, tmp_path, weights), rows, "--tolerance", "0", "--lang", "c")
    assert (circuit.answer(rows)[0] == rows @ weights).all()
    assert circuit.report["adders"] < alone.report["adders"] + 40


@pytest.mark.parametrize("function", ["Relu", "LeakyRelu", "Clip"])
def test_an_integer_network_is_exact(hdl, rng, tmp_path, function):
    first, bias, second = (rng.integers(-9, 9, shape) / 4 for shape in [(5, 6), 6, (6, 3)])
    net = Builder(rng, ("N", 5))
    limits, slope = {"Clip": ([-3.5, 40.0], {}), "LeakyRelu": ([], {"alpha": 0.375})}.get(
        function, ([], {})
    )
    hidden = net.op(function, net.op("Gemm", "x", first, bias), *limits, **slope)
    model = net.save(tmp_path / "net.onnx", net.op("MatMul", hidden, second))
    rows = rng.integers(-32, 32, (2000, 5))
    results, flags = hdl(model, rows[:50], "--tolerance", "0", "--lang", "c").answer(rows)
    assert (results == reference(model, rows)).all()
    assert not flags.any()


def test_wild_rows_raise_tuser_or_are_right(hdl, network, rng):
    model, rows = network(), rng.normal(size=(1000, 8))
    wild = rng.normal(size=(3000, 8)) * np.geomspace(1, 30, 3000)[:, None]
    results, flags = hdl(model, rows, "--lang", "c").answer(wild)
    errors = np.abs(results - reference(model, wild)) / np.ptp(reference(model, rows), axis=0)
    assert {0, 1, 3} == set(flags), "a row that did not fit raises tuser too"
    assert errors[flags == 0].max() < 0.02


def test_options_move_the_design_as_they_say(hdl, network, rng):
    model, rows = network(widths=(12, 16, 4)), rng.normal(size=(500, 12))
    plain = hdl(model, rows).report

    def ratio(field, *options):
        return hdl(model, rows, *options).report[field] / plain[field]

    assert ratio("modelled_lut", "--tolerance", "0.05") < 0.7
    assert ratio("modelled_lut", "--family", "xc7") < 0.85
    assert ratio("adders", "--dsp", "100") < 0.93
    assert hdl(model, rows, "--dsp", "7").report["multipliers"] == 7
    assert plain["multipliers"] == 0
    fast = hdl(model, rows, "--clock", "250").report
    assert fast["modelled_mhz"] >= 250
    assert fast["latency_cycles"] > plain["latency_cycles"] > 1
    assert "too slow for 1500 MHz" in hdl(model, rows, "--clock", "1500").printed
    assert hdl(model, rows, "--depth", "6").report["layers"][0]["depth"] <= 6
    assert plain["layers"][0]["depth"] > 6


def test_dead_and_unread_neurons_leave_no_logic(hdl, rng, tmp_path):
    net = Builder(rng, ("N", 4))
    second = net.positive(5, 2) * [[1], [1], [0], [1], [1]]
    hidden = net.op("Relu", net.op("Gemm", "x", net.normal(4, 5), [1.0, -90, 1, 1, -90]))
    model = net.save(tmp_path / "net.onnx", net.op("MatMul", hidden, second))
    assert hdl(model, rng.normal(size=(500, 4))).report["layers"][0]["neurons"] == 2


@pytest.mark.parametrize(
    ("function", "sign", "bias"), [("Relu", 1, -2), ("Clip", 1, -2.5), ("Clip", -1, 4)]
)
def test_a_neuron_that_wakes_only_on_unseen_rows_raises_the_flag(
    hdl, rng, tmp_path, function, sign, bias
):
    net = Builder(rng, ("N", 3))
    sums = net.op("Gemm", "x", np.array([[sign, 0], [-sign, 0], [0, 1.0]]), [bias, 0.7])
    hidden = net.op("Clip", sums, -0.5, 2.0) if function == "Clip" else net.op("Relu", sums)
    model = net.save(tmp_path / "net.onnx", net.op("MatMul", hidden, np.array([[3.0], [1]])))
    alike = rng.uniform(-2, 2, (1000, 2))[:, [0, 0, 1]] + rng.normal(0, 0.05, (1000, 3))
    unlike = np.linspace([0.9, -0.9, 0], [1.8, -1.8, 1], 200)
    circuit = hdl(model, alike, "--lang", "c")
    assert circuit.report["layers"][0]["neurons"] == 1
    assert not circuit.answer(alike)[1].any()
    results, flags = circuit.answer(unlike)
    errors = np.abs(results - reference(model, unlike))[:, 0] / np.ptp(reference(model, alike))
    assert errors[-1] > 0.1
    assert (errors[flags == 0] <= 0.005).all()


def test_a_neuron_that_a_dark_pixel_could_wake_is_watched(hdl, rng, tmp_path):
    net = Builder(rng, ("N", 2))
    hidden = net.op("Relu", net.op("Gemm", "x", np.eye(2), [-50.0, 1]))
    model = net.save(tmp_path / "net.onnx", net.op("MatMul", hidden, np.ones((2, 1))))
    circuit = hdl(model, rng.integers(0, [1, 256], (500, 2)).astype(np.uint8), "--lang", "c")
    assert list(circuit.answer([[0, 9], [40, 9], [60, 9]])[1]) == [0, 0, 1]


@pytest.mark.parametrize("name", ["acc_matlab18", "cartpole_tanh_torch21", "jet_keras"])
def test_real_networks_keep_the_tolerance_on_unseen_rows(hdl, run, corpus, name):
    model = corpus / "onnx" / f"mlp_{name}.onnx"
    inputs = {"acc": 5, "cartpole": 4, "jet": 16}[name.split("_")[0]]
    rng = np.random.default_rng(5)
    rows = rng.permutation(rng.normal(size=(10_000, inputs)))
    wanted = run(model, rows, "--emit", "values").outputs.reshape(len(rows), -1)
    results, flags = hdl(model, rows[:1000], "--lang", "c", "--emit", "values").answer(rows)
    units = np.ptp(wanted[:1000]) if inputs == 5 else 1
    assert (flags != 0).mean() <= 0.02
    assert (np.abs(results - wanted) / units)[flags == 0].max() <= 0.005


def test_threads_and_a_gm_file_change_nothing(hdl, gatemill, network, save, rng, tmp_path):
    model, rows = network(), save("given", rng.normal(size=(500, 8)))
    gatemill("compile", model, "--calibrate", rows, "-o", tmp_path / "net.gm")
    first = hdl(model, rows, env={"GATEMILL_THREADS": "1"})
    second = hdl(tmp_path / "net.gm", rows, env={"GATEMILL_THREADS": "5"})
    assert (first.folder / "model.v").read_text() == (second.folder / "model.v").read_text()


def test_users_names_stay_text(hdl, rng, tmp_path):
    net = Builder(rng, ("N", 3))
    output = net.dense("x", 3, 2)
    net.nodes[0].name = "a\nendmodule */ synthesis translate_off \\"
    model = net.save(tmp_path / "net.onnx", output)
    circuit = hdl(model, rng.normal(size=(50, 3)), "--emit", "labels", "--classes", 'a"b,c\\')
    circuit.run_bench()
    assert circuit.manifest["classes"] == ['a"b', "c\\"]
    assert "synthesis translate_off" not in (circuit.folder / "model.v").read_text()


def test_a_large_model_is_refused_before_its_rows_are_read(hdl, network, tmp_path):
    (tmp_path / "rows.csv").write_text("not a table")
    model = network(widths=(300, 256, 10))
    printed = hdl(model, tmp_path / "rows.csv", status=1).printed
    assert "79360 weights" in printed
    assert "engine" in printed


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ("--tolerance 0", 1, "column 1 of the rows is not all integers"),
        ("--tolerance 1e-13", 1, "raise --tolerance"),
        ("--tolerance 5", 2, "between 0 and 1"),
        ("--rows 3", 1, "too few"),
        ("--columns 1-3", 1, "takes 8"),
        ("--softmax", 2, "does not end in a softmax"),
        ("--name module", 2, "is taken"),
        ("--name a;b", 2, "must be a letter"),
        ("--family virtex", 2, "xc7"),
        ("--clock 1e8", 2, "in MHz"),
        ("--dsp -1", 2, "--dsp"),
    ],
)
def test_wrong_requests_are_explained(hdl, network, rng, options, status, words):
    assert (
        words in hdl(network(), rng.normal(size=(50, 8)), *options.split(), status=status).printed
    )


@pytest.mark.parametrize(("hidden", "words"), [("Tanh", "needs a table"), ("Relu", "52 bits")])
def test_what_cannot_be_exact_is_refused_by_layer(hdl, network, rng, hidden, words):
    model = network(hidden, widths=(8, 8, 8, 4))
    printed = hdl(model, rng.integers(0, 9, (50, 8)), "--tolerance", "0", status=1).printed
    assert words in printed
    assert "layer" in printed
