# SPDX-License-Identifier: Apache-2.0
"""gatemill.load and what it gives, against scikit-learn and ONNX Runtime."""

import html
import json
import pickle
import shutil
import subprocess
import tracemalloc
import warnings
from pathlib import Path

import gatemill as gm
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from sklearn import cluster, decomposition, preprocessing
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

ROOT = Path(__file__).parents[2]
FASHION = ROOT / "examples/fashion/fashion.onnx"
NAMES = np.array(["ant", "bee", "cat", "dog", "eel"])


def nearest(rows, centroids):
    differences = np.asarray(rows, np.float64)[:, None] - centroids
    return (differences**2).sum(axis=2).argmin(axis=1)


def mlp(kind=MLPClassifier, **options):
    return kind(
        hidden_layer_sizes=(12,), max_iter=15, learning_rate_init=0.02, random_state=0, **options
    )


@pytest.fixture
def images():
    return gm.read_table("/usr/share/datasets/fashion-mnist/t10k-images-idx3-ubyte.gz", rows=600)


def test_onnx_gives_the_values_of_onnx_runtime(device, images):
    peer = onnxruntime.InferenceSession(FASHION)
    rows = images[:50]
    expected = peer.run(None, {peer.get_inputs()[0].name: rows.astype(np.float32)})[-1]
    net = gm.load(FASHION, calibrate=images, bits=16, device=device)
    assert not net.report
    np.testing.assert_allclose(net(rows), expected, atol=0.005)
    assert np.array_equal(net.predict(rows.reshape(50, 28, 28)), expected.argmax(axis=1))
    assert net.report.rows == net.report["rows"] == 50
    assert net.report.source == ("simulated" if device == "sim" else "measured")
    assert np.array_equal(net(rows[3]), net(rows[3:4])[0])
    assert net.predict(rows[3]) == expected[3].argmax()
    assert net(rows[:0]).shape == (0, 10)


@pytest.mark.parametrize(
    "path",
    [
        "import/models/classifier.onnx",
        "import/models/kmeans.onnx",
        "import/models/network.m",
        "import/models/network.mat",
        "quantise/version1/classifier.gm",
    ],
)
def test_every_kind_of_file_gives_what_the_command_does(path, run, rng):
    path = ROOT / "tests" / path
    net = gm.load(path)
    rows = rng.normal(size=(40, net.info.inputs))
    emit = "labels" if net.info.is_kmeans else "values"
    columns = ["--columns", net.info.columns] if net.info.columns else []
    if not columns:
        assert np.array_equal(net(rows), run(path, rows, "--emit", emit).outputs)
    for same in (gm.load(path.read_bytes()), pickle.loads(pickle.dumps(net)), gm.load(net)):
        assert np.array_equal(same(rows), net(rows))
        assert np.array_equal(same.classes, net.classes)


def test_a_saved_model_serves_the_command(images, run, tmp_path):
    net = gm.load(onnx.load(FASHION), device="emu")
    with pytest.raises(gm.UsageError, match="compile"):
        net.save(tmp_path / "net.gm")
    compiled = net.compile(images)
    compiled.save(tmp_path / "net.gm")
    assert not net.info.is_compiled
    outputs = run(tmp_path / "net.gm", images, "-d", "emu", "--emit", "values").outputs
    assert np.array_equal(outputs, compiled(images))
    assert np.array_equal(outputs, compiled.to("cpu").to("emu")(images))


def test_a_pickle_needs_no_file_and_keeps_the_scaling(images, tmp_path):
    copy = shutil.copy(FASHION, tmp_path)
    net = gm.load(copy, offset=3, scale=255, classes=list("abcdefghij"))
    Path(copy).unlink()
    rows = images / 255 + 3
    again = pickle.loads(pickle.dumps(net))
    np.testing.assert_allclose(again(rows), gm.load(FASHION)(images), atol=1e-4)
    assert set(again.predict(rows)) == set("abcdefghij")
    np.testing.assert_allclose(gm.load(again, offset=0, scale=1)(images), again(rows), atol=1e-4)


def test_a_damaged_pickle_is_refused(rng):
    state = gm.load(rng.normal(size=(3, 2))).__getstate__()
    whole = state["source"]["handle"]
    cuts = [whole[:length] for length in range(len(whole))]
    flips = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in range(len(whole))]
    for state["source"]["handle"] in cuts + flips:
        with pytest.raises(gm.InputError):
            gm.Model.__new__(gm.Model).__setstate__(state)


@pytest.mark.parametrize(
    "scalers",
    [
        [],
        [preprocessing.StandardScaler()],
        [preprocessing.StandardScaler(with_mean=False), preprocessing.MinMaxScaler((-1, 2))],
        [preprocessing.RobustScaler(), "passthrough", preprocessing.MaxAbsScaler()],
    ],
)
def test_fitted_estimators_predict_as_before(scalers, blobs):
    rows, labels = blobs[0] * [1, 2, 3, 1, 1, 0.1] + 2, blobs[1]
    tags = np.column_stack([labels < 2, labels % 2])
    for last, y in [
        (mlp(), NAMES[labels]),
        (mlp(activation="tanh"), labels > 2),
        (mlp(), tags),
        (mlp(MLPRegressor), rows[:, 0]),
        (mlp(MLPRegressor, activation="logistic"), rows[:, :2]),
        (LogisticRegression(max_iter=20), labels * 10),
        (cluster.KMeans(5, random_state=0), None),
        (cluster.MiniBatchKMeans(5, random_state=0), None),
        (gm.KMeans(5, random_state=0), None),
        (gm.Perceptron(), NAMES[labels]),
    ]:
        fitted = make_pipeline(*scalers, last).fit(rows, y)
        expected, found = fitted.predict(rows), gm.load(fitted).predict(rows)
        assert (found.shape, found.dtype.kind) == (expected.shape, expected.dtype.kind)
        if isinstance(last, MLPRegressor):
            np.testing.assert_allclose(found, expected, atol=1e-4)
        else:
            assert np.mean(found == expected) >= 0.999


def test_estimators_that_cannot_be_loaded_say_why(blobs):
    rows, labels = blobs
    with pytest.raises(NotFittedError):
        gm.load(mlp())
    with pytest.raises(gm.InputError, match="PCA is no scaler"):
        gm.load(make_pipeline(decomposition.PCA(3), mlp()).fit(rows, labels))
    with pytest.raises(gm.InputError, match="clip"):
        gm.load(make_pipeline(preprocessing.MinMaxScaler(clip=True), mlp()).fit(rows, labels))
    with pytest.raises(gm.InputError, match="BisectingKMeans cannot"):
        gm.load(cluster.BisectingKMeans(3).fit(rows))


def test_columns_in_another_order_are_refused(blobs):
    frame = pd.DataFrame(blobs[0], columns=list("abcdef"))
    fitted = mlp().fit(frame, blobs[1])
    assert np.mean(gm.load(fitted).predict(frame) == fitted.predict(frame)) >= 0.999
    with pytest.raises(gm.InputError, match="in order"):
        gm.load(fitted).predict(frame[list("bacdef")])


def misaligned(rows):
    return np.frombuffer(b"\0" + rows.tobytes(), rows.dtype, offset=1).reshape(rows.shape)


LAYOUTS = {
    "plain": lambda rows: rows,
    "fortran": np.asfortranarray,
    "some rows": lambda rows: rows[::3],
    "backwards": lambda rows: rows[::-1, ::-1],
    "some columns": lambda rows: np.hstack([rows, rows])[:, 2:6],
    "every other column": lambda rows: np.hstack([rows, rows])[:, ::2],
    "one row repeated": lambda rows: np.broadcast_to(rows[1], rows.shape),
    "windows": lambda rows: np.lib.stride_tricks.sliding_window_view(rows.ravel(), 4),
    "misaligned": misaligned,
    "swapped": lambda rows: rows.astype(rows.dtype.newbyteorder()),
    "list": lambda rows: rows.tolist(),
    "frame": pd.DataFrame,
    "nullable frame": lambda rows: pd.DataFrame(rows.astype(float)).convert_dtypes(),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_type_and_stride_gives_the_same_labels(layout, rng):
    centroids = rng.normal(scale=40, size=(9, 4))
    net = gm.load(centroids)
    for code in "?bBhHiIlLqQefdg":
        rows = LAYOUTS[layout](rng.integers(-100, 100, (60, 4)).astype(code))
        if layout != "list" or code != "g":
            assert np.array_equal(net.predict(rows), nearest(rows, centroids)), code


def test_contiguous_rows_are_not_copied(rng):
    rows = rng.normal(size=(50_000, 32))
    km = gm.KMeans(3, max_iter=2).fit(rows)
    for call in (gm.load(rows[:3]).predict, km.predict, km.fit, km.score):
        tracemalloc.start()
        call(rows)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < rows.nbytes / 10


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (np.array([[0, 1], [2, np.nan]]), "row 2, column 2 is NaN"),
        (np.ma.array([[0, 1], [2, 3]], mask=[[0, 0], [1, 0]]), "row 2, column 1 is NaN"),
        (pd.DataFrame({"a": [1, None], "b": [1, 2]}, dtype="Int64"), "row 2, column 1 is NaN"),
        (pd.DataFrame({"a": [1], "b": ["x"]}), "real numbers"),
        (np.zeros((3, 5)), "5 columns, but the model takes 2"),
        (np.zeros((3, 2), complex), "real numbers"),
        (np.zeros((3, 2), "M8[s]"), "real numbers"),
        (7, "must be an array"),
    ],
)
def test_bad_rows_are_refused_and_the_model_carries_on(rows, message):
    net = gm.load([[0, 0], [5, 5]])
    with pytest.raises(ValueError, match=message):
        net(rows)
    assert net(np.array([[4.0, 4]])).tolist() == [1]


def test_errors_have_the_message_of_the_command(gatemill, tmp_path):
    (tmp_path / "cut.onnx").write_bytes(FASHION.read_bytes()[:1000])
    for name, kind in [("cut.onnx", ValueError), ("absent.onnx", FileNotFoundError)]:
        with pytest.raises(kind) as caught:
            gm.load(tmp_path / name)
        assert (
            gatemill("inspect", tmp_path / name, status=1).stderr == f"gatemill: {caught.value}\n"
        )
        assert type(pickle.loads(pickle.dumps(caught.value))) is type(caught.value)


@pytest.mark.parametrize(
    "options",
    [
        {"bits": -8},
        {"bits": 12},
        {"timeout": 0},
        {"tolerance": 0.1},
        {"device": "gpu"},
        {"device": 1},
    ],
)
def test_bad_options_are_refused_when_loading(options):
    with pytest.raises(gm.UsageError):
        gm.load(FASHION, **options)


def test_redone_rows_warn_or_are_flagged(images):
    net = gm.load(FASHION, calibrate=images / 50, device="emu")
    with pytest.warns(gm.RedoWarning, match="redone") as caught:
        values = net(images)
    assert caught[0].filename == __file__
    np.testing.assert_allclose(values, gm.load(FASHION)(images), atol=0.005)
    with warnings.catch_warnings(action="ignore"):
        results = gm.load(net, device="emu", redo=False).run(images)
    assert results.flags.sum() == net.report.redone_rows > 500


def test_a_trace_has_the_stages_of_the_report(device, images, tmp_path):
    net = gm.load(FASHION, device=device)
    net(images[:8])
    with gm.trace(tmp_path / "trace.json"):
        net(images[:8])
    names = {
        event["name"] for event in json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    }
    assert "run" in names
    assert ("wait" in names) == (net.report.wait_seconds > 0) == (device == "sim")
    with pytest.raises(KeyError), gm.trace(tmp_path / "failed.json"):
        raise KeyError
    assert not (tmp_path / "failed.json").exists()


def test_advice_has_the_cycles_of_the_command(gatemill, images, save, tmp_path):
    advice = gm.load(FASHION).advise(5000, "de10-nano", images)
    words = ["--rows", 5000, "--board", "de10-nano", "--data", save("images", images)]
    gatemill("advise", FASHION, *words, "--report", tmp_path / "advice.json")
    expected = json.loads((tmp_path / "advice.json").read_text())
    assert (advice.cycles, advice.limit) == (expected["cycles"], expected["limit"])
    assert "By units" in advice._repr_html_()


def test_a_report_has_the_fields_of_the_command(device, images, run):
    net = gm.load(FASHION, device=device)
    net(images[:8])
    expected = run(FASHION, images[:8], "-d", device, "--emit", "values").report
    assert set(expected) <= set(net.report)
    assert expected.get("cycles", 0) == net.report.cycles


def test_hdl_passes_its_own_test_bench(blobs, tmp_path):
    rows, labels = blobs
    fitted = mlp().fit(rows, labels)
    circuit = gm.load(fitted).to_hdl(tmp_path, rows, emit="values")
    np.testing.assert_allclose(circuit(rows), fitted.predict_proba(rows), atol=0.005)
    assert circuit.report.adders == sum(layer["adders"] for layer in circuit.layers) > 0
    subprocess.run(["iverilog", "-g2012", *tmp_path.glob("*.v")], cwd=tmp_path, check=True)
    assert "PASS" in subprocess.check_output(["vvp", "a.out"], cwd=tmp_path, text=True)


def test_notebooks_show_tables_and_plots_with_names_as_text(images):
    model = onnx.load(FASHION)
    name = "<script>alert(1)</script>"
    for node in model.graph.node:
        node.name = name
    net = gm.load(model, calibrate=images, device="emu")
    net(images)
    page = net._repr_html_()
    assert "<svg" in page
    assert html.escape(name) in page
    assert name not in page
    assert "784-64-32-10" in repr(net)
    assert "<td>rows</td><td>600</td>" in net.report._repr_html_()
    assert "compute (measured)" in net.report._repr_html_()
    assert "<td>emu</td>" in gm.devices()._repr_html_()
    assert "bit for bit" in gm.Device("emu")._repr_html_()
