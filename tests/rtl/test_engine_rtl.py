# SPDX-License-Identifier: Apache-2.0
"""What the C tests cannot see of the engine's RTL: its vendor primitive and parameter checks."""

import os
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
RTL = HERE.parents[1] / "rtl"
PACKAGES = sorted(RTL.glob("engine/*_pkg.sv"))
ENGINE = PACKAGES + sorted({*RTL.glob("common/*.sv"), *RTL.glob("engine/*.sv")} - {*PACKAGES})


def icarus(folder, *arguments):
    command = ["iverilog", "-g2012", "-I", RTL / "engine", "-o", folder / "design.vvp", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("model", ["own", "AMD's"])
def test_the_dsp_cascade_equals_its_plain_twin(model, tmp_path):
    slices = [HERE / "dsp48e2_model.sv"]
    if model != "own":
        if "XILINX_UNISIM" not in os.environ:
            pytest.skip("set XILINX_UNISIM to the folder of AMD's glbl.v and unisims/")
        library = Path(os.environ["XILINX_UNISIM"])
        slices = ["-s", "glbl", library / "glbl.v", library / "unisims" / "DSP48E2.v"]
    built = icarus(tmp_path, "-s", "dot_twins", *slices, *ENGINE, HERE / "dot_twins.sv")
    assert built.returncode == 0, built.stderr
    assert "1000 cycles agree" in subprocess.check_output(
        ["vvp", tmp_path / "design.vvp"], text=True
    )


@pytest.mark.parametrize(
    ("setting", "rule"),
    [
        ("LANES=3", "LANES_must_be"),
        ("STREAM_BITS=1024", "STREAM_BITS_must_be"),
        ("ROW_WORDS=1000", "memory_sizes_must_be"),
        ("TABLE_SLOTS=16", "TABLE_SLOTS_must_be"),
    ],
)
def test_a_bad_parameter_is_refused_by_its_rule(setting, rule, tmp_path):
    built = icarus(tmp_path, "-s", "gm_engine", f"-Pgm_engine.{setting}", *ENGINE)
    assert built.returncode != 0
    assert rule in built.stderr
