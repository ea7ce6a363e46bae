# SPDX-License-Identifier: Apache-2.0
"""An installed copy serves the C example and the command, with no help from the checkout."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "classify.c"
CMAKE_PROJECT = """
cmake_minimum_required(VERSION 3.20)
project(user C)
find_package(gatemill 0.1 REQUIRED)
add_executable(classify classify.c)
target_link_libraries(classify gatemill::gatemill)
"""
WAYS_TO_BUILD = {
    "pkg-config": "cc classify.c $(pkg-config --cflags --libs gatemill) -o classify",
    "cmake": "cmake -G Ninja . && cmake --build .",
}


@pytest.fixture(scope="module")
def prefix(build, tmp_path_factory):
    """Installed in one place and then moved, as a package is."""
    folder = tmp_path_factory.mktemp("install")
    subprocess.run(["cmake", "--install", build, "--prefix", folder / "first"], check=True)
    return (folder / "first").rename(folder / "moved")


@pytest.fixture
def assert_finds_nearest(build, rng, save):
    """Runs `command(centroids, rows, device)` on each device that was built."""
    centroids, rows = rng.normal(size=(5, 7)), rng.normal(size=(200, 7))
    nearest = ((rows[:, None] - centroids) ** 2).sum(axis=2).argmin(axis=1)
    has_simulator = any(build.glob("libgatemill-sim-*.so"))

    def call(command):
        for device in ["cpu", "emu"] + ["sim"] * has_simulator:
            words = command(save("centroids", centroids), save("rows", rows), device)
            printed = subprocess.check_output(words, env={}, text=True)
            assert np.array_equal(np.array(printed.split(), int), nearest)

    return call


def assert_loads_from(prefix, program):
    assert f"=> {prefix}/" in subprocess.check_output(["ldd", program], text=True)


@pytest.mark.parametrize("way", WAYS_TO_BUILD)
def test_example_builds_against_it(way, prefix, assert_finds_nearest, tmp_path):
    shutil.copy(EXAMPLE, tmp_path)
    (tmp_path / "CMakeLists.txt").write_text(CMAKE_PROJECT)
    paths = {"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig", "CMAKE_PREFIX_PATH": str(prefix)}
    subprocess.run(WAYS_TO_BUILD[way], shell=True, cwd=tmp_path, env=os.environ | paths, check=True)
    assert_loads_from(prefix, tmp_path / "classify")
    assert_finds_nearest(lambda *arguments: [tmp_path / "classify", *arguments])


def test_command_runs_from_it(prefix, assert_finds_nearest):
    command = prefix / "bin" / "gatemill"
    assert_loads_from(prefix, command)
    assert_finds_nearest(lambda model, rows, device: [command, "run", model, rows, "-d", device])
