# SPDX-License-Identifier: Apache-2.0
"""The three ways to pip install, each into an environment that knows nothing of the checkout.

They build one copy of the sources through ccache, so only the first compiles.
"""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
USE = """
import gatemill, numpy as np
assert "site-packages" in gatemill.__file__
rows = np.random.default_rng(0).normal(size=(200, 4))
km = gatemill.KMeans(3, device="sim").fit(rows)
assert np.array_equal(gatemill.load(km)(rows), km.labels_)
print(gatemill.__version__, km.report.source)
"""


def run(*words, cwd, **variables):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("GATEMILL", "PYTHON"))}
    return subprocess.run(
        list(map(str, words)),
        cwd=cwd,
        env=inherited | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )


def succeed(*words, **options):
    process = run(*words, **options)
    assert process.returncode == 0, process.stdout
    return process.stdout


@pytest.fixture(scope="module")
def home(sim, tmp_path_factory):
    """A new environment, and a repository of the checkout's present files."""
    folder = tmp_path_factory.mktemp("home")
    names = succeed("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=ROOT).split("\0")
    for name in (name for name in names if (ROOT / name).is_file()):
        (folder / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(ROOT / name, folder / "source" / name)
    identity = "-c user.name=test -c user.email=test@localhost -c commit.gpgsign=false"
    commit = f"git init -q && git add -A && git {identity} commit -qm sources"
    succeed("sh", "-c", commit, cwd=folder / "source")
    succeed(sys.executable, "-m", "venv", folder / "venv", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def pip(home):
    def call(verb, *words, cwd=home):
        # With the relative paths and the flags of `make`, ccache can share all builds' objects.
        werror = f"cmake.define.GATEMILL_WERROR={os.environ.get('WERROR', '0')}"
        settings = [f"--config-settings={text}" for text in ("build-dir=build", werror)]
        return succeed(
            *(home / "venv/bin/pip", verb, *settings, *words),
            cwd=cwd,
            PIP_CONSTRAINT=str(ROOT / "requirements/versions.txt"),
            CC="cc",
            CXX="c++",
            CMAKE_C_COMPILER_LAUNCHER="ccache",
            CMAKE_CXX_COMPILER_LAUNCHER="ccache",
            CCACHE_BASEDIR=str(home),
            TMPDIR=str(home),
        )

    return call


@pytest.mark.rig
@pytest.mark.parametrize("way", ["folder", "wheel", "git"])
def test_pip_gives_the_package_the_command_and_the_simulator(way, home, pip, tmp_path):
    source, command = home / "source", home / "venv/bin/gatemill"
    succeed(home / "venv/bin/pip", "uninstall", "--yes", "gatemill", cwd=home)
    assert not command.exists()
    if way == "wheel":
        pip("wheel", "--no-deps", "--wheel-dir", tmp_path, ".", cwd=source)
        (wheel,) = tmp_path.glob("gatemill-*-py3-none-linux_*.whl")
        assert "gatemill/py.typed" in zipfile.ZipFile(wheel).namelist()
        pip("install", "--no-compile", wheel)
    else:
        pip(
            "install",
            "--no-compile",
            "." if way == "folder" else f"git+file://{source}",
            cwd=source,
        )

    hidden = source.rename(home / "hidden")
    try:
        version = succeed(command, "--version", cwd=tmp_path).split()[1]
        assert (
            succeed(home / "venv/bin/python", "-c", USE, cwd=tmp_path) == f"{version} simulated\n"
        )
        shown = succeed(command, "demo", "--data", "none", "--rows", 40, cwd=tmp_path)
        assert "simulated" in shown
        assert "The two devices agree." in shown
        succeed(command, "project", "--board", "ac701", "-o", "board", cwd=tmp_path)
        assert (tmp_path / "board/rtl/gm_engine.sv").exists()
        succeed(command, "new", "mine", "--style", "buffers", "--lang", "c", cwd=tmp_path)
        if way == "wheel":  # the host program needs the header and the library
            assert "PASSED" in succeed("make", "-C", "mine", "test", cwd=tmp_path)
    finally:
        hidden.rename(source)


def test_missing_build_dependencies_are_named_together(tmp_path):
    hooks = ROOT / "cmake/package"
    process = run(
        *("cmake", "-S", ROOT, "-B", tmp_path, "-DGATEMILL_SIM=1"),
        f"-DCMAKE_PROJECT_INCLUDE_BEFORE={hooks}/NeedCompilers.cmake",
        f"-DCMAKE_PROJECT_INCLUDE={hooks}/NeedLibraries.cmake",
        "-DCMAKE_IGNORE_PATH=/usr/include;/include",
        cwd=tmp_path,
    )
    assert process.returncode != 0
    assert "apt-get install libcjson-dev libfast-float-dev zlib1g-dev" in process.stdout
