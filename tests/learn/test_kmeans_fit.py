# SPDX-License-Identifier: Apache-2.0
"""`gatemill kmeans` on every device, against scikit-learn."""

import json
import os
import pty
import signal
import subprocess
import time
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
import pytest
from kmeans_cases import AWKWARD, BOARDS, CORPUS, assert_exact, blobs, read_corpus, require_device
from sklearn.cluster import KMeans

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


class Fit(NamedTuple):
    centroids: np.ndarray
    labels: np.ndarray
    report: dict
    summary: str


@pytest.fixture
def fit(gatemill, build, save, tmp_path):
    """`gatemill kmeans ROWS OPTION...`, whose labels and inertia must suit its centroids."""

    def call(rows, *options, device="cpu", mapped=None, **keywords):
        require_device(build, device)
        words = [save("start", w) if isinstance(w, np.ndarray) else w for w in options]
        paths = [tmp_path / name for name in ("centroids.npy", "labels.npy", "report.json")]
        outputs = "-o", paths[0], "--assignments", paths[1], "--report", paths[2]
        process = gatemill("kmeans", save("rows", rows), "-d", device, *words, *outputs, **keywords)
        result = Fit(*map(np.load, paths[:2]), json.loads(paths[2].read_text()), process.stderr)
        rows = rows.astype(float) if mapped is None else mapped
        assert_exact(result.labels, rows, result.centroids)
        inertia = np.square(rows - result.centroids[result.labels]).sum()
        assert result.report["inertia"] == pytest.approx(inertia, rel=1e-9, abs=0)
        return result

    return call


def start_for(rows, k, rng):
    """Near rows, but with no exact ties, which scikit-learn settles by its rounding."""
    start = rows[rng.choice(len(rows), k, replace=False)].astype(float)
    return start + rng.normal(size=start.shape) * 1e-3 * np.median(np.abs(start - start[0]).max(1))


def assert_follows(result, rows, **options):
    peer = KMeans(len(result.centroids), **options).fit(rows.astype(float))
    assert result.report["inertia"] == pytest.approx(peer.inertia_, rel=1e-4)
    assert result.report["iterations"] == peer.n_iter_
    return peer


@pytest.mark.parametrize("device", ["cpu", "emu", *BOARDS])
@pytest.mark.parametrize("kind", AWKWARD)
def test_a_fit_follows_scikit_learn(kind, device, fit, rng):
    rows = AWKWARD[kind](rng, 501 if device in BOARDS else 3001)
    start, iterations = start_for(rows, 7, rng), 4 if device in BOARDS else 300
    result = fit(rows, "--init", start, "--max-iter", iterations, device=device)
    peer = assert_follows(result, rows, init=start, max_iter=iterations)
    assert np.array_equal(result.labels, peer.labels_)
    assert np.all(np.abs(result.centroids - peer.cluster_centers_) <= 1e-5 * np.ptp(rows * 1.0, 0))
    assert result.report["redone_rows"] <= 0.02 * len(rows)
    curve = result.report["inertia_curve"]
    first = np.square(rows[:, None] - start).sum(axis=2).min(axis=1).sum()
    assert len(curve) == peer.n_iter_ + 1
    assert curve[0] == pytest.approx(first, rel=1e-4)


@pytest.mark.parametrize("device", ["cpu", "emu"])
@pytest.mark.parametrize("name", CORPUS)
def test_real_tables_follow_scikit_learn(name, device, corpus, fit, rng):
    rows = read_corpus(corpus, name)
    start = start_for(rows, 10, rng)
    result = fit(rows, "--init", start, device=device)
    assert_follows(result, rows, init=start)
    assert result.report["redone_rows"] <= 0.02 * len(rows)


@pytest.mark.parametrize("device", BOARDS)
@pytest.mark.parametrize("kind", ["census", "floats"])
def test_a_board_gives_emus_bits_and_keeps_the_rows(kind, device, fit, rng):
    rows = AWKWARD[kind](rng, 4000)
    one, five = (fit(rows, "-k", 5, "--tol", 0, "--max-iter", n, device=device) for n in (1, 5))
    emu = fit(rows, "-k", 5, "--tol", 0, "--max-iter", 5, device="emu")
    assert np.array_equal(five.centroids, emu.centroids)
    assert five.report["bits"] == (4 if kind == "census" else 32)
    assert five.report["source"] == "simulated"
    if device != "sim:ac701":  # which has no memory
        sent = five.report["bytes_to_device"] - one.report["bytes_to_device"]
        assert sent < rows.size * five.report["bits"] / 8


@pytest.mark.parametrize("method", ["k-means++", "random"])
@pytest.mark.parametrize(("seed", "restarts"), [(0, 1), (7, 3), (2**32 - 1, 10)])
def test_seeds_and_restarts_are_scikit_learns(method, seed, restarts, fit, rng):
    rows = blobs(rng, 700, 6)
    result = fit(rows, "-k", 21, "--init", method, "--seed", seed, "--restarts", restarts)
    peer = assert_follows(result, rows, init=method, random_state=seed, n_init=restarts)
    assert np.array_equal(result.labels, peer.labels_)


@pytest.mark.parametrize(("tol", "most"), [(0, 300), (1e-2, 300), (10, 300), (0, 3)])
def test_a_run_ends_when_scikit_learns_does(tol, most, fit, rng):
    rows = 100 + 7 * rng.normal(size=(2000, 3))
    result = fit(rows, "-k", 9, "--tol", tol, "--max-iter", most)
    assert_follows(result, rows, random_state=0, tol=tol, max_iter=most)
    assert result.report["converged"] == (most == 300)


@pytest.mark.parametrize("device", ["cpu", "emu"])
@pytest.mark.parametrize("k", [6, 300])
def test_threads_do_not_change_the_result(k, device, fit, rng):
    rows = rng.normal(size=(30_000, 5))
    options = "-k", k, "--max-iter", 5
    one, many = (fit(rows, *options, device=device, env={"GATEMILL_THREADS": n}) for n in "15")
    assert np.array_equal(one.centroids, many.centroids)
    assert one.report["inertia_curve"] == many.report["inertia_curve"]


@pytest.mark.parametrize("isa", ["portable", "avx2"])
def test_slower_instruction_sets_agree(isa, build, fit, rng):
    rows, cap = blobs(rng, 999, 11), {"GATEMILL_ISA": isa}
    assert np.array_equal(fit(rows, "-k", 60, env=cap).centroids, fit(rows, "-k", 60).centroids)
    subprocess.run([build / "test_learn_kmeans"], env=os.environ | cap, check=True)


@pytest.mark.parametrize("device", ["cpu", "emu", "sim"])
def test_an_empty_cluster_takes_the_farthest_row(device, fit, rng):
    rows = blobs(rng, 300, 4)
    start = start_for(rows, 5, rng)
    start[2] = 1e6
    result = fit(rows, "--init", start, device=device)
    assert np.array_equal(result.labels, assert_follows(result, rows, init=start).labels_)
    start[3:] = start[0]
    assert_follows(fit(rows, "--init", start, device=device), rows, init=start)


@pytest.mark.parametrize("device", ["cpu", "emu", "sim"])
@pytest.mark.parametrize("distinct", [1, 3])
@pytest.mark.parametrize("whole", [True, False])
def test_fewer_distinct_rows_than_clusters_warn(whole, distinct, device, fit, rng):
    rows = rng.normal(size=(distinct, 4)) * 20
    rows = (rows.round() if whole else rows)[rng.integers(distinct, size=203)]
    result = fit(rows, "-k", 5, "--quiet", device=device)
    assert result.report["inertia"] < 1e-20
    assert result.report["iterations"] < 6
    assert f"only {distinct} of the 5 clusters" in result.summary


@pytest.mark.parametrize("device", ["cpu", "emu"])
@pytest.mark.parametrize("far", [1e6, 1e12, 1e30])
@pytest.mark.parametrize("share", [0.005, 0.5])
def test_far_rows_cost_the_others_no_precision(far, share, device, fit, rng):
    rows = rng.normal(size=(2000, 3))
    rows[-int(share * len(rows)) :, 1] += far if share < 0.5 else min(far, 1e9)
    result = fit(rows, "--init", rows[:4], "--tol", 0, device=device)
    for cluster, centroid in enumerate(result.centroids):
        assert centroid == pytest.approx(rows[result.labels == cluster].mean(0), 1e-12, 1e-5)
    if share < 0.5:
        assert result.report["redone_rows"] <= 0.02 * len(rows)


@pytest.mark.parametrize("device", ["emu", "sim"])
@pytest.mark.parametrize("spread", [0.3, 0.02])
def test_tight_clusters_stay_on_the_device(spread, device, fit, rng):
    towns = rng.uniform(-90, 90, (6, 2))
    rows = rng.normal(towns[np.arange(600) % 6], spread)
    result = fit(rows, "--init", rows[:6], device=device)
    assert_follows(result, rows, init=rows[:6])
    assert result.report["redone_rows"] <= 0.02 * len(rows)
    first = np.square(rows[:, None] - rows[:6]).sum(axis=2).min(axis=1).sum()
    assert result.report["inertia_curve"][0] == pytest.approx(first, rel=4e-5)


@pytest.mark.parametrize("device", ["cpu", "emu"])
def test_centroids_are_scaled_as_run_expects(device, fit, run, rng):
    rows = rng.integers(0, 256, (900, 3), np.uint8)
    options = "--offset", "100,0,3.5", "--scale", "1/255,-2,0.5"
    mapped = (rows - [100, 0, 3.5]) * [1 / 255, -2, 0.5]
    result = fit(rows, "-k", 6, *options, device=device, mapped=mapped)
    assert_follows(result, mapped, random_state=0)
    assert np.array_equal(run(result.centroids, rows, *options).outputs, result.labels)


@pytest.mark.parametrize("device", ["cpu", "emu"])
def test_exact_ties_go_as_in_plain_lloyd(device, fit, rng):
    rows = rng.integers(0, 5, (400, 3)).astype(float)
    start = centroids = rng.permutation(np.unique(rows, axis=0))[:6]
    for _ in range(2):
        labels = np.square(rows[:, None] - centroids).sum(axis=2).argmin(axis=1)
        centroids = np.array([rows[labels == cluster].mean(axis=0) for cluster in range(6)])
    result = fit(rows, "--init", start, "--max-iter", 2, "--tol", 0, device=device)
    np.testing.assert_allclose(result.centroids, centroids, rtol=1e-9)


def test_a_board_without_cluster_sums_gives_emus_bits(fit, rng):
    rows = rng.integers(0, 13, (300, 5)).astype(np.uint8)
    wanted, got = (fit(rows, "-k", 4, device=device) for device in ("emu", "sim:ulx3s"))
    np.testing.assert_array_equal(got.centroids, wanted.centroids)


def test_text_in_and_out(gatemill):
    table = "kind,x,y\na,0,0\na,0,2\nb,10,0\nb,11,1\n"
    process = gatemill("kmeans", "-", "-k", 2, "--label-column", "kind", input=table)
    assert sorted(process.stdout.split()) == ["0.0,1.0", "10.5,0.5"]
    assert "inertia 3 " in process.stderr
    assert "\r" not in process.stderr


@pytest.mark.parametrize(("columns", "k"), [(1, 1), (2, 4), (30, 40)])
def test_the_plot_shows_rows_centroids_and_the_curve(columns, k, fit, rng, tmp_path):
    result = fit(blobs(rng, 400, columns), "-k", k, "--plot", tmp_path / "fit.svg")
    picture = ElementTree.parse(tmp_path / "fit.svg")
    dots = picture.findall("{*}g/{*}circle")
    assert len(dots) == 400
    assert len({dot.get("fill") for dot in dots}) == min(k, 12)
    assert all(0 < int(dot.get("cx")) < 1000 and 0 < int(dot.get("cy")) < 540 for dot in dots)
    assert len(picture.findall("{*}circle[@fill='white']")) == k
    assert len(picture.find("{*}polyline").get("points").split()) == result.report["iterations"] + 1


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("rows.csv", 2, "-k 8"),
        ("rows.csv -k 0", 2, "--clusters"),
        ("rows.csv -k 4", 1, "rows.csv: 4 clusters are more than the 3 rows"),
        ("rows.csv -k 70000", 1, "limit"),
        ("rows.csv -k 2 --seed -1", 2, "--seed"),
        ("rows.csv -k 2 --tol -1", 2, "--tol"),
        ("rows.csv -k 2 --scale 1,2,3", 1, "3 values"),
        ("rows.csv -k 2 --init rows.csv", 1, "rows.csv: 3 centroids"),
        ("rows.csv --init rows.csv --restarts 2", 2, "either"),
        ("rows.csv --init huge.csv", 1, "huge.csv: "),
        ("nan.npy -k 2", 1, "nan.npy: row 2, column 1 is NaN"),
        ("huge.csv -k 2", 1, "overflow"),
    ],
)
def test_a_refusal_is_one_line_and_changes_no_file(line, status, words, gatemill, save, tmp_path):
    (tmp_path / "rows.csv").write_text("1,2\n3,4\n5,7\n")
    (tmp_path / "huge.csv").write_text("1,2\n3,1e200\n5,7\n")
    (tmp_path / "old.csv").write_text("old")
    save("nan", np.array([[1, 2], [np.nan, 3], [4, 5]]))
    process = gatemill("kmeans", *line.split(), "-o", "old.csv", status=status, cwd=tmp_path)
    assert words in process.stderr
    assert process.stderr.count("\n") == 1
    assert (tmp_path / "old.csv").read_text() == "old"


@pytest.mark.parametrize("device", ["cpu", "sim"])
def test_ctrl_c_takes_the_bar_away_and_keeps_old_files(device, build, save, rng, tmp_path):
    require_device(build, device)
    path, old = save("rows", rng.normal(size=(100_000, 4))), tmp_path / "old.csv"
    old.write_text("old")
    ours, theirs = pty.openpty()
    options = ["-k", "50", "--restarts", "100000", "-d", device, "-o", old]
    with subprocess.Popen(
        [build / "gatemill", "kmeans", path, *options],
        stderr=theirs,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509
    ) as process:
        shown = os.read(ours, 1000)
        process.send_signal(signal.SIGINT)
        began = time.monotonic()
        assert process.wait(60) == -signal.SIGINT
    assert time.monotonic() - began < 10
    shown += os.read(ours, 10_000)
    os.close(ours)
    os.close(theirs)
    assert b"run 1/100000 [" in shown
    assert shown.endswith(b"\r\x1b[K")
    assert old.read_text() == "old"
    assert sorted(tmp_path.iterdir()) == [old, path]
