# SPDX-License-Identifier: Apache-2.0
"""The time split, --trace, --waves, advise and bench."""

import itertools
import json
import re
from decimal import Decimal
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

LOOPBACK = Path(__file__).parents[2] / "examples" / "loopback" / "loopback.v"
STAGES = ["allocate", "scan", "pack", "send", "wait", "receive", "redo", "compute"]


@pytest.fixture
def sim(gatemill):
    if not re.search(r"sim:alveo-u55c +ready", gatemill("devices").stdout):
        pytest.skip("the simulator is not built")


@pytest.fixture
def told(gatemill, tmp_path):
    """Runs a command, and gives its report and the process."""

    def call(*arguments):
        process = gatemill(*arguments, "--report", tmp_path / "report.json")
        return json.loads((tmp_path / "report.json").read_text()), process

    return call


@pytest.fixture
def job(rng, save):
    """Two of its centroids nearly coincide, so rows are redone."""
    rows = rng.normal(size=(3000, 5)).astype(np.float32)
    return save("centroids", np.vstack([rows[:4], rows[:1] + 1e-6])), save("rows", rows)


def read_slices(path):
    """Checks the rules of Chrome's trace format: on one thread, complete events nest."""
    events = json.loads(path.read_text(), parse_float=Decimal)["traceEvents"]
    assert {event["ph"] for event in events} == {"M", "X"}
    slices = [event for event in events if event["ph"] == "X"]
    open_until = {}
    for event in slices:
        assert event["ts"] >= 0
        assert event["dur"] >= 0
        ends = open_until.setdefault((event["pid"], event["tid"]), [])
        while ends and ends[-1] <= event["ts"]:
            ends.pop()
        assert not ends or event["ts"] + event["dur"] <= ends[-1]
        ends.append(event["ts"] + event["dur"])
    return slices


@pytest.mark.parametrize("board", ["alveo-u55c", "ac701", "de10-nano"])
@pytest.mark.usefixtures("sim")
def test_the_trace_and_the_report_split_a_run_alike(told, job, tmp_path, board):
    trace = tmp_path / "trace.json"
    report, process = told("run", *job, "-d", f"sim:{board}", "--trace", trace)
    assert all(report[f"{stage}_seconds"] > 0 for stage in STAGES if stage != "send")
    link_seconds = report["send_seconds"] + report["wait_seconds"]
    assert link_seconds == pytest.approx(report["device_seconds"])
    assert 0 < report["busy_cycles"] + report["input_stall_cycles"] < report["cycles"]
    assert re.search(r"host's time \(measured\): allocate.*redo", process.stderr)
    assert re.search(r"link's time \(simulated\):.* wait", process.stderr)

    slices = read_slices(trace)
    call = next(event for event in slices if event["name"] == "run")
    assert call["cat"] == "measured and simulated"
    inside = [event for event in slices if 0 < event["ts"] - call["ts"] < call["dur"]]

    def total(name, source):
        chosen = [event for event in inside if event["name"] == name]
        assert {event["cat"] for event in chosen} == {source}
        return float(sum(event["dur"] for event in chosen)) / 1e6

    assert total("wait", "simulated") == pytest.approx(report["wait_seconds"], abs=1e-8)
    assert total("pack", "measured") == pytest.approx(report["pack_seconds"], abs=1e-8)
    busy_seconds = report["busy_cycles"] / report["clock_mhz"] / 1e6
    assert total("busy", "simulated") == pytest.approx(busy_seconds, abs=1e-8)
    last = [event for event in inside if event["name"] == "transfer"][-1]
    received = [event for event in inside if event["name"] == "receive"][-1]
    assert last["ts"] + last["dur"] <= received["ts"]


@pytest.mark.parametrize("device", ["cpu", "emu", "sim:alveo-u50?units=2"])
def test_fitting_and_training_are_traced(request, told, job, save, tmp_path, device):
    if device.startswith("sim"):
        request.getfixturevalue("sim")
    labels = save("labels", np.arange(3000) % 2)
    trace, model = tmp_path / "trace.json", tmp_path / "model.onnx"
    for name, *options in [
        ("kmeans", "-k", 3, "--max-iter", 2),
        ("train", "--labels", labels, "--epochs", 1, "-o", model),
    ]:
        report, _ = told(name, job[1], *options, "-d", device, "--trace", trace)
        expected = {name, "scan"} | ({"pack", "wait", "transfer"} if "sim" in device else set())
        assert expected <= {event["name"] for event in read_slices(trace)}
        assert report["scan_seconds"] > 0
        if "sim" not in device:
            rounding = 1e-12
            stages = sum(report[f"{stage}_seconds"] for stage in STAGES)
            assert 0 < stages <= report["seconds"] + rounding


def beats(path, prefix):
    """The words that a stream's rising edges moved, from a Value Change Dump."""
    head, changes = path.read_text().split("$enddefinitions $end")
    names = dict(re.findall(r"\$var wire \d+ (\S) (\w+)", head))
    values, words = {}, []
    for line in changes.split("\n"):
        if line == "1!" and values.get(f"{prefix}_tvalid") and values[f"{prefix}_tready"]:
            words += [] if values["rst"] else [values[f"{prefix}_tdata"]]
        elif line[:1] in ("0", "1", "b"):
            values[names[line[-1]]] = int(line[:-1].lstrip("b"), 2)
    return words


@pytest.mark.usefixtures("sim")
def test_waves_hold_every_byte_that_the_engine_moved(told, job, tmp_path):
    waves = tmp_path / "waves.vcd"
    report, _ = told("run", *job, "-d", "sim:ac701", "--waves", waves)
    sent, identifying = beats(waves, "s_axis"), 128
    assert sent[0] & 0xFFFFFFFF == int.from_bytes(b"GMIL", "little")
    assert 16 * len(sent) == report["bytes_to_device"] + identifying
    assert 16 * len(beats(waves, "m_axis")) == report["bytes_from_device"] + identifying


def test_waves_need_a_simulator(gatemill, job, tmp_path):
    files = "--waves", tmp_path / "w.vcd", "-o", tmp_path / "w.npy"
    assert "use a sim device" in gatemill("run", *job, *files, status=2).stderr
    assert not list(tmp_path.glob("*w.*"))


@pytest.mark.rig
@pytest.mark.usefixtures("sim")
def test_a_kernel_of_ones_own_is_measured(told, rng, tmp_path):
    device, data = f"sim:ac701?kernel={LOOPBACK}", rng.bytes(640)
    (tmp_path / "in").write_bytes(data)
    waves, trace = tmp_path / "waves.vcd", tmp_path / "trace.json"
    files = "-o", tmp_path / "out", "--waves", waves, "--trace", trace
    report, _ = told("stream", tmp_path / "in", "-d", device, *files)
    for prefix in ("s_axis", "m_axis"):
        words = beats(waves, prefix)
        assert b"".join(word.to_bytes(report["in_bytes"], "little") for word in words) == data
    assert {"stream", "wait"} <= {event["name"] for event in read_slices(trace)}
    report, _ = told("bench", "--raw", "-d", device, "--max-bytes", 1024)
    assert report["path"] == "a plain loopback"
    assert report["round_trip_min_seconds"] >= 100e-6


@pytest.mark.parametrize("board", ["alveo-u55c", "ac701", "de10-nano"])
@pytest.mark.usefixtures("sim")
def test_bench_stays_within_the_limits(told, tmp_path, board):
    plot = tmp_path / "bench.svg"
    report, process = told("bench", "-d", f"sim:{board}", "--max-bytes", 16384, "--plot", plot)
    times = [report[f"round_trip_{name}_seconds"] for name in ("limit", "min", "median", "p99")]
    assert times == sorted(times)
    assert (report["source"], report["board"]) == ("simulated", board)
    for point in report["transfers"] + report["writes"] + report["data_sets"]:
        assert 0 < point["bytes_a_second"] < point["limit_bytes_a_second"]
    pairs = itertools.pairwise(point["bytes_a_second"] for point in report["transfers"])
    assert all(smaller < larger for smaller, larger in pairs)
    assert [point["write_bytes"] for point in report["data_sets"]] == [
        784,
        46,
        3072,
        120,
        88,
        20000,
    ]
    assert "Covertype" in process.stdout
    assert "Covertype" in "".join(ElementTree.parse(plot).getroot().itertext())


def test_advise_keeps_a_light_job_on_the_cpu(told, job):
    report, process = told("advise", job[0], "--rows", 1, "--board", "ac701")
    assert (report["faster"], report["source"]) == ("cpu", "modelled")
    assert report["cpu_seconds"] < report["board_seconds"]
    assert process.stdout.startswith("Stay on the CPU")
    assert "made up" in process.stderr


def test_advise_offloads_a_heavy_job(told, rng, save):
    centroids = save("centroids", rng.integers(0, 16, (2048, 32)))
    rows = save("rows", rng.integers(0, 16, (500, 32), np.uint8))
    report, _ = told("advise", centroids, "--rows", "1e9", "--board", "alveo-u50", "--data", rows)
    one, most = report["by_units"][0], report["by_units"][-1]
    assert one["cycles"] == report["cycles"] == pytest.approx(1e9 / 8 * 256 * 4, rel=0.01)
    assert most["compute_seconds"] == pytest.approx(one["compute_seconds"] / 31, rel=0.01)
    is_ahead = report["board_seconds"] < report["cpu_seconds"]
    assert report["faster"] == ("board" if is_ahead else "cpu")
    assert is_ahead == (1 <= (report["break_even_rows"] or 2e9) <= 1e9)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--rows", 5], "name the board"),
        (["--board", "ac701"], "size of the job"),
        (["--board", "ac701", "--rows", 2.5], "whole number"),
        (["--board", "ac701", "--rows", "1e30"], "from 1 to"),
    ],
)
def test_advise_names_what_is_wrong(gatemill, job, options, words):
    assert words in gatemill("advise", job[0], *options, status=2).stderr
