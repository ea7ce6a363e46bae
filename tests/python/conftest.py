# SPDX-License-Identifier: Apache-2.0
"""Fixtures for the tests of the Python package."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BUILD = ROOT / os.environ.get("GATEMILL_BUILD", "build")

# A sanitizer's library can be loaded only into a program that started with its runtime.
IS_SANITIZED = "-fsanitize" in (BUILD / "CMakeCache.txt").read_text()
if IS_SANITIZED and "asan" not in os.environ.get("LD_PRELOAD", ""):
    collect_ignore_glob = ["test_*.py"]


@pytest.fixture(autouse=True)
def _environment(monkeypatch):
    monkeypatch.delenv("GATEMILL_DEVICE", raising=False)
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"))


@pytest.fixture(scope="session")
def sim():
    """The URI of a simulated board."""
    if not (BUILD / "libgatemill-sim-alveo.so").exists():
        pytest.skip("the simulator was not built")
    return "sim"


@pytest.fixture(params=["cpu", "emu", "sim"])
def device(request):
    return request.getfixturevalue("sim") if request.param == "sim" else request.param


@pytest.fixture
def blobs(rng):
    """Rows around five centres, and the centre of each."""
    labels = rng.integers(5, size=1500)
    return rng.normal(scale=3, size=(5, 6))[labels] + rng.normal(size=(1500, 6)), labels


@pytest.fixture
def python():
    """Runs code in a new interpreter, and returns what it printed."""

    def call(code, *arguments):
        words = [sys.executable, "-c", code, *map(str, arguments)]
        return subprocess.check_output(words, text=True, timeout=300)

    return call
