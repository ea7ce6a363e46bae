# SPDX-License-Identifier: Apache-2.0
"""Writing circuits with the command, and running them in others' tools."""

import ctypes
import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

# A host program in little: it knows the circuit only by its two C files.
HOST = """#include "model.c"
#include "model_io.h"
int answer(const double *row, double *results) {
    model_input in;
    model_output out;
    int misfits = model_pack(row, in.bytes);
    model(&in, &out, 1);
    model_unpack(out.bytes, results);
    return 2 * !!misfits + out.bytes[MODEL_OUTPUT_BYTES];
}
"""
STRICT_C = ["-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]


def tool(*words, cwd, fails=False, **options):
    """Runs a program in a folder, and returns all that it printed."""
    if not shutil.which(words[0]) and "/" not in str(words[0]):
        assert not os.environ.get("CI"), f"{words[0]} is not installed"
        pytest.skip(f"{words[0]} is not installed")
    done = subprocess.run(
        words, cwd=cwd, capture_output=True, text=True, timeout=600, check=False, **options
    )
    printed = done.stdout + done.stderr
    assert (done.returncode != 0) == fails, printed[:3000]
    return printed


class Circuit(NamedTuple):
    folder: Path
    report: dict
    printed: str

    @property
    def manifest(self):
        return json.loads((self.folder / "model.json").read_text())

    def run_bench(self, fails=False):
        """In Icarus, GHDL or gcc, none of which may warn."""
        language, top = self.manifest["language"], self.manifest["name"] + "_tb"
        build, run = {
            "verilog": ("iverilog -g2005 -Wall -o bench model_tb.v model.v", "vvp bench"),
            "vhdl": ("ghdl -a --std=93 model.vhd model_tb.vhd", f"ghdl --elab-run --std=93 {top}"),
            "c": (f"gcc {' '.join(STRICT_C)} -o bench model_tb.c model.c", "./bench"),
        }[language]
        assert tool(*build.split(), cwd=self.folder) == ""
        printed = tool(*run.split(), cwd=self.folder, fails=fails)
        assert ("FAIL" if fails else "PASS") in printed
        assert "warning" not in printed.lower()

    def lint(self):
        assert tool("verilator", "--lint-only", "-Wall", "model.v", cwd=self.folder) == ""

    def answer(self, rows):
        """A C circuit's results, and for each row 1 for tuser plus 2 if it did not fit."""
        library = self.folder / "host.so"
        words = ["gcc", *STRICT_C, "-shared", "-fPIC", "-I.", "-xc", "-", "-o", library, "-lm"]
        if not library.exists():
            tool(*words, cwd=self.folder, input=HOST)
        call = ctypes.CDLL(str(library)).answer
        rows = np.ascontiguousarray(rows, np.float64)
        results = np.empty((len(rows), len(self.manifest["outputs"])))
        flags = [call(row.ctypes, result.ctypes) for row, result in zip(rows, results, strict=True)]
        return results, np.array(flags)
