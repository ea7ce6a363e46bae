# SPDX-License-Identifier: Apache-2.0
"""The Avalon shell: against cocotb-bus's models, under the prover, and through Yosys."""

import os
import re
import shutil
import subprocess
import warnings
from pathlib import Path

import pytest
from formal import Design, find_yosys

with warnings.catch_warnings(action="ignore"):  # it calls itself experimental
    from cocotb.runner import get_results, get_runner

HERE = Path(__file__).resolve().parent
RTL = HERE.parents[1] / "rtl"
SOURCES = sorted(
    [*RTL.glob("common/*.sv"), *RTL.glob("shell/gm_dma*.sv"), *RTL.glob("shell/gm_avalon_*.sv")],
    key=lambda path: (not path.stem.endswith("_pkg"), path),
)
SMALL = {"gm_avalon_port": {"ADDRESS_BITS": 2, "COUNT_BITS": 2}, "gm_avalon_control": {}}
FAULTS = [
    ("gm_avalon_port", " && !(avm_read && avm_waitrequest)", ""),
    ("gm_avalon_port", " && !reads;", ";"),
    ("gm_avalon_port", "avm_read && write_data_valid_i;", "1'b0;"),
    ("gm_avalon_port", "unconfirmed_o <= 1'b1;", ""),
    ("gm_avalon_port", "checks ? written_q : ", ""),
    ("gm_avalon_port", "avm_readdatavalid && !checking_q", "avm_readdatavalid"),
    ("gm_avalon_control", " && !start_o && !abort_o", " && !start_o"),
    ("gm_avalon_control", " && !start_o && !abort_o", " && !abort_o"),
    ("gm_avalon_control", "end else if (settled)", "end if (settled)"),
    ("gm_avalon_control", "jobs_q[0] ? odd_bytes_q", "asked_jobs_q[0] ? odd_bytes_q"),
]


def test_the_ports_work_with_cocotb_buss_models(tmp_path):
    runner = get_runner("icarus")
    where = {"hdl_toplevel": "avalon_bench", "build_dir": tmp_path}
    runner.build(sources=[*SOURCES, HERE / "avalon_bench.sv"], timescale=("1ns", "1ns"), **where)
    results = runner.test("avalon_bench", seed=os.environ.get("GATEMILL_SEED", "1"), **where)
    assert get_results(results) == (3, 0)


@pytest.mark.rig
@pytest.mark.parametrize("top", SMALL)
def test_properties_hold_and_jobs_end(top, tmp_path):
    design = Design(top, SMALL[top], tmp_path)
    assert design.broken_assertions() == []
    assert design.unreached_covers() == []


@pytest.mark.rig
@pytest.mark.parametrize(("top", "right", "wrong"), FAULTS)
def test_a_fault_breaks_a_property(top, right, wrong, tmp_path):
    assert Design(top, SMALL[top], tmp_path).with_fault(top, right, wrong).broken_assertions()


@pytest.mark.rig
def test_yosys_finds_no_latch_and_infers_the_queues(tmp_path):
    names = [Path(shutil.copy(source, tmp_path)).name for source in SOURCES]
    script = "synth -flatten -top gm_avalon_shell -run :fine; check -assert; tee -o cells stat"
    subprocess.run([find_yosys(), "-q", "-p", script, *names], cwd=tmp_path, check=True)
    cells = (tmp_path / "cells").read_text()
    assert "latch" not in cells
    assert re.search(r"\b4 +\$mem_v2", cells), cells
