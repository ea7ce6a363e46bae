# SPDX-License-Identifier: Apache-2.0
"""Fixtures for the importers' tests."""

import os
import re

import pytest


@pytest.fixture(scope="session")
def devices(gatemill):
    """With `sim` where the build has the simulator."""
    has_simulator = re.search(r"sim:alveo-u55c +ready", gatemill("devices").stdout)
    return ["cpu", "emu", "sim"] if has_simulator else ["cpu", "emu"]


@pytest.fixture(scope="session")
def require():
    """Skips a test whose Debian package is missing; in CI, fails it."""

    def call(is_there, package):
        if not is_there:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{package} is not installed")

    return call
