# SPDX-License-Identifier: Apache-2.0
"""The ports of the FIFO shells and the engine against others' bus models, and in other tools."""

import os
import shlex
import subprocess

import numpy as np
import pytest
from cocotb.runner import get_results, get_runner
from formal import Design
from test_engine_rtl import ENGINE, RTL, icarus

pytestmark = pytest.mark.rig

COMMON = [RTL / "common" / "gm_credits.sv", RTL / "common" / "gm_fifo.sv"]
SOURCES = {
    "gm_xillybus_shell": [*COMMON, RTL / "shell" / "gm_xillybus_shell.sv"],
    "gm_xdma_shell": [*sorted(RTL.glob("shell/gm_xdma_*.sv")), *COMMON],
    "gm_engine": ENGINE,
}
SHELLS = ["gm_xillybus_shell", "gm_xdma_shell"]


def simulate(top, parameters, folder, **variables):
    runner = get_runner("icarus")
    runner.build(
        verilog_sources=SOURCES[top],
        includes=[RTL / "engine"],
        hdl_toplevel=top,
        parameters=parameters,
        build_dir=folder,
        timescale=("1ns", "1ns"),
    )
    results = runner.test(
        "stream_benches",
        top,
        testcase=top.removeprefix("gm_"),
        seed=os.environ.get("GATEMILL_SEED", "1"),
        extra_env=variables,
    )
    assert get_results(results) == (1, 0)


@pytest.mark.parametrize(
    ("top", "parameters"),
    [
        ("gm_xillybus_shell", {"STREAM_BITS": 128}),
        ("gm_xillybus_shell", {"STREAM_BITS": 64}),
        ("gm_xdma_shell", {"STREAM_BITS": 128}),
        ("gm_xdma_shell", {"STREAM_BITS": 64, "PASSES_LAST": 1}),
    ],
    ids=["xillybus-128", "xillybus-64", "xdma-128", "xdma-64-last"],
)
def test_a_shell_lints_and_loses_nothing_under_stalls(top, parameters, tmp_path):
    settings = [f"-G{name}={value}" for name, value in parameters.items()]
    lint = ["verilator", "--lint-only", "-Wall", "--top-module", top, *settings, *SOURCES[top]]
    subprocess.run(lint, check=True)
    simulate(top, parameters, tmp_path)


@pytest.mark.parametrize(("job", "bits"), [("kmeans", 64), ("network", 128)])
def test_the_engine_gives_emus_answer_under_stalls(job, bits, build, run, save, rng, tmp_path):
    if job == "kmeans":
        model, emit = save("centroids", rng.normal(size=(11, 5))), "labels"
        rows = save("rows", rng.normal(size=(150, 5)))
    else:
        model, emit = RTL.parent / "tests" / "import" / "models" / "classifier.onnx", "values"
        rows = save("rows", rng.normal(size=(30, 6)))
    arguments = [model, rows, "--emit", emit]
    command = [build / "gatemill", "run", *arguments, "-d", "xillybus:./up,./down", "-o", "out.npy"]
    os.mkfifo(tmp_path / "up")
    os.mkfifo(tmp_path / "down")
    shape = {"LANES": 1, "STREAM_BITS": bits, "DSP48E2_CASCADE": 0}
    simulate("gm_engine", shape, tmp_path, COMMAND=f"{shlex.join(map(str, command))} --timeout 300")
    assert np.array_equal(np.load(tmp_path / "out.npy"), run(*arguments, "-d", "emu").outputs)


@pytest.mark.parametrize("top", SHELLS)
def test_yosys_puts_a_shells_fifos_in_small_rams(top, tmp_path):
    cells = Design(top, {}, tmp_path).xilinx_cells()
    assert cells["RAM32M"] > 0
    assert cells["FDRE"] < 500


@pytest.mark.parametrize("top", SHELLS)
def test_a_bad_width_is_refused_by_its_rule(top, tmp_path):
    built = icarus(tmp_path, "-s", top, f"-P{top}.STREAM_BITS=96", *SOURCES[top])
    assert built.returncode != 0
    assert "STREAM_BITS_must_be" in built.stderr
