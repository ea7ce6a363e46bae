# SPDX-License-Identifier: Apache-2.0
"""The command from end to end, against NumPy and ONNX Runtime."""

import io
import json
import resource
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from onnx import helper, numpy_helper

CENTROIDS = np.array([[0.0, 0, 0], [4, 4, 0], [0, 4, 4], [4, 0, 4]])
CENTROID_NAMES = np.array(["w", "x", "y", "z"])


def nearest(rows):
    return ((rows[:, None] - CENTROIDS) ** 2).sum(axis=2).argmin(axis=1)


def integers(text):
    return np.loadtxt(io.StringIO(text), int)


@pytest.fixture(autouse=True)
def rows(tmp_path, monkeypatch, rng):
    """Works in a folder with centroids.npy, net.onnx, and these rows as rows.npy and rows.csv."""
    monkeypatch.chdir(tmp_path)
    table = rng.uniform(-1, 5, (500, 3)).round(3)
    np.save("centroids.npy", CENTROIDS)
    np.save("rows.npy", table)
    pd.DataFrame(table).to_csv("rows.csv", header=["a", "b", "c"], index=False)

    shapes = {"w1": (3, 8), "b1": (8,), "w2": (8, 4), "b2": (4,)}
    graph = helper.make_graph(
        [
            helper.make_node("Gemm", ["x", "w1", "b1"], ["sums"], name="hidden\x1b[2J"),
            helper.make_node("Relu", ["sums"], ["h"]),
            helper.make_node("Gemm", ["h", "w2", "b2"], ["logits"], name="last"),
            helper.make_node("Softmax", ["logits"], ["y"]),
        ],
        "net",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [None, 3])],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [None, 4])],
        [
            numpy_helper.from_array(rng.normal(0, 0.5, shape).astype("f4"), name)
            for name, shape in shapes.items()
        ],
    )
    opsets = [helper.make_opsetid("", 13)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), "net.onnx")
    return table


def probabilities(rows):
    return onnxruntime.InferenceSession("net.onnx").run(None, {"x": rows.astype("f4")})[0]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


# ---- run ----


@pytest.mark.parametrize("device", ["cpu", "emu"])
def test_labels_go_to_standard_output_and_the_summary_does_not(gatemill, rows, device):
    process = gatemill("run", "centroids.npy", "rows.csv", env={"GATEMILL_DEVICE": device})
    assert (integers(process.stdout) == nearest(rows)).all()
    assert process.stderr.startswith(f"{device}: 500 rows in ")
    assert "(measured)" in process.stderr


def test_standard_input_and_quiet(gatemill, rows, tmp_path):
    text = (tmp_path / "rows.csv").read_text()
    process = gatemill("run", "centroids.npy", "-", "--calibrate", "-", "--quiet", input=text)
    assert (integers(process.stdout) == nearest(rows)).all()
    assert process.stderr == ""


def test_values_are_the_same_as_text_and_as_npy(gatemill, run, rows):
    values, report, _ = run("net.onnx", "rows.npy")
    assert values.dtype == np.float32
    np.testing.assert_allclose(values, probabilities(rows), atol=1e-5)
    text = gatemill("run", "net.onnx", "rows.npy").stdout
    assert (np.loadtxt(io.StringIO(text), "f4", delimiter=",") == values).all()
    assert (report["device"], report["rows"], report["source"]) == ("cpu", 500, "measured")
    operations = 2 * (3 * 8 + 8 * 4) * 500
    assert report["gops"] == pytest.approx(operations / report["device_seconds"] / 1e9)


def test_a_tsv_has_tabs(gatemill, rows):
    gatemill("run", "net.onnx", "rows.npy", "--emit", "values", "-o", "out.TSV")
    np.testing.assert_allclose(
        np.loadtxt("out.TSV", delimiter="\t"), probabilities(rows), atol=1e-5
    )


def test_data_options_apply_to_the_calibration_too(run, rows):
    stored = np.column_stack([np.full(500, 1e9), rows * [2, 4, 8] + 7]).T
    options = ["--transpose", "--columns", "2-4", "--rows", 400, "--offset", 7]
    options += ["--scale", "1/2,0.25,1/8", "--calibrate", stored]
    values, report, _ = run("net.onnx", stored, "-d", "emu", *options)
    np.testing.assert_allclose(values, probabilities(rows[:400]), atol=0.005)
    assert report["redone_rows"] < 8


@pytest.mark.parametrize("form", ["plain", "one-hot", "from one", "text", "column"])
def test_accuracy_from_each_form_of_labels(run, rows, form):
    truth = nearest(rows)
    truth[:50] = (truth[:50] + 1) % 4
    names = CENTROID_NAMES[truth]
    pd.Series(names, name="kind").to_csv("names.csv", index=False)
    pd.read_csv("rows.csv").assign(kind=names).to_csv("both.csv", index=False)
    arguments = {
        "plain": ["rows.npy", "--labels", truth],
        "one-hot": ["rows.npy", "--labels", np.eye(4)[truth]],
        "from one": [
            np.vstack([truth + 1, rows.T]),
            *["--transpose", "--label-column", 1, "--classes", "1,2,3,4"],
        ],
        "text": ["rows.npy", "--labels", "names.csv", "--classes", "w,x,y,z"],
        "column": ["both.csv", "--label-column", "kind", "--classes", "w,x,y,z"],
    }[form]
    labels, report, summary = run("centroids.npy", *arguments)
    assert labels.tolist() == (nearest(rows) + (form == "from one")).tolist()
    assert report["accuracy"] == 0.9
    assert "accuracy: 90.00% (450 of 500)" in summary


def test_class_names_are_written(gatemill, rows):
    process = gatemill("run", "net.onnx", "rows.npy", "--emit", "labels", "--classes", "w,x,y,z")
    assert process.stdout.split() == CENTROID_NAMES[probabilities(rows).argmax(axis=1)].tolist()


def test_eight_bits_print_their_deviation(run):
    _, report, summary = run("net.onnx", "rows.npy", "--bits", 8)
    assert report["deviation"] > 0
    assert f"deviation from the float model: {100 * report['deviation']:.3g}%" in summary


def test_rows_that_are_not_redone_never_pass_unseen(run, rows):
    rows[[6, 41]] *= 1000
    arguments = ["net.onnx", rows, "-d", "emu", "--calibrate", "rows.npy", "--no-redo"]
    _, report, _ = run(*arguments, "--flags", "flags.npy")
    flagged = (np.flatnonzero(np.load("flags.npy")) + 1).tolist()
    assert {7, 42} <= set(flagged)
    assert (report["flagged_rows"], report["redone_rows"]) == (len(flagged), 0)
    assert report["first_flagged_rows"] == flagged
    assert ", ".join(map(str, flagged[:10])) in run(*arguments, "--quiet").summary


# ---- compile, inspect, devices ----


def test_a_compiled_model_keeps_its_data_options(gatemill, run, rows, tmp_path):
    np.save("wide.npy", np.column_stack([np.arange(500), rows * 10]))
    options = ["--calibrate", "wide.npy", "--columns", "2-4", "--scale", "0.1"]
    outputs = ["-o", "net.gm", "--plot", "net.svg", "--report", "net.json"]
    printed = gatemill("compile", "net.onnx", *options, *outputs).stdout
    assert printed == gatemill("inspect", "net.gm").stdout
    assert ElementTree.parse("net.svg").getroot().tag.endswith("svg")
    layers = json.loads((tmp_path / "net.json").read_text())["layers"]
    assert [layer["outputs"] for layer in layers] == [8, 4]
    assert all(f"{100 * layer['deviation']:.4f}%" in printed for layer in layers)

    values = run("net.gm", "wide.npy", "-d", "emu").outputs
    np.testing.assert_allclose(values, probabilities(rows), atol=0.005)
    assert (run("net.onnx", "wide.npy", "-d", "emu", *options).outputs == values).all()
    for option in ["--columns=1-3", "--scale=2", "--bits=8", "--tolerance=0.1", options[0] + "=-"]:
        assert "compiled" in gatemill("run", "net.gm", "wide.npy", option, status=2).stderr


def test_inspect_shows_layers_without_control_characters(gatemill):
    printed = gatemill("inspect", "net.onnx").stdout
    assert "3 inputs, 4 outputs through softmax, 68 parameters" in printed
    assert "3 -> 8" in printed
    assert "\x1b" not in printed


def test_devices_and_help(gatemill):
    listed = [line.split()[:2] for line in gatemill("devices").stdout.splitlines()]
    assert listed[:2] == [["cpu", "ready"], ["emu", "ready"]]
    for command in ["run", "compile", "inspect", "devices"]:
        assert f"  {command} " in gatemill("--help").stdout
        assert gatemill(command, "--help").stdout.startswith(f"Usage: gatemill {command}")


def test_the_build_folder_can_move(build, tmp_path):
    for path in [build / "gatemill", *build.glob("libgatemill.so*")]:
        shutil.copy(path, tmp_path, follow_symlinks=False)
    assert str(tmp_path) in subprocess.check_output(["ldd", tmp_path / "gatemill"], text=True)
    assert subprocess.check_output(["./gatemill", "--version"]).startswith(b"gatemill 0.")


# ---- Failures ----

RUN = "run centroids.npy rows.csv -o out.csv --report report.json"
COMPILE = "compile net.onnx --calibrate rows.csv -o out.csv"


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("walk", 2, 'no command "walk"'),
        ("run centroids.npy", 2, "DATA is missing"),
        ("compile net.onnx -o out.csv", 2, "--calibrate is missing"),
        (f"{RUN} more", 2, "too many"),
        (f"{RUN} --colour", 2, "no option --colour"),
        (f"{RUN} -xq", 2, "no option -x"),
        (f"{RUN} --rows", 2, "needs a value"),
        (f"{RUN} --rows -1", 2, "--rows takes"),
        (f"{RUN} --bits 7", 2, "8|16"),
        (f"{RUN} --scale 1/0", 2, "--scale takes"),
        (f"{RUN} --scale 1,2", 1, "the scale has 2 values"),
        (f"{RUN} --timeout 0", 2, "above 0"),
        (f"{RUN} --classes a,b", 1, "has 4 classes"),
        (f"{RUN} -d abacus", 2, "abacus"),
        (f"{RUN} --labels rows.npy --label-column 1", 2, "either"),
        (f"{RUN} -o ./rows.csv", 2, "would overwrite an input"),
        (f"{RUN} --labels out.csv", 2, "would overwrite an input"),
        (f"{RUN} -o new.csv --flags ./new.csv", 2, "would overwrite another output"),
        (f"{RUN} -o new.csv.gz", 2, "cannot write .gz files"),
        ("kmeans rows.csv -k 2 -o out.csv --assignments new.XLSX", 2, "cannot write .xlsx files"),
        (f"{RUN} --flags absent/flags.csv", 1, "absent/flags.csv: cannot write"),
        (f"{RUN} --columns 1-2", 1, "rows.csv: the rows have 2 columns, but centroids.npy takes 3"),
        (f"{RUN} --labels rows.npy", 1, "rows.npy: it has 3 columns"),
        (f"{RUN} --report /dev/full", 1, "/dev/full: cannot write"),
        ("run centroids.npy absent.csv -o out.csv", 1, "absent.csv: cannot read"),
        ("run centroids.npy . -o out.csv", 1, "cannot read"),
        (f"{COMPILE} --plot /dev/full", 1, "/dev/full: cannot write"),
        (f"{COMPILE} --tolerance 1e-12", 1, "net.onnx: "),
    ],
)
def test_a_failure_is_one_line_and_changes_no_file(gatemill, tmp_path, line, status, words):
    (tmp_path / "out.csv").write_text("old")
    before = contents(tmp_path)
    process = gatemill(*line.split(), status=status)
    assert words in process.stderr
    assert process.stderr.count("\n") == 1
    assert process.stdout == ""
    assert contents(tmp_path) == before


def test_running_out_of_space_keeps_the_old_output(gatemill, tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (600, 600))

    (tmp_path / "out.csv").write_text("old")
    before = contents(tmp_path)
    assert (
        "out.csv: cannot write" in gatemill(*RUN.split(), status=1, preexec_fn=limit_files).stderr
    )
    assert contents(tmp_path) == before


@pytest.mark.parametrize("line", ["run centroids.npy rows.npy", "inspect net.onnx"])
def test_a_full_standard_output_is_an_error(gatemill, line):
    with open("/dev/full", "w") as full:
        assert "standard output" in gatemill(*line.split(), status=1, stdout=full).stderr


def test_labels_below_a_title(run, rows, tmp_path):
    lines = ["Study 3", "", "class", *map(str, nearest(rows))]
    (tmp_path / "labels.csv").write_text("\n".join(lines))
    assert run("centroids.npy", "rows.csv", "--labels", "labels.csv").report["accuracy"] == 1
