# SPDX-License-Identifier: Apache-2.0
"""Fixtures for the importers' tests."""

import os

import pytest


@pytest.fixture(scope="session")
def devices(build):
    """With `sim` where the build has the simulator."""
    return ["cpu", "emu"] + ["sim"] * any(build.glob("libgatemill-sim-alveo*.so"))


@pytest.fixture(scope="session")
def require():
    """Skips a test whose Debian package is missing; in CI, fails it."""

    def call(is_there, package):
        if not is_there:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{package} is not installed")

    return call
