# SPDX-License-Identifier: Apache-2.0
"""`run` takes a long table in parts, and answers as it would for the whole."""

import subprocess

import numpy as np
import pytest

WIDTH = 1023
PART = 2**23 // (WIDTH + 1) + 16


@pytest.fixture
def table(rng, tmp_path, monkeypatch):
    """Two full parts of rows, near the three centroids of c.npy, and their labels."""
    monkeypatch.chdir(tmp_path)
    centroids = rng.integers(0, 10, (3, WIDTH), np.uint8)
    np.save("c.npy", centroids)
    labels = rng.integers(0, 3, 2 * PART)
    return centroids[labels], labels


def as_text(digits):
    text = np.full((len(digits), 2 * digits.shape[1]), ord(","), np.uint8)
    text[:, ::2], text[:, -1] = digits + ord("0"), ord("\n")
    return text.tobytes()


@pytest.mark.parametrize("count", [PART, PART + 1, 2 * PART])
def test_parts_add_up(count, run, table, tmp_path):
    rows, labels = (array[:count] for array in table)
    truth = np.where(np.arange(count) % 4, labels, (labels + 1) % 3)
    (tmp_path / "rows.csv").write_bytes(as_text(np.c_[rows, truth]))
    for data in (
        (rows, "--labels", truth + 5, "--classes", "5,6,7"),
        ("rows.csv", "--label-column", WIDTH + 1),
    ):
        outputs, report, _ = run("c.npy", *data, "--flags", "flags.npy")
        assert outputs.tolist() == (labels + 5 * ("--classes" in data[3:])).tolist()
        assert np.load("flags.npy").shape == (count,)
        assert report["rows"] == count
        assert report["accuracy"] == pytest.approx(np.mean(truth == labels))


def test_a_fault_in_a_later_part_leaves_the_old_output(gatemill, table, tmp_path):
    rows = table[0].astype(np.float16)
    rows[PART + 5, 2] = np.nan
    np.save("rows.npy", rows)
    (tmp_path / "out.csv").write_text("old")
    message = gatemill("run", "c.npy", "rows.npy", "-o", "out.csv", status=1).stderr
    assert f"rows.npy: row {PART + 6}, column 3 is NaN" in message
    assert (tmp_path / "out.csv").read_text() == "old"


def test_memory_stops_growing(build, table):
    command = [build / "gatemill", "run", "c.npy", "-", "-o", "out.npy"]
    text, peaks = as_text(table[0]), []
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        for _ in range(5):
            process.stdin.write(text)
            with open(f"/proc/{process.pid}/status") as status:
                peaks += [1024 * int(line.split()[1]) for line in status if "VmHWM" in line]
    assert process.returncode == 0
    assert np.load("out.npy").tolist() == 5 * table[1].tolist()
    assert peaks[-1] - peaks[1] < table[0].nbytes
