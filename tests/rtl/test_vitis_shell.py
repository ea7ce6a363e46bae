# SPDX-License-Identifier: Apache-2.0
"""The Vitis shell under Icarus against others' bus models, and under Yosys for its logic depth."""

import os

import pytest
from test_engine_rtl import RTL, icarus
from test_logic_depth import assert_shallow

SOURCES = sorted(
    [*RTL.glob("common/*.sv"), *RTL.glob("shell/gm_dma*.sv"), *RTL.glob("shell/gm_vitis_*.sv")],
    key=lambda path: (not path.stem.endswith("_pkg"), path),
)


@pytest.mark.filterwarnings("ignore:Python runners")
def test_cocotbext_axi_passes_with_random_stalls(tmp_path):
    from cocotb.runner import get_results, get_runner

    runner = get_runner("icarus")
    design = {"hdl_toplevel": "gm_vitis_shell", "build_dir": tmp_path}
    runner.build(sources=SOURCES, timescale=("1ns", "1ns"), **design)
    results = runner.test("vitis_bench", seed=os.environ.get("GATEMILL_SEED", "1"), **design)
    assert get_results(results) == (7, 0)


@pytest.mark.parametrize(
    ("setting", "rule"),
    [
        ("DATA_BITS=64", "DATA_BITS_must_be"),
        ("BURST_BEATS=24", "BURST_BEATS_must_be"),
        ("WRITE_BEATS=16", "WRITE_BEATS_must_be"),
        ("READS=48", "READS_must_be"),
    ],
)
def test_a_bad_parameter_of_the_dma_is_refused_by_its_rule(setting, rule, tmp_path):
    built = icarus(tmp_path, "-s", "gm_dma", f"-Pgm_dma.{setting}", *SOURCES)
    assert built.returncode != 0
    assert rule in built.stderr


@pytest.mark.rig
def test_no_path_is_deeper_than_four_luts(tmp_path):
    assert_shallow(tmp_path, SOURCES, "gm_vitis_shell")
