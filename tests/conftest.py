# SPDX-License-Identifier: Apache-2.0
"""Fixtures for every Python test."""

import json
import os
import signal
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parent.parent

# A shell's background job ignores Ctrl-C, and so would every program that the tests start.
signal.signal(signal.SIGINT, signal.default_int_handler)


class Run(NamedTuple):
    outputs: np.ndarray
    report: dict
    summary: str


@pytest.fixture(scope="session")
def build():
    """The build folder: $GATEMILL_BUILD, or build/."""
    return ROOT / os.environ.get("GATEMILL_BUILD", "build")


@pytest.fixture(scope="session")
def corpus():
    """The folder of real models and tables, which is no part of the repository."""
    folder = ROOT.parent / "shared" / "corpus"
    if not folder.is_dir():
        pytest.skip(f"there is no corpus at {folder}")
    return folder


@pytest.fixture
def rng():
    """Random numbers from $GATEMILL_SEED, or 1."""
    seed = int(os.environ.get("GATEMILL_SEED", "1"))
    print(f"seed {seed}")
    return np.random.default_rng(seed)


@pytest.fixture(scope="session")
def gatemill(build):
    """Runs the command, asserts its exit status, and returns the completed process.

    `status=None` accepts any status, `env` adds variables, and other keywords go to subprocess.run.
    """

    def call(*arguments, status=0, env=None, **options):
        inherited = {name: value for name, value in os.environ.items() if name != "GATEMILL_DEVICE"}
        defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        process = subprocess.run(
            [build / "gatemill", *map(str, arguments)],
            env=inherited | (env or {}),
            check=False,
            **(defaults | {"timeout": 600} | options),
        )
        assert status in (None, process.returncode), process.stderr
        return process

    return call


@pytest.fixture
def save(tmp_path):
    """Saves an array as NAME.npy in the test's folder, and returns the path."""

    def call(name, array):
        path = tmp_path / f"{name}.npy"
        np.save(path, array)
        return path

    return call


@pytest.fixture
def run(gatemill, save, tmp_path):
    """`gatemill run MODEL DATA OPTION...` as (outputs, report, summary).

    An array in place of any argument, be it centroids, rows or labels, is passed as a file.
    """

    def call(*arguments, **options):
        words = [
            save(f"argument{index}", word) if isinstance(word, np.ndarray) else word
            for index, word in enumerate(arguments)
        ]
        outputs, report = tmp_path / "run_outputs.npy", tmp_path / "run_report.json"
        process = gatemill("run", *words, "-o", outputs, "--report", report, **options)
        return Run(np.load(outputs), json.loads(report.read_text()), process.stderr)

    return call
