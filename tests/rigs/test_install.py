# SPDX-License-Identifier: Apache-2.0
"""An installed copy serves the C example and the command, with no help from the checkout."""

import os
import re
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


def test_no_search_path_has_an_empty_or_relative_entry(build, prefix):
    """Such an entry would load libraries from whichever folder the user is in."""
    built = [*build.glob("libgatemill*.so"), *build.glob("arm*/gatemill"), build / "gatemill"]
    installed = [*prefix.glob("lib/*.so"), prefix / "bin/gatemill"]
    printed = subprocess.check_output(["readelf", "-d", *built, *installed], text=True)
    paths = re.findall(r"\((?:RUNPATH|RPATH)\).*\[(.*)\]", printed)
    assert len(paths) >= 2
    assert all(entry.startswith(("$ORIGIN", "/")) for path in paths for entry in path.split(":"))


@pytest.fixture(scope="module")
def options(gatemill):
    """The long options of each command."""
    names = re.findall(r"^  ([a-z]+) ", gatemill("--help").stdout, re.M)
    pattern = re.compile(r"^  (?:-., |    )(--\S+)", re.M)
    return {name: pattern.findall(gatemill(name, "--help").stdout) for name in names}


def test_the_manual_has_every_command_and_option(prefix, options):
    words = ["groff", "-man", "-ww", "-Tascii", "-P-cbou", prefix / "share/man/man1/gatemill.1"]
    page = subprocess.run(words, capture_output=True, text=True, check=True)
    assert not page.stderr
    sections = dict(re.findall(r"^   (\w+)\n((?:(?: {7}.*)?\n)+)", page.stdout, re.M))
    assert list(sections) == list(options)
    for name, section in sections.items():
        assert set(options[name]) <= set(section.split())
    assert "-d, --device DEVICE" in sections["run"]


def test_completion_offers_commands_options_and_values(prefix, options):
    def complete(line):
        script = """source "$1"/share/bash-completion/completions/gatemill
            COMP_LINE=$2 COMP_POINT=${#2}
            _gatemill "$1"/bin/gatemill "${2##*[ :]}"
            echo "${COMPREPLY[@]}" """
        return subprocess.check_output(["bash", "-c", script, "-", prefix, line], text=True).split()

    assert complete("gatemill k") == ["kmeans"]
    for name, expected in options.items():
        assert complete(f"gatemill {name} --") == expected
    assert complete("gatemill run model --emit ") == ["labels", "values"]
    assert complete("gatemill run -d e") == ["emu"]
    assert complete("gatemill run -o ") == complete("gatemill run mod") == []
    if (prefix / "lib/libgatemill-sim-de10.so").exists():
        assert complete("gatemill run -d sim:de") == ["de10-nano"]
