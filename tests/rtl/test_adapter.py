# SPDX-License-Identifier: Apache-2.0
"""gm_adapter against cocotbext-axi's models with random stalls, and its proof."""

import os
import subprocess

import pytest
from cocotb.runner import get_results, get_runner
from formal import Design
from test_engine_rtl import RTL, icarus

pytestmark = pytest.mark.rig

SOURCES = [RTL / "shell/gm_frame_pkg.sv", *sorted(RTL.glob("shell/gm_adapter*.sv"))]
SOURCES += [RTL / "common/gm_credits.sv", RTL / "common/gm_fifo.sv"]
SMALL = {"STREAM_BITS": 64, "COUNT_BITS": 2, "PATIENCE_BITS": 1, "BRIEF_BITS": 0}
SMALL |= {"FIFO_ADDRESS_BITS": 2}
NARROW_IN = SMALL | {"IN_BITS": 32, "OUT_BITS": 72}
WIDE_IN = SMALL | {"IN_BITS": 72, "OUT_BITS": 32}


def adapter(parameters, folder):
    """Without the FIFO's own properties, which test_formal.py proves."""
    design = Design("gm_adapter", parameters, folder)
    for module in ("gm_fifo", "gm_credits"):
        design = design.with_fault(module, "`ifdef FORMAL", "`ifdef PROVED_ELSEWHERE")
    return design


@pytest.mark.parametrize(
    ("stream", "in_bytes", "out_bytes"), [(128, 3, 37), (64, 20, 1), (512, 64, 5), (32, 1, 4)]
)
def test_records_pass_exactly_under_stalls(stream, in_bytes, out_bytes, tmp_path):
    widths = {"STREAM_BITS": stream, "IN_BITS": 8 * in_bytes, "OUT_BITS": 8 * out_bytes}
    settings = [f"-G{name}={value}" for name, value in widths.items()]
    lint = ["verilator", "--lint-only", "-Wall", "--top-module", "gm_adapter", *settings, *SOURCES]
    subprocess.run(lint, check=True)
    runner = get_runner("icarus")
    runner.build(
        verilog_sources=SOURCES,
        hdl_toplevel="gm_adapter",
        parameters=widths | {"PATIENCE_BITS": 3, "BRIEF_BITS": 2},
        build_dir=tmp_path,
        timescale=("1ns", "1ns"),
    )
    results = runner.test("adapter_bench", "gm_adapter", seed=os.environ.get("GATEMILL_SEED", "1"))
    assert get_results(results) == (1, 0)


@pytest.mark.parametrize("parameters", [NARROW_IN, WIDE_IN], ids=["narrow in", "wide in"])
def test_properties_hold_and_data_flows(parameters, tmp_path):
    design = adapter(parameters, tmp_path)
    assert design.broken_assertions() == []
    assert design.unreached_covers() == []


@pytest.mark.parametrize(
    ("module", "right", "wrong"),
    [
        ("gm_adapter", "has_word && sends_any && is_free", "has_word && is_free"),
        ("gm_adapter", "is_in_place_q ? RUN : PAD", "RUN"),
        ("gm_adapter", "send_words_q == 0 && reply_words_q == 0", "send_words_q == 0"),
        ("gm_adapter_in", "if (restart_i) step_q <= '0;", ""),
    ],
)
def test_a_fault_breaks_a_property(module, right, wrong, tmp_path):
    design = adapter(NARROW_IN, tmp_path)
    assert design.with_fault(module, right, wrong).broken_assertions()


def test_a_width_of_part_bytes_is_refused_by_its_rule(tmp_path):
    built = icarus(tmp_path, "-s", "gm_adapter", "-Pgm_adapter.IN_BITS=12", *SOURCES)
    assert built.returncode != 0
    assert "must_be_whole_bytes" in built.stderr
