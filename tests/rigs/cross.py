# SPDX-License-Identifier: Apache-2.0
"""The cross builds that the ARM rigs share. build/armhf is also what `make arm` fills."""

import fcntl
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]


def cross_build(architecture, *targets):
    """Brings the targets, or everything, up to date with the tests on, and returns the folder."""
    folder = ROOT / "build" / architecture
    toolchain = ROOT / "cmake" / "toolchains" / f"{architecture}.cmake"
    options = ["-DGATEMILL_SIM=0", "-DGATEMILL_TESTS=1", "-DGATEMILL_WERROR=1"]
    configure = ["cmake", "-S", ROOT, "-B", folder, "-GNinja", "--toolchain", toolchain, *options]
    with toolchain.open() as lock:  # rigs run side by side
        fcntl.flock(lock, fcntl.LOCK_EX)
        subprocess.run(configure, check=True)
        subprocess.run(["cmake", "--build", folder, "--target", *(targets or ["all"])], check=True)
    return folder
