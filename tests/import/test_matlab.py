# SPDX-License-Identifier: Apache-2.0
"""MATLAB's generated functions give Octave's answers, and saved networks the same."""

import json
import shutil
import subprocess

import numpy as np
import pytest
from matlab_files import MAP, TRANSFERS, cell, literal, make_network, mapping, removal
from onnx_oracle import assert_within
from scipy.io import savemat

# As extreme as in real files.
OFFSET, SPAN = np.array([736787, -0.5, 3e8]), np.array([8, 1, 1.2e9])
SCALING = mapping(OFFSET, SPAN)


def fitting(rng):
    after = [mapping([5e6, -3], [4, 1e-3])]
    return make_network(rng, (3, 7, 2), ["tansig", "purelin"], before=[SCALING], after=after)


NETWORKS = {
    "fitting": fitting,
    "patterns": lambda rng: make_network(rng, (3, 7, 4), ["tansig", "softmax"], before=[SCALING]),
    "one of each": lambda rng: make_network(
        rng, (1, 1, 1), ["logsig", "logsig"], before=[mapping(OFFSET[:1], SPAN[:1])]
    ),
    "cascade": lambda rng: make_network(
        rng, (3, 4, 5, 2), ["tansig", "poslin", "purelin"], cascade=True, before=[SCALING]
    ),
    "deviations and components": lambda rng: make_network(
        rng,
        (2, 4, 1),
        ["tansig", "purelin"],
        width=3,
        before=[
            mapping(OFFSET, SPAN, "mapstd"),
            ("processpca", {"transform": rng.normal(size=(2, 3))}),
        ],
        after=[mapping([7], [3], "mapstd")],
    ),
    "constant rows": lambda rng: make_network(
        rng,
        (3, 5, 2),
        ["tansig", "purelin"],
        width=5,
        before=[removal(5, [4, 5], [0, 0]), SCALING],
        after=[removal(4, [1, 3], [9, -2]), mapping([5e6, -3], [4, 1])],
    ),
    "a class that never came": lambda rng: make_network(
        rng,
        (3, 5, 3),
        ["tansig", "softmax"],
        before=[SCALING],
        after=[removal(4, [2], [0]), mapping([0, 0, 0], [1, 1, 1])],
    ),
} | {
    name: lambda rng, name=name: make_network(rng, (3, 6, 2), [name, "purelin"], before=[SCALING])
    for name in TRANSFERS.keys() - {"softmax", "tansig"}
}


def draw_rows(rng, width=3):
    return np.resize(OFFSET, width) + np.resize(SPAN, width) * rng.uniform(size=(200, width))


@pytest.fixture
def octave(require, tmp_path):
    """Saves the code as net.m, and gives its path and its answers, with one sample a row."""
    require(shutil.which("octave-cli"), "octave")

    def call(code, rows, samples_are_rows=False):
        (tmp_path / "net.m").write_bytes(code.encode())
        np.savetxt(tmp_path / "x.txt", rows if samples_are_rows else rows.T)
        script = "y = double(net(load('x.txt'))); save -ascii -double y.txt y"
        command = ["octave-cli", "--norc", "--no-history", "--eval", script]
        subprocess.run(command, cwd=tmp_path, check=True, timeout=120)
        values = np.loadtxt(tmp_path / "y.txt", ndmin=2)
        return tmp_path / "net.m", values if samples_are_rows else values.T

    return call


@pytest.fixture
def check(run):
    def call(path, rows, expected, devices=("cpu", "emu")):
        for device in devices:
            values, report, _ = run(path, rows, "-d", device)
            assert values.dtype == np.float64
            assert_within(values, expected, device)
            # A tolerance by the magnitude would hide an error beside a large offset.
            spans = np.maximum(np.ptp(expected, axis=0), 1e-6)
            assert device != "cpu" or (abs(values - expected) < 1e-3 * spans).all()
            assert report["redone_rows"] <= 0.02 * len(rows)

    return call


@pytest.fixture
def refused(gatemill, tmp_path):
    def call(content, words, *options):
        path = tmp_path / "refused"
        if isinstance(content, str):
            path.write_text(content)
        else:
            savemat(path, content, appendmat=False)
        (line,) = gatemill("inspect", path, *options, status=1, timeout=60).stderr.splitlines()
        assert f"{path}: " in line
        assert words in line

    return call


@pytest.mark.parametrize("name", sorted(NETWORKS))
def test_code_and_object(name, check, octave, rng, tmp_path):
    network = NETWORKS[name](rng)
    rows = draw_rows(rng, network.width)
    path, expected = octave(network.code(), rows)
    check(path, rows, expected)
    path.write_text(network.code(flat=True, cells=True, samples_are_rows=True))
    check(path, rows, expected, ["cpu"])
    savemat(tmp_path / "net.mat", {"fitted": network.saved()}, do_compression=len(name) % 2)
    check(tmp_path / "net.mat", rows, expected, ["cpu"])


def test_a_file_as_editors_leave_it(check, devices, octave, rng):
    code = fitting(rng).code(cells=True, samples_are_rows=True)
    code = code.replace(";-", "\n  -").replace(" + ", " ... and\n + ")
    code = code.replace("\nb1 =", "\n%{\nb1 = 0;\n%}\nb1 =").replace("\n", "\r\n")
    rows = draw_rows(rng)
    path, expected = octave(code, rows, samples_are_rows=True)
    renamed = path.with_name("model.txt")
    renamed.write_bytes(b"\xef\xbb\xbf% Caf\xe9\r\n" + path.read_bytes())
    check(renamed, rows, expected, devices)


EDITS = [
    ("Y = a2;", "Y = 1 - a2;"),
    ("Y = a2;", "Y = a2([2 1],:) .* [100; -2^-1]; return; Y = 0;"),
    ("Y = a2;", "Y = sum(a2) / numel(b2);"),
    ("Y = a2;", "Y = (a2' * [1 -2; 3 - 1, 4]')';"),
    ("Y = a2;", "Y = tanh(a2(end,:));"),
    ("exp(-2*n)) - 1", "exp(-3*n)) - 0.5"),
    ("X = X;", "b1(2:3) = [4 5]; IW1_1(:,end) = -b1; X = X / 1.0000001;"),
    ("X = X;", "for k = 3:-1:1, if k == 2, b2 = 2*b2; elseif k > 2, b2 = b2 + 1; end, end"),
]


@pytest.mark.parametrize(("old", "new"), EDITS)
def test_an_edit_is_followed(old, new, check, octave, rng):
    code = make_network(rng, (3, 5, 2), ["tansig", "logsig"], before=[SCALING]).code()
    assert old in code
    rows = draw_rows(rng)
    path, expected = octave(code.replace(old, new), rows)
    check(path, rows, expected, ["cpu"])


@pytest.mark.parametrize(
    ("outputs", "last", "edit"),
    [(3, "softmax", "[~,Y] = max(a2);"), (1, "logsig", "Y = 2*(a2 > 0.5) - 1;")],
)
def test_an_edit_that_ends_in_a_label(outputs, last, edit, octave, rng, run):
    code = make_network(rng, (3, outputs), [last], before=[SCALING]).code().replace("a1", "a2")
    rows = draw_rows(rng)
    path, expected = octave(code.replace("Y = a2;", edit), rows)
    assert run(path, rows).outputs.tolist() == expected.ravel().tolist()


def test_a_self_organising_map_is_kmeans(devices, octave, rng, run, tmp_path):
    weights, rows = rng.normal(size=(12, 3)), rng.normal([10, 20, 30], 2, (200, 3))
    path, one_hot = octave(MAP.replace("WEIGHTS", literal(weights)).replace("som", "net"), rows)
    scaling = "mapminmax", {"xoffset": np.c_[[10, 20, 30]], "gain": np.full(3, 0.5), "ymin": 0}
    saved = make_network(rng, (3, 12), ["compet"], before=[scaling]).saved(
        IW=cell([weights]), biasConnect=0, inputWeights=cell([{"weightFcn": "negdist"}])
    )
    savemat(tmp_path / "map.mat", {"map": saved})
    for model in (path, tmp_path / "map.mat"):
        for device in devices:
            assert run(model, rows, "-d", device).outputs.tolist() == one_hot.argmax(1).tolist()


def test_rows_wider_than_the_code_says(gatemill, rng, run, save, tmp_path):
    code = NETWORKS["constant rows"](rng).code()
    path, rows = tmp_path / "net.m", draw_rows(rng, 5)
    path.write_text(code)
    narrow, wide = run(path, rows[:, :3]), run(path, rows)
    np.testing.assert_allclose(wide.outputs, narrow.outputs, rtol=1e-6)
    assert "nothing past column 3 of the 5" in wide.summary
    gatemill("compile", path, "--calibrate", save("rows", rows), "-o", tmp_path / "net.gm")
    assert "5 inputs" in gatemill("inspect", tmp_path / "net.gm").stdout
    path.write_text(code.replace("%NET", "%   x = 5xQ matrix, input #1"))
    assert "warning" not in run(path, rows).summary


def test_inspect_says_what_was_folded(gatemill, rng, tmp_path):
    (tmp_path / "net.m").write_text(fitting(rng).code())
    printed = gatemill("inspect", tmp_path / "net.m", "--report", tmp_path / "report.json").stdout
    report = json.loads((tmp_path / "report.json").read_text())
    assert [(layer["name"], layer["function"]) for layer in report["layers"]] == [
        ("a1", "tanh"),
        ("a2", ""),
    ]
    assert (report["inputs"], report["parameters"]) == (3, 4 * 7 + 8 * 2)
    assert report["input_folded"] == "mapminmax_apply"
    assert report["layers"][0]["folded"] == "mtimes, plus, tansig_apply"
    assert "input scaling  mapminmax_apply" in printed


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("y = sin(x);", "line 2: 'sin' is no variable"),
        ("z = exp(x);\ny = z';", "line 2: an exponential"),
        ("y = f(x);\nend\nfunction a = f(n)\na = n .* (n + 1);", "line 5, called from line 2"),
        ("y = [1 2] * x;\ny = y - sum(y,2);", "line 3: it mixes samples"),
        ("y = [1 2] * x / size(x,2);", "mixes samples"),
        ("y = [1 2] * x;\ny = y(:,1);", "line 3: an index of computed values"),
        ("y = [1 2] * x;\ny(y < 0) = 0.1;", "line 3: lt of computed"),
        ("if x\ny = x;\nend", "line 2: a condition that depends on the input"),
        ("y = x + x2;", "several inputs"),
        ("X = {x};\ny = X{2,1};", "several inputs"),
        ("y = [1 2; 3] * x;", "differ in length"),
        ("y = [1 NaN] * x;", "NaN or infinite"),
        ("y = [1 2 3] * ([1 2; 3 4] * x);", "a constant for 3 values meets 2"),
        ("load weights\ny = x;", "line 2: 'load' is not supported"),
        ("y = x $ 1;", 'line 2: "$ 1;" is not understood'),
        ("y = " + "(" * 10**5 + "x;", "nested past the limit"),
        ("y = x" + "+1" * 10**5 + ";", "nested past the limit"),
        ("y = net(x);", "nested past the limit"),
        ("for a = 1:1e6\nfor b = 1:1e6\nend\nend", "far more"),
        ("w = zeros(1e6);", "far more numbers"),
    ],
    ids=lambda text: text[:30],
)
def test_code_is_refused_by_line(body, words, refused):
    refused(f"function y = net(x, x2)\n{body}\nend\n", words)


def test_delays_are_refused_by_name(refused, rng):
    refused("function [Y,Xf] = net(X,Xi,~)\nY = X;\nend", "delays (the argument 'Xi')")
    refused({"net": fitting(rng).saved(numInputDelays=2)}, "variable net: the network has delays")
    refused({"net": fitting(rng).saved(numInputs=2)}, "several inputs")
    refused({"net": fitting(rng).saved(b=cell([1, 2]))}, "layer 1: its 'b' is missing")


def test_a_workspace(gatemill, refused, rng, run, tmp_path):
    first, second = (NETWORKS["patterns"](rng) for _ in range(2))
    rows, path = draw_rows(rng), tmp_path / "all.mat"
    (tmp_path / "net.m").write_text(second.code())
    expected = run(tmp_path / "net.m", rows).outputs
    variables = {"x": rows.T, "t": np.eye(4)[expected.argmax(1)].T, "note": "text", "count": 3}
    variables |= {"net": first.saved(), "results": {"Network": second.saved()}}
    savemat(path, variables, do_compression=True)
    refused(variables, "more than one network: net, results.Network; choose with --variable")
    refused(variables, "no network named 'nett'", "--variable", "nett")

    assert (run(path, rows, "--variable", "results.Network").outputs == expected).all()
    options = "--variable", "x", "--transpose", "--labels", f"{path}:t"
    for model in (f"{path}:results.Network", tmp_path / "net.m"):
        values, report, _ = run(model, path, *options)
        assert (values == expected).all()
        assert report["accuracy"] == 1
    message = gatemill("run", f"{path}:net", path, status=1).stderr
    assert "more than one matrix: x (3x200), t (4x200)" in message
    assert "overwrite" in gatemill("run", f"{path}:net", f"{path}:x", "-o", path, status=2).stderr


@pytest.mark.parametrize("flag", ["-v6", "-v7"])
def test_matrices_as_octave_saves_them(flag, gatemill, require, tmp_path):
    require(shutil.which("octave-cli"), "octave")
    script = f"""c = [1 9; 9 1; 5 5]; x = [9 1; 5 6; 1 8]; s.inner = single(x); n = int16(x);
        z = x + 1i; bad = [1 2; NaN 3]; save {flag} all.mat c x s n z bad; save {flag} c.mat c"""
    subprocess.run(
        ["octave-cli", "--norc", "--no-history", "--eval", script], cwd=tmp_path, check=True
    )
    for name in ("x", "s.inner", "n"):
        printed = gatemill("run", "c.mat", "all.mat", "--variable", name, cwd=tmp_path).stdout
        assert printed.split() == ["1", "2", "0"]
    for name, words in (("z", "not a full matrix"), ("bad", "row 2, column 1 is NaN")):
        assert words in gatemill("run", "c.mat", f"all.mat:{name}", cwd=tmp_path, status=1).stderr


def test_corpus(check, corpus, devices, gatemill, rng, run):
    rows = np.loadtxt(corpus / "data" / "cpf3.csv", delimiter=",")[:, :6]
    expected = np.loadtxt(corpus / "data" / "cpf3_matlab_output.csv", delimiter=",")
    for device in devices:
        values, report, _ = run(corpus / "mat" / "cpf3_2021.mat", rows, "-d", device)
        np.testing.assert_allclose(values, expected, atol=1e-6 if device == "cpu" else 5e-3)
        assert report["redone_rows"] < 0.02 * len(rows)
    shapes, pixels = corpus / "mat" / "shapes_rcr_2022.mat", rng.integers(0, 2, (200, 1024))
    check(shapes, pixels, run(shapes, pixels).outputs, devices[1:])
    message = gatemill("inspect", corpus / "mat" / "seriesnetwork_2022.mat", status=1).stderr
    assert "SeriesNetwork, which only MATLAB can read; export it with exportONNXNetwork" in message
