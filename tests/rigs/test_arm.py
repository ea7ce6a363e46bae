# SPDX-License-Identifier: Apache-2.0
"""Everything cross-built for 32-bit and 64-bit ARM, and the C tests run under qemu-user."""

import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
VECTOR_OPERAND = re.compile(r"\bq\d+, q\d+|\bv\d+\.(16b|8h|4s|2d)\b")


def functions_that_ran_vectors(logs):
    """QEMU logs each block of code when it first comes to run it, under its function's name."""
    blocks = (block for log in logs for block in log.read_text().split("IN: ")[1:])
    return {block.partition("\n")[0] for block in blocks if VECTOR_OPERAND.search(block)}


@pytest.mark.rig
@pytest.mark.parametrize("architecture", ["armhf", "arm64"])
def test_c_tests_pass_and_neon_runs(architecture, tmp_path):
    folder = ROOT / "build" / architecture
    toolchain = ROOT / "cmake" / "toolchains" / f"{architecture}.cmake"
    options = ["-DGATEMILL_SIM=0", "-DGATEMILL_TESTS=1", "-DGATEMILL_WERROR=1"]
    subprocess.run(
        ["cmake", "-S", ROOT, "-B", folder, "-GNinja", "--toolchain", toolchain, *options],
        check=True,
    )
    subprocess.run(["cmake", "--build", folder], check=True)

    jobs = str(len(os.sched_getaffinity(0)))
    subprocess.run(
        ["ctest", "--test-dir", folder, "--output-on-failure", "--no-tests=error", "-j", jobs],
        env=os.environ | {"QEMU_LOG": "in_asm", "QEMU_LOG_FILENAME": f"{tmp_path}/%d.log"},
        check=True,
    )

    ran = functions_that_ran_vectors(tmp_path.glob("*.log"))
    kernels = sorted(name for name in ran if name.endswith("_neon"))
    print("NEON ran in:", *kernels)
    assert kernels
