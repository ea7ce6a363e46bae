# SPDX-License-Identifier: Apache-2.0
"""The C tests, cross-built for 32-bit and 64-bit ARM and run under qemu-user."""

import os
import re
import subprocess

import pytest
from cross import ROOT, cross_build

KERNELS = [f"cpu_{path.stem.removeprefix('test_')}" for path in ROOT.glob("tests/cpu/test_*.c")]
KERNELS += ["api_devices"]
VECTOR_OPERAND = re.compile(r"\bq\d+, q\d+|\bv\d+\.(16b|8h|4s|2d)\b")


def functions_that_ran_vectors(logs):
    """QEMU logs each block of code when it first comes to run it, under its function's name."""
    blocks = (block for log in logs for block in log.read_text().split("IN: ")[1:])
    return {block.partition("\n")[0] for block in blocks if VECTOR_OPERAND.search(block)}


def ctest(folder, *selection, env=None):
    jobs = str(len(os.sched_getaffinity(0)))
    options = ["--output-on-failure", "--no-tests=error", "-j", jobs]
    subprocess.run(["ctest", "--test-dir", folder, *options, *selection], env=env, check=True)


@pytest.mark.rig
@pytest.mark.parametrize("architecture", ["armhf", "arm64"])
def test_the_kernels_pass_and_neon_runs(architecture, tmp_path):
    folder = cross_build(architecture, "gatemill_command", *(f"test_{name}" for name in KERNELS))
    log = {"QEMU_LOG": "in_asm", "QEMU_LOG_FILENAME": f"{tmp_path}/%d.log"}
    ctest(folder, "-R", "|".join(KERNELS), env=os.environ | log)

    ran = functions_that_ran_vectors(tmp_path.glob("*.log"))
    kernels = sorted(name for name in ran if name.endswith("_neon"))
    print("NEON ran in:", *kernels)
    assert kernels


@pytest.mark.rig
def test_the_other_c_tests_pass_on_32_bits():
    """Outside its kernels, 64-bit ARM differs from x86-64 only as 32-bit ARM does too."""
    ctest(cross_build("armhf"), "-E", "|".join(KERNELS))
