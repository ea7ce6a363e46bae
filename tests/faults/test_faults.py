# SPDX-License-Identifier: Apache-2.0
"""A failed allocation, a full disk or a kill leaves a command's old output or its whole new one.

GATEMILL_FAULTS=N tries that many of each command's allocations, in place of 25.
"""

import gzip
import os
import re
import resource
import shutil
import signal

import numpy as np
import pytest

LOADER_GAVE_UP = 127
COMMANDS = [
    "run centroids.csv rows.csv.gz -o out",
    "run centroids.csv rows.npy -d emu -o out",
    "run centroids.csv rows.npy -d sim:de10-nano -o out",
    "run net.onnx rows.npy --emit values -o out",
    "run net.gm rows.npy -d emu --labels labels.csv -o out",
    "compile net.onnx --calibrate rows.npy -o out",
    "compile net.onnx --calibrate rows.npy -o spare.gm --plot out",
    "kmeans rows.npy -k 30 -o out",
    "kmeans rows.npy -k 30 -d emu -o out",
    "kmeans rows.npy -k 30 -d sim:de10-nano --max-iter 2 -o out",
    "train rows.npy --labels labels.csv --epochs 1 -d emu -o out",
    "hdl net.onnx --calibrate rows.npy -o out",
    "project --board de10-nano -o out",
]


def content(path):
    if path.is_dir():
        return {
            file.relative_to(path): file.read_bytes() for file in path.rglob("*") if file.is_file()
        }
    return path.read_bytes() if path.exists() else None


class Job:
    def __init__(self, gatemill, folder, line):
        self.gatemill, self.folder, self.words = gatemill, folder, line.split()
        self.output = folder / "out"
        self.old = None if self.words[0] in ("hdl", "project") else b"old"

    def attempt(self, status=None, **options):
        shutil.rmtree(self.output, ignore_errors=True)
        if self.old:
            self.output.write_bytes(self.old)
        process = self.gatemill(*self.words, "--quiet", status=status, cwd=self.folder, **options)
        return process, content(self.output)


@pytest.fixture(scope="module")
def inputs(gatemill, tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    rows = np.random.default_rng(0).normal(size=(300, 4)).round(3)
    np.save(folder / "rows.npy", rows)
    np.savetxt(folder / "centroids.csv", rows[:3], "%g", delimiter=",")
    with gzip.open(folder / "rows.csv.gz", "wt") as file:
        np.savetxt(file, rows, delimiter=",", header="a,b,c,d", comments="")
    np.savetxt(folder / "labels.csv", rows[:, :3].argmax(1), fmt="%d")
    gatemill("train", "rows.npy", "--labels", "labels.csv", "-o", "net.onnx", cwd=folder)
    gatemill("compile", "net.onnx", "--calibrate", "rows.npy", "-o", "net.gm", cwd=folder)
    return folder


@pytest.fixture(params=COMMANDS)
def job(request, gatemill, build, inputs, tmp_path):
    if "sim:" in request.param and not list(build.glob("libgatemill-sim-*")):
        pytest.skip("the simulator is not built")
    return Job(gatemill, shutil.copytree(inputs, tmp_path / "job"), request.param)


@pytest.fixture
def preload(build):
    if not (build / "inject_faults.so").exists():
        pytest.skip("a sanitizer's allocator cannot be replaced")
    return {"LD_PRELOAD": str(build / "inject_faults.so")}


def test_a_failed_allocation(job, preload, tmp_path, rng):
    _, wanted = job.attempt(0, env=preload | {"ALLOCATIONS": str(tmp_path / "count")})
    count = int((tmp_path / "count").read_text())
    refusals = 0
    for number in rng.permutation(count)[: int(os.environ.get("GATEMILL_FAULTS", "25"))] + 1:
        process, found = job.attempt(env=preload | {"FAIL_ALLOCATION": str(number)})
        story = f"allocation {number} of {count}: {process.stderr}"
        assert process.returncode in (0, 1, LOADER_GAVE_UP), story
        assert found == (job.old if process.returncode else wanted), story
        # dlopen does not say that memory ran out.
        assert not process.returncode or re.search("memory|shared object", process.stderr), story
        refusals += process.returncode
    assert refusals


def test_a_full_disk(job):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))

    before = {path.name for path in job.folder.iterdir()} | {"out"}
    process, found = job.attempt(1, preexec_fn=limit)
    assert "File too large" in process.stderr
    assert found == job.old
    assert {path.name for path in job.folder.iterdir()} <= before


def test_a_kill_before_the_output_is_in_place(job, preload):
    assert job.attempt(-signal.SIGKILL, env=preload | {"KILL_AT_RENAME": "1"})[1] == job.old
    assert job.attempt(0)[1] != job.old
