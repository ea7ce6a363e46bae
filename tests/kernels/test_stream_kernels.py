# SPDX-License-Identifier: Apache-2.0
"""Stream kernels as users meet them: `gatemill stream`, `new`, `project --kernel`, the examples."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
LOOPBACK, PERCEPTRON = ROOT / "examples/loopback", ROOT / "examples/perceptron"
VHDL = """
library ieee; use ieee.std_logic_1164.all; use ieee.numeric_std.all;
entity Negate is port (
  clk, rst, s_axis_tvalid, m_axis_tready : in std_logic;
  s_axis_tready, m_axis_tvalid : out std_logic;
  s_axis_tdata : in std_logic_vector(7 downto 0); m_axis_tdata : out std_logic_vector(7 downto 0));
end;
architecture rtl of Negate is begin
  s_axis_tready <= m_axis_tready; m_axis_tvalid <= s_axis_tvalid;
  m_axis_tdata <= std_logic_vector(0 - unsigned(s_axis_tdata));
end;
"""


def execute(*words, **options):
    process = subprocess.run(words, capture_output=True, text=True, check=False, **options)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


@pytest.fixture
def sim(build):
    if not (build / "libgatemill-sim-fifo.so").exists():
        pytest.skip("this build has no simulator")
    return lambda kernel, board="ac701": f"sim:{board}?kernel={kernel}"


@pytest.fixture
def stream(gatemill, tmp_path):
    """The reply, or with a status the message."""

    def call(device, data, *options, status=0):
        source, target = tmp_path / "in.bin", tmp_path / "out.bin"
        source.write_bytes(bytes(data))
        target.unlink(missing_ok=True)
        process = gatemill("stream", source, "-o", target, "-d", device, *options, status=status)
        assert target.exists() == (status == 0)
        return process.stderr if status else target.read_bytes()

    return call


@pytest.mark.parametrize(
    ("peer", "options", "wanted"),
    [
        ("cat", [], lambda data: data),
        ("stdbuf -o0 tr -d '\\0'", ["--wait", 1], lambda data: data.replace(b"\0", b"")),
        ("cat", ["--reply-bytes", 5], lambda data: data[:5]),
        ("head -c 9; cat >/dev/null", [], None),
    ],
    ids=["echo", "filter", "sized", "closes early"],
)
def test_a_design_that_knows_no_frames(peer, options, wanted, stream, rng, tmp_path):
    os.mkfifo(tmp_path / "up")
    os.mkfifo(tmp_path / "down")
    data = rng.bytes(5_000_003 if peer == "cat" else 20_001)
    device = f"xillybus:{tmp_path}/up,{tmp_path}/down"
    script = f"exec >up <down; {peer.replace('; ', '; exec >&-; ')}"
    with subprocess.Popen(script, shell=True, cwd=tmp_path) as process:
        try:
            if wanted:
                assert stream(device, data, *options) == wanted(data)
            else:
                assert "ended after 9 bytes" in stream(device, data, status=1)
        finally:
            process.kill()


def test_the_loopback_example_is_exact(sim, stream, rng, tmp_path):
    for size in (0, 1, 30_001):
        data = rng.bytes(size)
        assert stream(sim(LOOPBACK), data, "--report", tmp_path / "report.json") == data
    report = json.loads((tmp_path / "report.json").read_text())
    assert (report["source"], report["bytes_from_device"]) == ("simulated", size)
    assert "gave nothing" in stream(
        sim(LOOPBACK), b"abc", "--reply-bytes", 4, "--timeout", 0.002, status=1
    )


def test_the_perceptron_example_follows_the_published_rule(sim, stream, build, rng):
    rows = np.column_stack([np.ones(40), rng.normal(size=(40, 2)), rng.integers(2, size=40)])
    weights, wanted = np.zeros(3), [0.0]
    for batch in rows.reshape(-1, 2, 4):
        x = np.column_stack([batch[:, 1:3], np.ones(2)])
        output = 1 / (1 + np.exp(-x @ weights))
        error = output - batch[:, 3]
        weights -= 0.5 * (error * output * (1 - output)) @ x / 2
        wanted += [np.mean(error**2 / 2)] * 2
    wanted = [*wanted[:40], 1 / (1 + np.exp(-weights @ [2, 3, 1])), 0, 0.5]
    requests = np.vstack([rows, [0, 2, 3, 0], [2, 0, 0, 0], [0, 2, 3, 0]]).tobytes()
    assert np.frombuffer(stream(sim(PERCEPTRON), requests)) == pytest.approx(wanted, rel=1e-12)
    assert "whole records of 32" in stream(sim(PERCEPTRON), requests[:-1], status=1)
    assert "0 OR 1 = 0.98" in execute(build / "examples/perceptron", sim(PERCEPTRON))


def test_vhdl_runs(sim, stream, tmp_path):
    (tmp_path / "negate.vhd").write_text(VHDL)
    assert stream(sim(tmp_path / "negate.vhd"), [0, 1, 200]) == bytes([0, 255, 56])


@pytest.mark.parametrize("language", ["verilog", "c"])
def test_a_new_kernel_passes_its_test(language, sim, gatemill, tmp_path):
    gatemill("new", tmp_path / "mine", "--lang", language)
    assert "PASSED" in execute("make", "-C", tmp_path / "mine", "test", f"DEVICE={sim('.')}")


@pytest.mark.parametrize("language", ["verilog", "vhdl", "c"])
def test_a_models_circuit_gives_its_vectors(language, sim, stream, gatemill, save, rng, tmp_path):
    model, folder = ROOT / "tests/import/models/classifier.onnx", tmp_path / "circuit"
    rows = save("rows", rng.normal(size=(200, 6)))
    gatemill("hdl", model, "--calibrate", rows, "-o", folder, "--lang", language)

    def vectors(name):
        lines = (folder / name).read_text().split()
        return b"".join(bytes.fromhex(line)[::-1] for line in lines)

    assert stream(sim(folder), vectors("inputs.hex")) == vectors("outputs.hex")
    gatemill("project", "--board", "alveo-u50", "--kernel", folder, "-o", tmp_path / "project")
    if language == "c":
        execute("cc", "-fsyntax-only", tmp_path / "project/hls/gm_hls_kernel.c")


def test_wrong_ports_are_named(sim, stream, tmp_path):
    text = (LOOPBACK / "loopback.v").read_text().replace("rst", "reset")
    text = text.replace("[8*BYTES-1:0] s_axis_tdata", "[11:0] s_axis_tdata")
    (tmp_path / "wrong.v").write_text(text)
    message = stream(sim(tmp_path / "wrong.v"), b"", status=1)
    for words in ("input rst is missing", "s_axis_tdata has 12 bits", "nothing for reset"):
        assert words in message


@pytest.mark.parametrize(
    ("options", "top"),
    [
        (["--board", "ac701", "--link", "xdma"], "gm_own_kernel"),
        (["--board", "alveo-u55c"], "gatemill"),
        (["--board", "de10-nano"], "gatemill"),
    ],
    ids=["ac701", "alveo", "de10"],
)
def test_a_project_holds_the_kernel_and_no_engine(options, top, gatemill, tmp_path):
    gatemill("project", *options, "--kernel", LOOPBACK, "-o", tmp_path / "project")
    files = sorted((tmp_path / "project/rtl").iterdir())
    assert "gm_engine.sv" not in [path.name for path in files]
    execute("verilator", "--lint-only", "--top-module", top, *files)


def test_what_a_kernel_displays_stays_out_of_its_results(gatemill, sim, tmp_path):
    source = (LOOPBACK / "loopback.v").read_text()
    (tmp_path / "talker.v").write_text(
        source.replace("endmodule", 'initial $display("hi"); endmodule')
    )
    (tmp_path / "in.txt").write_text("abc")
    process = gatemill("stream", tmp_path / "in.txt", "-d", sim(tmp_path / "talker.v"), "--quiet")
    assert (process.stdout, process.stderr) == ("abc", "hi\n")
