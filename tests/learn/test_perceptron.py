# SPDX-License-Identifier: Apache-2.0
"""`gatemill train` against the float64 recurrence, with ONNX Runtime reading what it writes."""

import json
import signal
import subprocess
import time

import numpy as np
import onnx
import onnxruntime
import pytest

OR_ROWS = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]])
OR_LABELS = np.array([0, 1, 1, 1])
PUBLISHED = ["--rate", 0.5, "--batch", 2, "--no-shuffle", "--no-standardise"]


@pytest.fixture(
    params=["cpu", "emu", "sim:ac701", "sim:alveo-u55c?units=2", "sim:de10-nano", "sim:ulx3s"]
)
def device(request, build):
    if request.param.startswith("sim") and not list(build.glob("libgatemill-sim-*")):
        pytest.skip("the simulator is not built")
    return request.param


@pytest.fixture
def train(gatemill, save, tmp_path):
    """Trains, and returns the model's path and the report."""

    def call(rows, labels, *options, name="model.onnx"):
        model, report = tmp_path / name, tmp_path / "report.json"
        labels = save("labels", labels) if isinstance(labels, np.ndarray) else labels
        files = [save("rows", rows), "--labels", labels, "-o", model, "--report", report]
        gatemill("train", *files, *options)
        return model, json.loads(report.read_text())

    return call


def sigmoid(sums):
    return 1 / (1 + np.exp(-sums))


def recurrence(rows, targets, rate, batch, epochs):
    """The outputs on the rows after training, and the last batch's loss."""
    inputs = np.c_[rows, np.ones(len(rows))]
    targets = targets.reshape(len(rows), -1)
    weights = np.zeros((inputs.shape[1], targets.shape[1]))
    for _ in range(epochs):
        for first in range(0, len(rows), batch):
            part = slice(first, first + batch)
            outputs = sigmoid(inputs[part] @ weights)
            errors = outputs - targets[part]
            weights -= rate * inputs[part].T @ (errors * outputs * (1 - outputs)) / batch
    return sigmoid(inputs @ weights), (errors**2 / 2).mean()


def standardised(rows):
    spread = rows.std(0)
    return (rows - rows.mean(0)) / np.where(spread > 0, spread, 1)


def onnx_runtime(model, rows):
    onnx.checker.check_model(str(model), full_check=True)
    return onnxruntime.InferenceSession(model).run(None, {"input": rows.astype(np.float32)})


def blobs(rng, count, columns, classes):
    labels = np.arange(count) % classes
    return rng.normal(size=(classes, columns))[labels] * 2 + rng.normal(
        size=(count, columns)
    ), labels


def test_the_published_settings_learn_or(train, run, device):
    model, report = train(OR_ROWS, OR_LABELS, *PUBLISHED, "--epochs", 2000, "-d", device)
    wanted, loss = recurrence(OR_ROWS, OR_LABELS, 0.5, 2, 2000)
    labels, values = onnx_runtime(model, OR_ROWS)
    assert np.abs(values - wanted).max() < 2e-4
    assert report["loss"] == pytest.approx(loss, rel=0.01)
    assert (report["rows"], report["epochs"]) == (4, 2000)
    assert np.array_equal(labels, OR_LABELS)
    assert np.array_equal(run(model, OR_ROWS, "-d", device).outputs, OR_LABELS)
    assert (
        np.abs(run(model, OR_ROWS, "-d", device, "--emit", "values").outputs - wanted).max() < 0.005
    )


@pytest.mark.parametrize("device", ["sim:ac701"], indirect=True)
def test_cycles_a_row_on_the_published_board(train, run, device):
    rows, labels = np.tile(OR_ROWS, (2500, 1)), np.tile(OR_LABELS, 2500)
    model, report = train(rows, labels, *PUBLISHED, "--epochs", 1, "-d", device)
    assert report["cycles"] <= 16 * len(rows)
    assert report["bytes_from_device"] < 4000
    for emit in ("labels", "values"):
        assert run(model, rows, "-d", device, "--emit", emit).report["cycles"] <= len(rows)


def test_wide_rows_and_several_classes(train, run, rng, device):
    rows, labels = blobs(rng, 45, 790, 4)
    options = ["--rate", 0.1, "--batch", 7, "--epochs", 2, "--no-shuffle"]
    model, report = train(rows, labels, *options, "-d", device)
    wanted, loss = recurrence(standardised(rows), np.eye(4)[labels], 0.1, 7, 2)
    found, values = onnx_runtime(model, rows)
    assert np.abs(values - wanted).max() < 0.001
    assert report["loss"] == pytest.approx(loss, rel=0.01)
    assert np.array_equal(found, labels)
    assert np.array_equal(run(model, rows).outputs, labels)


@pytest.mark.parametrize("device", ["cpu", "emu", "sim:ac701"], indirect=True)
@pytest.mark.parametrize(
    ("name", "separator", "column"), [("spambase.csv", ",", -1), ("higgs_7000.tsv", None, 0)]
)
def test_real_data_is_learnt_as_in_float64(train, corpus, device, name, separator, column):
    table = np.loadtxt(corpus / "data" / name, delimiter=separator)
    rows, labels = np.delete(table, column, 1), table[:, column]
    model, _ = train(rows, labels, "--batch", 2, "--epochs", 1, "--no-shuffle", "-d", device)
    wanted = recurrence(standardised(rows), labels, 0.5, 2, 1)[0][:, 0] > 0.5
    assert abs((onnx_runtime(model, rows)[0] == labels).mean() - (wanted == labels).mean()) < 0.002


def test_the_engine_gives_emus_file(train, rng, device):
    rows, labels = blobs(rng, 101, 5, 3)
    options = ["--epochs", 3, "--seed", 7]
    emulated, _ = train(rows, labels, *options, "-d", "emu", name="emu.onnx")
    model, _ = train(rows, labels, *options, "-d", device)
    assert (model.read_bytes() == emulated.read_bytes()) == (device != "cpu")
    assert np.allclose(onnx_runtime(model, rows)[1], onnx_runtime(emulated, rows)[1], atol=0.001)


def test_the_seed_alone_decides_the_result(gatemill, save, tmp_path, rng):
    rows, labels = blobs(rng, 300, 21, 5)
    files = [save("rows", rows), "--labels", save("labels", labels), "-o", tmp_path / "m.onnx"]

    def result(seed, **env):
        gatemill("train", *files, "--seed", seed, env=env)
        return (tmp_path / "m.onnx").read_bytes()

    assert result(1) == result(1, GATEMILL_THREADS="1") == result(1, GATEMILL_ISA="portable")
    assert result(1) != result(2)


@pytest.mark.parametrize("names", [("-1", "1"), ("2", "10"), ("ham", "spam"), ("0.5", "a,b", "z")])
def test_labels_keep_their_names(train, gatemill, save, tmp_path, rng, names):
    rows, indices = blobs(rng, 60, 12, len(names))
    lines = [f'"{names[index]}"' if "," in names[index] else names[index] for index in indices]
    (tmp_path / "labels.csv").write_text("kind\n" + "\n".join(lines) + "\n")
    model, _ = train(rows, tmp_path / "labels.csv")
    assert [str(label) for label in onnx_runtime(model, rows)[0]] == [
        names[index] for index in indices
    ]
    assert gatemill("run", model, save("rows", rows)).stdout.split() == lines


def test_one_hot_labels_and_a_label_column_agree(train, gatemill, save, tmp_path, rng):
    rows, labels = blobs(rng, 50, 4, 3)
    plain = train(rows, labels)[0].read_bytes()
    assert train(rows, np.eye(3)[labels])[0].read_bytes() == plain
    assert train(rows.T, np.eye(3)[labels].T, "--transpose")[0].read_bytes() == plain
    gatemill("train", save("all", np.c_[labels, rows]), "--label-column", 1, "-o", tmp_path / "m")
    assert (tmp_path / "m").read_bytes() == plain


@pytest.mark.parametrize("device", ["cpu", "emu"], indirect=True)
@pytest.mark.parametrize("scaling", [[], ["--no-standardise"]])
def test_init_carries_on(train, rng, device, scaling):
    rows, labels = blobs(rng, 40, 3, 2)
    options = [rows + 2, labels + 5, "--no-shuffle", "-d", device, *scaling]
    whole, _ = train(*options, "--epochs", 6, name="whole.onnx")
    half, _ = train(*options, "--epochs", 3, name="half.onnx")
    both, _ = train(*options, "--epochs", 3, "--init", half)
    values = [onnx_runtime(model, rows + 2)[1] for model in (whole, both, half)]
    assert np.abs(values[0] - values[1]).max() < 1e-4 < 0.01 < np.abs(values[0] - values[2]).max()


def test_init_in_place_with_the_same_classes(train, gatemill, tmp_path):
    options = [OR_ROWS, OR_LABELS, "--no-shuffle", "--classes", "1,0", "--epochs", 3]
    model, _ = train(*options)
    apart, _ = train(*options, "--init", model, name="apart.onnx")
    assert model.read_bytes() != apart.read_bytes()
    train(*options, "--init", model)
    assert model.read_bytes() == apart.read_bytes()
    files = [tmp_path / "rows.npy", "--labels", tmp_path / "labels.npy", "-o", apart]
    for option, value, words in ("--classes", "0,1", "other classes"), ("--report", model, "input"):
        assert words in gatemill("train", *files, "--init", model, option, value, status=2).stderr


@pytest.mark.parametrize("odd", ["NaN NaN", "n/a n/a", "#DIV/0! 1", "inf 1", "1x 1"])
def test_a_missing_number_is_no_class(gatemill, save, tmp_path, odd):
    files = [save("rows", OR_ROWS), "--labels", "-", "-o", tmp_path / "model.onnx"]
    refusal = gatemill("train", *files, input="\n".join(f"0 1 {odd}".split()), status=1).stderr
    assert f'row 3 has the label "{odd.split()[0]}"' in refusal


@pytest.mark.parametrize("labels", ["- + + +", "0 more more more"])
def test_words_that_are_classes(gatemill, save, tmp_path, labels):
    files = [save("rows", OR_ROWS), "--labels", "-", "-o", tmp_path / "model.onnx"]
    gatemill("train", *files, input="\n".join(labels.split()))
    assert list(onnx_runtime(files[-1], OR_ROWS)[0]) == labels.split()


def test_labels_that_onnx_cannot_hold_are_refused(gatemill, save, tmp_path):
    labels = tmp_path / "labels.csv"
    files = [save("rows", OR_ROWS), "--labels", labels, "-o", tmp_path / "model.onnx"]
    labels.write_text("café\nthé\nthé\nthé\n", "latin-1")
    assert "save the labels as UTF-8" in gatemill("train", *files, status=1).stderr
    labels.write_text("café\nthé\nthé\nthé\n", "utf-8")
    gatemill("train", *files)
    assert list(onnx_runtime(files[-1], OR_ROWS)[0]) == ["café", "thé", "thé", "thé"]


@pytest.mark.parametrize("pipe", ["-", "/dev/stdin"])
def test_labels_come_through_a_pipe(gatemill, save, tmp_path, pipe):
    files = [save("rows", OR_ROWS), "--labels", pipe, "-o", tmp_path / "model.onnx"]
    gatemill("train", *files, input="answer\nno\nyes\nyes\nyes\n")
    assert list(onnx_runtime(files[-1], OR_ROWS)[0]) == ["no", "yes", "yes", "yes"]


@pytest.mark.parametrize("device", ["cpu", "emu"], indirect=True)
def test_far_and_constant_features_are_standardised(train, rng, device):
    rows, labels = blobs(rng, 200, 3, 2)
    rows = (
        np.c_[rows.round() + 4e6, rows * 1e-9, np.full(200, 0.1)].astype(np.float32).astype(float)
    )
    model, _ = train(rows, labels, "--no-shuffle", "--epochs", 3, "-d", device)
    wanted, _ = recurrence(standardised(rows[:, :-1]), labels, 0.5, 16, 3)
    assert np.abs(onnx_runtime(model, rows)[1] - wanted).max() < 0.001


def test_the_model_takes_the_scaled_data(train, run, rng):
    rows, labels = blobs(rng, 40, 3, 2)
    scaling = ["--offset", "1,2,3", "--scale", "1/4"]
    model, _ = train(rows, labels, *scaling, "--no-standardise", "--no-shuffle", "--epochs", 2)
    wanted, _ = recurrence((rows - [1, 2, 3]) / 4, labels, 0.5, 16, 2)
    assert np.allclose(run(model, rows, *scaling, "--emit", "values").outputs, wanted, atol=1e-5)


def test_weights_that_outgrow_their_format_start_again(train):
    rows, labels = np.array([[1e-3], [-1e-3]]), np.array([1, 0])
    options = ["--rate", 4, "--batch", 2, "--epochs", 1_500_000, "--no-standardise"]
    models = [train(rows, labels, *options, "-d", name, name=name)[0] for name in ("cpu", "emu")]
    values = [onnx_runtime(model, rows)[1] for model in models]
    assert values[0][0] > sigmoid(0.512)
    assert np.allclose(*values, atol=0.001)


@pytest.mark.parametrize(
    ("rows", "labels", "options", "words"),
    [
        (OR_ROWS, np.ones(4), [], "1 class"),
        (OR_ROWS, OR_LABELS[:3], [], "3 labels for 4 rows"),
        (OR_ROWS, np.array([0, 1, np.nan, 1]), [], "row 3"),
        (OR_ROWS + np.c_[[0, np.inf, 0, 0]], OR_LABELS, [], "row 2"),
        (OR_ROWS, OR_LABELS, ["--classes", "0,2"], "none of the model's classes"),
        (OR_ROWS, OR_LABELS, ["--classes", "0,1,1"], "named twice"),
        (OR_ROWS * 1e8, OR_LABELS, ["-d", "emu", "--no-standardise"], "standardise"),
        (np.zeros((5000, 1)), np.arange(5000), [], "more than 4096 different labels"),
    ],
)
def test_bad_input_leaves_the_old_model(gatemill, save, tmp_path, rows, labels, options, words):
    model = tmp_path / "model.onnx"
    model.write_text("old")
    files = [save("rows", rows), "--labels", save("labels", labels), "-o", model]
    assert words in gatemill("train", *files, *options, status=1).stderr
    assert model.read_text() == "old"


def test_ctrl_c_leaves_the_old_model(build, save, tmp_path, device):
    model = tmp_path / "model.onnx"
    model.write_text("old")
    files = [save("rows", OR_ROWS), "--labels", save("labels", OR_LABELS), "-o", model]
    command = [build / "gatemill", "train", *files, "--epochs", "10000000000", "-d", device]
    with subprocess.Popen(command) as process:
        time.sleep(0.2)
        process.send_signal(signal.SIGINT)
        try:
            assert process.wait(20) == -signal.SIGINT
        finally:
            process.kill()
    assert model.read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 3
